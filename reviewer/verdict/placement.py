"""Gives each open finding its place: a line comment, a note in the summary, or the result alone.

The editor's choices are followed only as far as they leave the gate alone. Without one, agreement decides.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from reviewer.config.model import Trust5
from reviewer.consensus.checklist import with_members
from reviewer.consensus.claims import title_key
from reviewer.domain.blocking import blockers, serious
from reviewer.domain.findings import RANK, Claim, EditedText, Finding, Placement, Severity
from reviewer.domain.plural import first_few
from reviewer.domain.result import Policy

CONFIDENT = 0.8
"""Without the editor's confirmation, one reviewer must be this sure for a comment."""
READ_BEFORE = "These lines were reviewed before, and it does not block."


@dataclass(frozen=True)
class EditorChoice:
    """What the editor made of the findings that have one root cause."""

    ids: tuple[str, ...]
    place: Placement
    severity: Severity
    title: str = ""
    body: str = ""
    reason: str = ""
    batch: int = 0
    """Which of the editor's conversations made it."""


def panel_claims(finding: Finding) -> list[Claim]:
    return [claim for claim in finding.members if claim.is_open and claim.source == "model"]


def is_editable(finding: Finding) -> bool:
    """Whether the panel has a part in it. One that a bot has posted already needs no place."""
    return bool(panel_claims(finding)) and not any(claim.source == "bot" for claim in finding.members)


def voices(claims: Iterable[Claim]) -> set[tuple[str, str | None]]:
    """The roles and providers that made these claims on their own."""
    return {(claim.role, claim.provider) for claim in claims if claim.is_open and not claim.echoed}


def guard_for(policy: Policy, trust5: Trust5) -> Policy:
    """The policy under which a claim is beyond the editor's reach. A high one can also fail a required TRUST 5 row."""
    if not {"readable", "unified", "secured"} & set(trust5.required):
        return policy
    return policy.but(block_on=min(policy.block_on, "high", key=RANK.__getitem__), complexity_blocks=True)


def regraded(findings: Sequence[Finding], choices: Sequence[EditorChoice], guard: Policy) -> list[Finding]:
    """The findings with the editor's severities. A claim that is serious under `guard` is not lowered here."""
    by_id = {finding.id: finding for finding in findings}
    for choice, group in _groups(choices, findings):
        confirms = choice.place == "comment"
        gravest = max(RANK[by_id[id].severity] for id in choice.ids)
        for finding in group:
            # Being grouped with a graver finding does not make one graver, even if that has been refuted.
            raises = confirms and RANK[finding.severity] == gravest
            members = (
                claim.tracked(
                    confirmed=claim.suspected and (confirms or serious(claim, guard)),
                    severity=_severity(claim, choice.severity, raises, guard),
                )
                if claim.is_open and claim.source == "model"
                else claim
                for claim in finding.members
            )
            by_id[finding.id] = with_members(finding, members)
    return list(by_id.values())


def root_causes(findings: Sequence[Finding], choices: Sequence[EditorChoice]) -> dict[str, str]:
    """For each finding, a name that it shares with those of the same root cause: by the editor, or else by title."""
    by_editor = {id: choice.ids[0] if choice.place == "comment" else id for choice in choices for id in choice.ids}
    unplaced = {each.id: title_key(each.title) if each.placement is None else each.id for each in findings}
    return unplaced | by_editor | {each.id: each.group for each in findings if each.group}


def lowered(finding: Finding, guard: Policy) -> Finding:
    """The finding, with each high claim as medium that the editor and the challenger have both found overrated."""

    def is_overrated(claim: Claim) -> bool:
        return serious(claim, guard) and claim.outcome("edit") == claim.outcome("challenge") == "overrated"

    if finding.severity != "high" or not any(map(is_overrated, finding.members)):
        return finding
    members = (claim.tracked(severity="medium") if is_overrated(claim) else claim for claim in finding.members)
    return with_members(finding, members)


def placed(
    findings: Sequence[Finding],
    choices: Sequence[EditorChoice],
    read_before: Collection[str],
    policy: Policy,
    guard: Policy,
) -> list[Finding]:
    """The findings, each with its placement and group.

    A comment, or a note of the editor's, keeps the place and group that it has, unless it has come to block. Of the
    findings in `read_before`, only a blocker gets a new comment, so that a review converges.
    """
    posted = {finding.id for finding in findings if finding.placement == "comment"}
    by_id = {finding.id: finding for finding in findings}
    first_rank = max((finding.rank or 0 for finding in findings), default=0) + 1
    unseen = (f for f in findings if f.placement in (None, "drop") or (f.placement == "note" and f.rank is None))
    for rank, (choice, group) in enumerate(_groups(_with_drops_apart(choices), unseen), first_rank):
        place, reason = _allowed(choice, group, guard)
        lead, *others = _led([each.but(placement=place, placement_reason=reason, rank=rank) for each in group], policy)
        if _speaks_for(choice, group, policy):
            lead = lead.but(edited=EditedText(title=choice.title, body=choice.body, severity=lead.severity))
        by_id |= {each.id: each for each in (with_members(lead, lead.members), *others)}
    for group in _by_group(each for each in by_id.values() if each.is_open):
        if not any(blockers(each, policy) for each in group):
            by_id |= {each.id: _by_agreement(each) for each in group if not each.placement}
        elif any(each.placement != "comment" for each in group):
            lines = [each.but(placement="comment", placement_reason="") for each in group]
            # A group that already has a comment keeps its lead.
            has_comment = any(each.placement == "comment" for each in group)
            by_id |= {each.id: each for each in (lines if has_comment else _led(lines, policy))}
    for group in _by_group(each for each in by_id.values() if each.is_open and each.placement == "comment"):
        is_late = all(each.id in read_before and each.id not in posted for each in group)
        if is_late and not any(blockers(each, guard) for each in group):
            by_id |= {each.id: each.but(placement="note", placement_reason=READ_BEFORE) for each in group}
    return _grouped_by_title(list(by_id.values()), posted, choices, policy)


def _grouped_by_title(
    findings: Sequence[Finding], earlier: Collection[str], choices: Sequence[EditorChoice], policy: Policy
) -> list[Finding]:
    """The findings, with one group for the new line comments that the panel reported under one title.

    Reviewers are told to give one mistake the same title in every place. What the editor saw side by side and kept
    apart stays apart. The `earlier` ids are left alone, since their comments may be posted already.
    """
    batch_of = {id: choice.batch for choice in choices if choice.place == "comment" for id in choice.ids}

    def batches(group: Sequence[Finding]) -> set[int]:
        return {batch_of[each.id] for each in group if each.id in batch_of}

    def titles(group: Sequence[Finding]) -> set[str]:
        return {title_key(claim.title) for each in group for claim in panel_claims(each)}

    comments = (each for each in findings if each.is_open and each.placement == "comment")
    in_order = sorted(
        comments, key=lambda f: (f.rank is None, f.rank or 0, f.group not in (None, f.id), f.path, f.line)
    )
    joined: list[list[Finding]] = []
    with_title: dict[str, list[list[Finding]]] = defaultdict(list)
    for group in _by_group(in_order):
        if all(each.id not in earlier and is_editable(each) for each in group):
            alike = (other for title in sorted(titles(group)) for other in with_title[title])
            if host := next((other for other in alike if not batches(other) & batches(group)), None):
                host += group
            else:
                joined.append(host := group)
            for title in titles(group):
                with_title[title].append(host)
    by_id = {each.id: each for group in joined for each in _led(group, policy)}
    return [by_id.get(finding.id, finding) for finding in findings]


def notes(findings: Sequence[Finding], guard: Policy, *, has_editor: bool) -> Iterator[str]:
    """For the receipt: what the editor did not place, and each finding that would block as reported and was lowered."""
    if unedited := sorted(finding.id for finding in findings if finding.rank is None and is_editable(finding)):
        why = "did not place them" if has_editor else "is switched off"
        yield f"Placed by agreement, as the editor {why}: {first_few(unedited, 10)}."
    for finding in findings:
        regraded = (claim for claim in finding.members if RANK[claim.severity] < RANK[claim.reported_severity])
        was_serious = any(not claim.suspected and serious(claim.tracked(severity=None), guard) for claim in regraded)
        if was_serious and finding.severity == "medium":
            yield f"{finding.id} went from high to medium: the editor and the challenger both found it overrated."


def _groups(
    choices: Iterable[EditorChoice], findings: Iterable[Finding]
) -> Iterator[tuple[EditorChoice, list[Finding]]]:
    standing = {finding.id: finding for finding in findings if finding.is_open}
    for choice in choices:
        if group := [standing[id] for id in choice.ids if id in standing]:
            yield choice, group


def _with_drops_apart(choices: Iterable[EditorChoice]) -> Iterator[EditorChoice]:
    """Findings that are dropped together need share no cause, so a blocker among them takes none along to its line."""
    for choice in choices:
        yield from (replace(choice, ids=(id,)) for id in choice.ids) if choice.place == "drop" else [choice]


def _by_group(findings: Iterable[Finding]) -> Iterable[list[Finding]]:
    groups = defaultdict(list)
    for finding in findings:
        groups[finding.group or finding.id].append(finding)
    return groups.values()


def _led(group: Sequence[Finding], policy: Policy) -> list[Finding]:
    """The findings as one group, its lead first: the gravest blocker on changed lines, or else the first on them."""

    def order(finding: Finding) -> tuple[bool, int]:
        return not _on_changed_lines(finding), -RANK[finding.severity] if blockers(finding, policy) else 1

    lead, *others = sorted(group, key=order)
    return [each.but(group=lead.id if others else None) for each in (lead, *others)]


def _speaks_for(choice: EditorChoice, group: Sequence[Finding], policy: Policy) -> bool:
    """Whether the editor's words may replace the panel's.

    They are about the finding that it named first, which may have been refuted since, and must not play a blocker down.
    """
    plays_down = RANK[choice.severity] < RANK[policy.block_on] and any(blockers(each, policy) for each in group)
    is_worded = choice.place == "comment" and bool(choice.title and choice.body)
    return is_worded and group[0].id == choice.ids[0] and not plays_down


def _severity(claim: Claim, wanted: Severity, raises: bool, guard: Policy) -> Severity | None:
    """None stands for the severity that was reported."""
    kept = claim.tracking.severity
    if RANK[wanted] >= RANK[claim.severity]:
        return wanted if raises and wanted != claim.severity else kept
    return kept if serious(claim, guard) else wanted


def _allowed(choice: EditorChoice, group: Sequence[Finding], guard: Policy) -> tuple[Placement, str]:
    claims = [claim for finding in group for claim in finding.members]
    if any(serious(claim, guard) for claim in claims):
        overruled = f"The editor chose {choice.place}, but cannot lift a blocker. {choice.reason}".strip()
        return "comment", choice.reason if choice.place == "comment" else overruled
    if choice.place != "comment" and any(claim.is_open and claim.source != "model" for claim in claims):
        agreed = any(_agreed(finding) for finding in group)
        return "comment" if agreed else "note", "Placed by agreement, as an analyzer or tool also reports it."
    if choice.place == "comment" and all(finding.scope == "pre-existing" for finding in group):
        return "note", f"This change did not bring it. {choice.reason}".strip()
    return choice.place, choice.reason


def _on_changed_lines(finding: Finding) -> bool:
    return any(claim.is_open and claim.placed and claim.tie == "code" for claim in finding.members)


def _by_agreement(finding: Finding) -> Finding:
    place: Placement = "comment" if _agreed(finding) else "note"
    return finding.but(placement=place, placement_reason="Placed by agreement.")


def _agreed(finding: Finding) -> bool:
    claims = [claim for claim in finding.members if claim.is_open and not claim.is_unconfirmed]
    sources = {claim.source for claim in claims}
    # A linter has already shown its own findings in its own check.
    if finding.scope != "in-diff" or RANK[finding.severity] < RANK["medium"] or sources <= {"tool"}:
        return False
    return len(voices(claims)) > 1 or (finding.confidence or 0) >= CONFIDENT
