"""Adds a run's claims to the earlier findings that they repeat, or to new ones. No id ever changes."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from reviewer.consensus.checklist import finding_from, kinds_named, weight, with_members
from reviewer.consensus.claims import clusters
from reviewer.consensus.fingerprint import FindingIds, squeezed
from reviewer.domain.findings import RANK, Claim, Finding
from reviewer.domain.tracking import OVERRULED


def absorb(findings: Sequence[Finding], claims: Sequence[Claim], dismissed: Collection[str] = ()) -> list[Finding]:
    """The findings with these claims added, then a new finding for each group of claims that joins none.

    A finding whose id is in `dismissed` takes in only its own problem, on its own lines.
    """
    members = [list(finding.members) for finding in findings]
    claims = _without_repeats(members, sorted(claims, key=_content_order))
    earlier = [(target, claim) for target, group in enumerate(members) for claim in group] if claims else []
    unmatched: list[list[Claim]] = []
    joined: set[int] = set()

    def join(group: list[Claim], targets: Iterable[int]) -> bool:
        """Adds the group to the first finding, of those at these positions, that takes it."""
        for target in targets:
            is_dismissed = findings[target].id in dismissed
            if not is_dismissed or all(any(_same_problem(old, new) for old in members[target]) for new in group):
                members[target] += group
                joined.add(target)
                return True
        return False

    # First by likeness and place.
    for cluster in clusters([*claims, *(claim for _, claim in earlier)]):
        indexes = sorted(cluster.members, key=lambda index: (index != cluster.lead, index))
        alike = [earlier[index - len(claims)] for index in indexes if index >= len(claims)]
        alike.sort(key=lambda pair: not pair[1].is_open)
        for group in _one_per_tool(claims[index] for index in indexes if index < len(claims)):
            here = ((target, old) for target, old in alike if any(_same_place(old, new) for new in group))
            if not join(group, (target for target, _ in here if _can_join(members[target], group))):
                unmatched.append(group)

    # Then by the quoted code.
    quoting = defaultdict(list)
    for target, claim in earlier:
        if claim.source == "model":
            quoting[claim.fingerprint].append(target)
    ids, added = FindingIds(finding.id for finding in findings), []
    alert_keys = FindingIds(finding.alert_key or finding.id for finding in findings)
    for group in sorted(unmatched, key=lambda group: _content_order(group[0])):
        targets = (target for target in quoting[group[0].fingerprint] if target not in joined)
        if not join(group, (target for target in targets if _rewords(group, members[target]))):
            lead = group[0]
            finding = finding_from(group, ids.take(lead.path, _definition(lead), lead.fingerprint))
            added.append(finding.but(alert_key=alert_keys.take(lead.path, None, lead.fingerprint)))
    kept = (with_members(each, group) if group else each for each, group in zip(findings, members, strict=True))
    return [*kept, *added]


def says_no_more(new: Claim, claims: Iterable[Claim]) -> bool:
    """Whether an open one of these claims faults the same lines in the same way, and at least as gravely."""
    return any(
        _same_problem(old, new)
        and RANK[new.reported_severity] <= max(RANK[old.reported_severity], RANK[old.severity])
        and weight(new) <= weight(old)
        for old in claims
    )


def _same_problem(old: Claim, new: Claim) -> bool:
    is_alike = old.category == new.category and not _plainly_differ(old, new)
    return old.is_open and _overlap(old, new) and is_alike and not _has_new_cause(old, new)


def _has_new_cause(old: Claim, new: Claim) -> bool:
    """Whether it blames code that nobody who judged or dismissed the old claim was pointed to."""
    known, blamed = squeezed(old.caused_by), squeezed(new.caused_by)
    return blamed not in known + squeezed(old.evidence) and not (known and known in blamed)


def _content_order(claim: Claim) -> tuple[object, ...]:
    return claim.path, claim.line, -RANK[claim.severity], claim.title, claim.role, claim.provider or "", claim.body


def _definition(claim: Claim) -> str | None:
    """None where none is on record."""
    return claim.tracking.where.definition if claim.tracking.where else None


def _statement(claim: Claim) -> Hashable:
    said = claim.title, claim.reported_severity, claim.category
    return claim.role, claim.provider, claim.path, claim.fingerprint, *said


_COPY_FEATURES: tuple[Callable[[Claim], Hashable], ...] = (
    lambda claim: (claim.line, claim.neighbours),
    lambda claim: claim.neighbours,
    lambda claim: claim.neighbours[:2],
    lambda claim: claim.line,
    lambda claim: None,
)
"""The same code can stand many times in one definition. Its copies are paired by each of these in turn."""


class _Slot(NamedTuple):
    claim: Claim
    members: list[Claim]
    position: int


def _without_repeats(members: list[list[Claim]], claims: Sequence[Claim]) -> list[Claim]:
    """The claims that repeat none word for word. A repeat may replace its earlier claim in `members`."""
    slots = [_Slot(claim, group, index) for group in members for index, claim in enumerate(group)]
    unpaired_slots = dict(enumerate(sorted(slots, key=lambda slot: slot.claim.line)))
    for feature in _COPY_FEATURES if slots else ():
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for number, (old, _, _) in unpaired_slots.items():
            waiting[_statement(old), _definition(old), feature(old)].append(number)
        unpaired = []
        for claim in claims:
            statement, mark = _statement(claim), feature(claim)
            queue = waiting.get((statement, _definition(claim), mark)) or waiting.get((statement, None, mark))
            if not queue or not _is_repeat(unpaired_slots[queue[0]].claim, claim):
                unpaired.append(claim)
                continue
            old, group, index = unpaired_slots.pop(queue.popleft())
            if _is_replaced_by(old, claim):
                revisions = old.tracking.revisions + _has_moved(old, claim)
                group[index] = claim.tracked(
                    revisions=revisions, regressed=old.tracking.regressed, exposure=old.tracking.exposure
                )
        claims = unpaired
    return list(claims)


def _is_repeat(old: Claim, new: Claim) -> bool:
    """Whether the same statement is also about the same place and cause."""
    return _same_place(old, new) and not _has_new_cause(old, new)


def _is_replaced_by(old: Claim, repeat: Claim) -> bool:
    """Whether a repeat takes an earlier claim's place.

    It undoes a refutation or a lowering only if its reporter has looked up code that the judges were not shown.
    """
    saw_more = not set(repeat.tracking.requests) <= set(old.tracking.requests)
    if old.tracking.state in OVERRULED:
        return saw_more
    if saw_more and old.outcome("edit") == "overrated" and RANK[old.severity] < RANK[old.reported_severity]:
        return True
    return not old.is_open or not old.placed or weight(repeat) > weight(old)


def _same_place(old: Claim, new: Claim) -> bool:
    """Whether both are about one place. The same mistake elsewhere is a new finding: no judge has seen it there."""
    if old.is_open and old.placed:
        return _overlap(old, new)
    # Its line numbers may be out of date, so its definition stands for its place.
    together = old.path == new.path and _definition(old) in (None, _definition(new))
    same_code = _overlap(old, new) or (old.fingerprint == new.fingerprint and old.tracking.state not in OVERRULED)
    return together and (same_code or old.is_open or old.source != "model")


def _has_moved(old: Claim, new: Claim) -> bool:
    """Whether the repeat is of another copy than people saw. Outside any definition, only its neighbours tell."""
    apart = all(then != now for then, now in zip(old.neighbours[:2], new.neighbours, strict=False))
    return bool(old.neighbours) and apart and not _definition(new)


def _overlap(old: Claim, new: Claim) -> bool:
    return old.path == new.path and old.line <= new.end_line and new.line <= old.end_line


def _one_per_tool(claims: Iterable[Claim]) -> list[list[Claim]]:
    groups: list[list[Claim]] = []
    for claim in claims:
        if (group := next((group for group in groups if _can_join(group, [claim])), None)) is None:
            groups.append([claim])
        else:
            group.append(claim)
    return groups


def _can_join(members: Sequence[Claim], claims: Sequence[Claim]) -> bool:
    """False if a tool or bot would have two reports in one finding. Those mean two things, however alike they read."""

    def report(claim: Claim) -> object:
        return (claim.url, claim.title) if claim.source == "bot" else claim.line or (claim.path, claim.title)

    reports = [(claim.role, report(claim)) for claim in claims if claim.source != "model"]
    return not any(old.is_open and old.role == role and report(old) != new for old in members for role, new in reports)


def _rewords(group: Sequence[Claim], members: Sequence[Claim]) -> bool:
    """Whether the group faults the same code as these members, in the same way and no more gravely."""
    return all(
        new.source == "model"
        and says_no_more(new, (old for old in members if old.source == "model" and old.fingerprint == new.fingerprint))
        for new in group
    )


def _plainly_differ(one: Claim, other: Claim) -> bool:
    """Whether each names a well-known kind of defect or a CWE, and they share none."""
    first, second = kinds_named(one), kinds_named(other)
    return bool(first and second and not first & second) or bool(one.cwe and other.cwe and one.cwe != other.cwe)
