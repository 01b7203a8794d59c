"""Gives each open finding its place: a line comment, a note in the summary, or the result alone.

The editor's choices are followed only as far as they leave the gate alone. Without one, agreement decides.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from reviewer.config.model import Trust5
from reviewer.consensus.checklist import with_members
from reviewer.domain.blocking import blockers, serious
from reviewer.domain.findings import RANK, Claim, EditedText, Finding, Placement, Severity
from reviewer.domain.result import Policy

CONFIDENT = 0.8
"""Where the panel has a single voice and there is no editor, its confidence stands in for agreement."""


@dataclass(frozen=True)
class EditorChoice:
    """What the editor made of the findings that have one root cause."""

    ids: tuple[str, ...]
    place: Placement
    severity: Severity
    title: str = ""
    body: str = ""
    reason: str = ""


def voices(claims: Iterable[Claim]) -> set[tuple[str, str | None]]:
    """The roles and providers that made these claims on their own."""
    return {(claim.role, claim.provider) for claim in claims if claim.is_open and not claim.echoed}


def guard_for(policy: Policy, trust5: Trust5) -> Policy:
    """The policy under which a claim is beyond the editor's reach. A high one can also fail a required TRUST 5 row."""
    if not {"readable", "unified", "secured"} & set(trust5.required):
        return policy
    return policy.but(block_on=min(policy.block_on, "high", key=RANK.__getitem__), complexity_blocks=True)


def regraded(
    findings: Sequence[Finding], choices: Sequence[EditorChoice], overrated: Collection[str], guard: Policy
) -> list[Finding]:
    """The findings with the editor's severities.

    A claim that is serious under `guard` is lowered only if `overrated`.
    """
    by_id = {finding.id: finding for finding in findings}
    for choice, group in _groups(choices, findings):
        confirms = choice.place == "comment"
        gravest = max(RANK[finding.severity] for finding in group)
        for finding in group:
            # Being grouped with a graver finding does not make one graver.
            raises = confirms and RANK[finding.severity] == gravest
            may_lower = finding.id in overrated and finding.severity == "high"
            members = (
                claim.tracked(
                    confirmed=confirms and claim.suspected,
                    severity=_severity(claim, choice.severity, raises, may_lower, guard),
                )
                if claim.is_open and claim.source == "model"
                else claim
                for claim in finding.members
            )
            by_id[finding.id] = with_members(finding, members)
    return list(by_id.values())


def placed(
    findings: Sequence[Finding], choices: Sequence[EditorChoice], panel_voices: int, policy: Policy, guard: Policy
) -> list[Finding]:
    """The findings, each with its placement and group.

    A comment, or a note of the editor's, keeps the place and group that it has, unless it has come to block.
    """
    by_id = {finding.id: finding for finding in findings}
    first_rank = max((finding.rank or 0 for finding in findings), default=0) + 1
    unseen = (f for f in findings if f.placement in (None, "drop") or (f.placement == "note" and f.rank is None))
    for rank, (choice, group) in enumerate(_groups(choices, unseen), first_rank):
        place, reason = _allowed(choice, group, panel_voices, guard)
        # Only a finding on changed lines can carry the comment.
        lead = min(group, key=lambda each: (not _on_changed_lines(each), not blockers(each, policy)))
        leader = lead.id if len(group) > 1 and place != "drop" else None
        for finding in group:
            by_id[finding.id] = finding.but(placement=place, placement_reason=reason, group=leader, rank=rank)
        # The editor's words are about the finding that it named first, and are no use if it has been refuted since.
        if choice.place == "comment" and choice.title and choice.body and group[0].id == choice.ids[0]:
            edited = by_id[lead.id].but(edited=EditedText(title=choice.title, body=choice.body, severity=lead.severity))
            by_id[lead.id] = with_members(edited, edited.members)
    blocking = {each.group or each.id for each in by_id.values() if blockers(each, policy)}
    return [_settled(each, (each.group or each.id) in blocking, panel_voices) for each in by_id.values()]


def regrade_notes(findings: Iterable[Finding], guard: Policy) -> Iterator[str]:
    """For the receipt: each finding that would block as it was reported, and was lowered."""
    for finding in findings:
        lowered = (claim for claim in finding.members if RANK[claim.severity] < RANK[claim.reported_severity])
        was_serious = any(not claim.suspected and serious(claim.tracked(severity=None), guard) for claim in lowered)
        if was_serious and finding.severity == "medium":
            yield f"{finding.id} went from high to medium: the editor and the challenger both found it overrated."


def _groups(
    choices: Iterable[EditorChoice], findings: Iterable[Finding]
) -> Iterator[tuple[EditorChoice, list[Finding]]]:
    standing = {finding.id: finding for finding in findings if finding.is_open}
    for choice in choices:
        if group := [standing[id] for id in choice.ids if id in standing]:
            yield choice, group


def _severity(claim: Claim, wanted: Severity, raises: bool, may_lower: bool, guard: Policy) -> Severity | None:
    """None stands for the severity that was reported."""
    kept = claim.tracking.severity
    if RANK[wanted] >= RANK[claim.severity]:
        return wanted if raises and wanted != claim.severity else kept
    if not serious(claim, guard):
        return wanted
    return "medium" if may_lower and claim.severity == "high" else kept


def _allowed(choice: EditorChoice, group: Sequence[Finding], panel_voices: int, guard: Policy) -> tuple[Placement, str]:
    claims = [claim for finding in group for claim in finding.members]
    if any(serious(claim, guard) for claim in claims):
        overruled = f"The editor chose {choice.place}, but cannot lift a blocker. {choice.reason}".strip()
        return "comment", choice.reason if choice.place == "comment" else overruled
    if choice.place != "comment" and any(claim.is_open and claim.source != "model" for claim in claims):
        agreed = any(_agreed(finding, panel_voices) for finding in group)
        return "comment" if agreed else "note", "Placed by agreement, as an analyzer or tool also reports it."
    if choice.place == "comment" and all(finding.scope == "pre-existing" for finding in group):
        return "note", f"This change did not bring it. {choice.reason}".strip()
    if choice.place == "comment" and len(voices(claims)) < min(2, panel_voices):
        return "note", f"No second reviewer reported it. {choice.reason}".strip()
    return choice.place, choice.reason


def _on_changed_lines(finding: Finding) -> bool:
    return any(claim.is_open and claim.placed and claim.tie == "code" for claim in finding.members)


def _settled(finding: Finding, blocks: bool, panel_voices: int) -> Finding:
    if not finding.is_open:
        return finding
    if blocks:
        return finding if finding.placement == "comment" else finding.but(placement="comment", placement_reason="")
    if finding.placement:
        return finding
    place: Placement = "comment" if _agreed(finding, panel_voices) else "note"
    return finding.but(placement=place, placement_reason="Placed by agreement.")


def _agreed(finding: Finding, panel_voices: int) -> bool:
    claims = [claim for claim in finding.members if claim.is_open and not claim.is_unconfirmed]
    sources = {claim.source for claim in claims}
    # A linter has already shown its own findings in its own check.
    if finding.scope != "in-diff" or RANK[finding.severity] < RANK["medium"] or sources <= {"tool"}:
        return False
    sure_alone = "analyzer" in sources or panel_voices < 2
    return len(voices(claims)) > 1 or (sure_alone and (finding.confidence or 0) >= CONFIDENT)
