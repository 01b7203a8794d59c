"""Adds a run's claims to the earlier findings that they repeat, or to new ones. No id ever changes."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from reviewer.consensus.checklist import finding_from, kinds_named, weight, with_members
from reviewer.consensus.claims import clusters
from reviewer.consensus.fingerprint import FindingIds, squeezed
from reviewer.domain.findings import RANK, Claim, Finding
from reviewer.domain.tracking import OVERRULED


def absorb(findings: Sequence[Finding], claims: Sequence[Claim], dismissed: Collection[str] = ()) -> list[Finding]:
    """A finding whose id is in `dismissed` takes in only its own problem, on its own lines."""
    members = [list(finding.members) for finding in findings]
    claims = _without_repeats(members, sorted(claims, key=_content_order))
    earlier = [(home, claim) for home, group in enumerate(members) for claim in group] if claims else []
    strays: list[list[Claim]] = []
    renewed: set[int] = set()

    def join(group: list[Claim], homes: Iterable[int]) -> bool:
        for home in homes:
            sealed = findings[home].id in dismissed
            if not sealed or all(any(_same_problem(old, new) for old in members[home]) for new in group):
                members[home] += group
                renewed.add(home)
                return True
        return False

    for cluster in clusters([*claims, *(claim for _, claim in earlier)]):
        indexes = sorted(cluster.members, key=lambda index: (index != cluster.lead, index))
        alike = [earlier[index - len(claims)] for index in indexes if index >= len(claims)]
        alike.sort(key=lambda pair: not pair[1].is_open)
        for group in _one_per_tool(claims[index] for index in indexes if index < len(claims)):
            here = ((home, old) for home, old in alike if any(_same_place(old, new) for new in group))
            if not join(group, (home for home, _ in here if _has_room(members[home], group))):
                strays.append(group)

    quoting = defaultdict(list)
    for home, claim in earlier:
        if claim.source == "model":
            quoting[claim.fingerprint].append(home)
    ids, added = FindingIds(finding.id for finding in findings), []
    alert_keys = FindingIds(finding.alert_key or finding.id for finding in findings)
    for group in sorted(strays, key=lambda group: _content_order(group[0])):
        homes = (home for home in quoting[group[0].fingerprint] if home not in renewed)
        if not join(group, (home for home in homes if _rewords(group, members[home]))):
            lead = group[0]
            finding = finding_from(group, ids.take(lead.path, _definition(lead), lead.fingerprint))
            added.append(finding.but(alert_key=alert_keys.take(lead.path, None, lead.fingerprint)))
    return [*(with_members(f, group) if group else f for f, group in zip(findings, members, strict=True)), *added]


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


_TELLING_COPIES_APART: tuple[Callable[[Claim], Hashable], ...] = (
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
    """A reviewer that says the very same thing again reopens its earlier claim, or leaves it standing as it is."""
    slots = [_Slot(claim, group, index) for group in members for index, claim in enumerate(group)]
    free = dict(enumerate(sorted(slots, key=lambda slot: slot.claim.line)))
    for feature in _TELLING_COPIES_APART if slots else ():
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for number, (old, _, _) in free.items():
            waiting[_statement(old), _definition(old), feature(old)].append(number)
        unpaired = []
        for claim in claims:
            statement, mark = _statement(claim), feature(claim)
            queue = waiting.get((statement, _definition(claim), mark)) or waiting.get((statement, None, mark))
            first = free[queue[0]].claim if queue else None
            if not queue or not first or not _same_place(first, claim) or _has_new_cause(first, claim):
                unpaired.append(claim)
                continue
            old, group, index = free.pop(queue.popleft())
            if _gives_way(old, claim):
                revisions = old.tracking.revisions + _has_moved(old, claim)
                group[index] = claim.tracked(
                    revisions=revisions, regressed=old.tracking.regressed, exposure=old.tracking.exposure
                )
        claims = unpaired
    return list(claims)


def _gives_way(old: Claim, repeat: Claim) -> bool:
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
    """The same mistake made again elsewhere is a new finding, or one judgement would cover code that it never saw."""
    if old.is_open and old.placed:
        return _overlap(old, new)
    # Its line numbers may be out of date, so its definition stands for its place.
    together = old.path == new.path and _definition(old) in (None, _definition(new))
    same_code = _overlap(old, new) or (old.fingerprint == new.fingerprint and old.tracking.state not in OVERRULED)
    return together and (same_code or old.is_open or old.source != "model")


def _has_moved(old: Claim, new: Claim) -> bool:
    """Outside any definition, only the lines around it tell that a copy is not the one that people saw."""
    apart = all(a != b for a, b in zip(old.neighbours[:2], new.neighbours, strict=False))
    return bool(old.neighbours) and apart and not _definition(new)


def _overlap(old: Claim, new: Claim) -> bool:
    return old.path == new.path and old.line <= new.end_line and new.line <= old.end_line


def _one_per_tool(claims: Iterable[Claim]) -> Iterator[list[Claim]]:
    groups: list[list[Claim]] = []
    for claim in claims:
        if (group := next((group for group in groups if _has_room(group, [claim])), None)) is None:
            groups.append([claim])
        else:
            group.append(claim)
    yield from groups


def _has_room(members: Sequence[Claim], claims: Sequence[Claim]) -> bool:
    """A tool that reports two places, or a bot that makes two comments, means two things, however alike they read."""

    def report(claim: Claim) -> object:
        return (claim.url, claim.title) if claim.source == "bot" else claim.line or (claim.path, claim.title)

    reports = [(claim.role, report(claim)) for claim in claims if claim.source != "model"]
    return not any(old.is_open and old.role == role and report(old) != new for old in members for role, new in reports)


def _rewords(group: Sequence[Claim], members: Sequence[Claim]) -> bool:
    """A later reading that faults the same code in the same way, and no worse, is taken for the earlier finding."""
    return all(
        new.source == "model"
        and says_no_more(new, (old for old in members if old.source == "model" and old.fingerprint == new.fingerprint))
        for new in group
    )


def _plainly_differ(one: Claim, other: Claim) -> bool:
    """Each names a well-known kind of defect, and they share none."""
    first, second = kinds_named(one), kinds_named(other)
    return bool(first and second and not first & second) or bool(one.cwe and other.cwe and one.cwe != other.cwe)
