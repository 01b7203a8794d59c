"""The checklist: findings with lasting ids, into which each run's claims are absorbed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from reviewer.consensus.claims import clusters
from reviewer.consensus.fingerprint import finding_id, squeezed
from reviewer.consensus.kinds import kinds
from reviewer.domain.digests import digest
from reviewer.domain.findings import RANK, Claim, ComplexityTag, Finding, consensus_level

_FROM_LEAD = (
    *("path", "line", "end_line", "side", "placed", "title", "evidence", "suggestion", "suggestion_applies"),
    *("category", "confidence", "scope", "status", "reason"),
)


_NOT_FROM_CLAIMS = (
    *("dissent", "triage", "triage_reason", "triage_record"),
    *("placement", "placement_reason", "group", "rank", "edited"),
)


def finding_from(claims: Sequence[Claim], id: str) -> Finding:
    """The first claim leads, unless a later one weighs more with the gate: a harmless lead must not hide a blocker."""
    standing = [claim for claim in claims if claim.is_open] or claims
    weight = max(map(_weight, standing))
    weighty = [claim for claim in standing if _weight(claim) == weight]
    # Only a finding on changed lines can have a line comment.
    lead = min(weighty, key=lambda claim: (not claim.placed, claim.tie != "code"))
    voices = [claim for claim in standing if not claim.echoed] or standing
    agreement = tuple(sorted({claim.role for claim in voices}))
    edits = sum(claim.edits for claim in claims)
    return Finding.model_validate(
        {name: getattr(lead, name) for name in _FROM_LEAD}
        | {
            "id": id,
            "body": _with_baseline(lead.body, standing),
            "tag": _tag(lead, standing),
            # A dismissal names this, so it changes with any member's code and not when a rewording joins.
            "fingerprint": digest(standing[0].fingerprint, str(edits)) if edits else standing[0].fingerprint,
            "severity": max((claim.severity for claim in weighty), key=RANK.__getitem__),
            "cwe": next((claim.cwe for claim in standing if claim.cwe), ""),
            "reviewer_role": lead.role,
            "agreement": agreement,
            "providers": sorted({claim.provider for claim in voices if claim.provider}),
            "consensus_level": consensus_level(len(agreement)),
            "members": claims,
        }
    )


def with_members(finding: Finding, members: Iterable[Claim]) -> Finding:
    kept = {name: getattr(finding, name) for name in _NOT_FROM_CLAIMS}
    finding = finding_from(tuple(members), finding.id).but(**kept)
    edited = finding.edited
    if edited is None or RANK[finding.severity] > RANK[edited.severity]:
        # The editor's words must not hide a graver claim that has joined since.
        return finding
    return finding.but(title=edited.title, body=_with_baseline(edited.body, finding.members))


def _with_baseline(body: str, claims: Sequence[Claim]) -> str:
    """Whoever worded it, a finding that rests on the design baseline cites its path."""
    path = next((claim.baseline for claim in claims if claim.baseline), "")
    return body if path in body else f"{body} (Design baseline: {path})".lstrip()


def _tag(lead: Claim, claims: Sequence[Claim]) -> ComplexityTag | None:
    """Every complexity finding has one, also where its reviewer or linter gave none."""
    if lead.category != "complexity":
        return lead.tag
    given = next((claim.tag for claim in (lead, *claims) if claim.tag), None)
    return given or ("delete" if "unused" in _kinds_named(lead) else "shrink")


def _kinds_named(claim: Claim) -> set[str]:
    text = f"{claim.title} {claim.topic}".lower()
    return set(kinds(text, re.findall(r"\w+", text)))


def absorb(checklist: Sequence[Finding], claims: Sequence[Claim]) -> list[Finding]:
    """Adds each claim to the finding that it repeats, or to a new one. No finding is removed and no id changes."""
    members = [list(finding.members) for finding in checklist]
    claims = _without_repeats(members, sorted(claims, key=_content_order))
    earlier = [(home, claim) for home, group in enumerate(members) for claim in group] if claims else []
    strays: list[list[Claim]] = []
    renewed: set[int] = set()
    for cluster in clusters([*claims, *(claim for _, claim in earlier)]):
        indexes = sorted(cluster.members, key=lambda index: (index != cluster.lead, index))
        alike = [earlier[index - len(claims)] for index in indexes if index >= len(claims)]
        for group in _one_per_tool(claims[index] for index in indexes if index < len(claims)):
            homes = (home for home, old in alike if _same_place(old, group) and _has_room(members[home], group))
            if (home := next(homes, None)) is None:
                strays.append(group)
            else:
                members[home] += group
                renewed.add(home)

    added: dict[str, Finding] = {}
    taken = {finding.id for finding in checklist}
    for group in sorted(strays, key=lambda group: _content_order(group[0])):
        homes = (home for home, old in enumerate(members) if home not in renewed and _rewords(group, old))
        if (home := next(homes, None)) is None:
            id = finding_id(group[0].path, group[0].fingerprint, taken)
            taken.add(id)
            added[id] = finding_from(group, id)
        else:
            members[home] += group
            renewed.add(home)
    return [*map(with_members, checklist, members), *added.values()]


def repeats(claims: Sequence[Claim], shown: Sequence[Claim]) -> list[bool]:
    """For each claim, whether it says again something that its author had been shown."""
    found = clusters([*claims, *shown]) if shown else []
    joined = {index for cluster in found if max(cluster.members) >= len(claims) for index in cluster.members}
    quotes = {(claim.path, squeezed(claim.evidence), claim.category) for claim in shown}
    return [n in joined or (c.path, squeezed(c.evidence), c.category) in quotes for n, c in enumerate(claims)]


def _weight(claim: Claim) -> tuple[bool, bool, bool]:
    return not claim.is_unconfirmed, claim.scope == "in-diff", claim.category != "complexity"


def _content_order(claim: Claim) -> tuple[object, ...]:
    return claim.path, claim.line, -RANK[claim.severity], claim.title, claim.role, claim.provider or "", claim.body


def _without_repeats(members: list[list[Claim]], claims: Sequence[Claim]) -> list[Claim]:
    """A reviewer that says the very same thing again reopens its earlier claim, or leaves it standing as it is."""

    def statement(claim: Claim) -> tuple[object, ...]:
        return (
            claim.role,
            claim.provider,
            claim.path,
            claim.fingerprint,
            claim.title,
            claim.reported_severity,
            claim.category,
        )

    slots = defaultdict(list)
    for group in members:
        for index, claim in enumerate(group):
            slots[statement(claim)].append((group, index))
    new = []
    for claim in claims:
        free = slots[statement(claim)]
        # The same code can stand twice in a file, and an open claim speaks for its own lines only.
        fitting = (n for n, (group, index) in enumerate(free) if _same_place(group[index], [claim]))
        if (slot := next(fitting, None)) is None:
            new.append(claim)
            continue
        group, index = free.pop(slot)
        if not group[index].is_open or _weight(claim) > _weight(group[index]):
            group[index] = claim
    return new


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
        return (claim.url, claim.title) if claim.source == "bot" else claim.line

    reports = [(claim.role, report(claim)) for claim in claims if claim.source != "model"]
    return not any(old.is_open and old.role == role and report(old) != new for old in members for role, new in reports)


def _same_place(old: Claim, group: Sequence[Claim]) -> bool:
    """The same mistake made again nearby is a new finding, or a dismissal would cover code that nobody judged."""
    if old.status == "resolved" or not old.placed:
        return True
    return any(old.path == new.path and old.line <= new.end_line and new.line <= old.end_line for new in group)


def _rewords(group: Sequence[Claim], members: Sequence[Claim]) -> bool:
    """A later reading that faults the same code in the same way, and no worse, is taken for the earlier finding."""
    return all(
        new.source == "model"
        and any(
            old.is_open
            and old.source == "model"
            and (old.fingerprint, old.category) == (new.fingerprint, new.category)
            and RANK[new.severity] <= RANK[old.severity]
            and not _plainly_differ(old, new)
            and _same_place(old, [new])
            for old in members
        )
        for new in group
    )


def _plainly_differ(one: Claim, other: Claim) -> bool:
    """Each names a well-known kind of defect, and they share none."""
    first, second = _kinds_named(one), _kinds_named(other)
    return bool(first and second and not first & second) or bool(one.cwe and other.cwe and one.cwe != other.cwe)
