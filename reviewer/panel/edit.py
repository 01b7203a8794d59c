"""The editor's conversation: it checks, groups, rates and places the panel's new findings."""

import asyncio
from collections.abc import Collection, Sequence

from reviewer.context import exhibits
from reviewer.domain.findings import Finding
from reviewer.domain.plural import counted, first_few
from reviewer.domain.result import Policy
from reviewer.llm.session import Unanswered
from reviewer.panel.answers import Items
from reviewer.panel.challenge import challenge
from reviewer.panel.discover import Discovery
from reviewer.verdict.placement import (
    EditorChoice,
    grouped_by_title,
    guard_for,
    is_editable,
    panel_claims,
    placed,
    regrade_notes,
    regraded,
    voices,
)

BATCH = 40
LOOKUPS = 2
MOST_STATEMENTS = 4


async def edit_and_challenge(
    findings: Sequence[Finding], earlier: Collection[str], discovery: Discovery, policy: Policy
) -> list[Finding]:
    """The findings, rated and placed. The editor sees all but the `earlier` ids; the challenges run beside it."""
    opened = discovery.opened
    guard = guard_for(policy, opened.config.trust5)
    editing = _edit([finding for finding in findings if finding.id not in earlier], discovery)
    # The challenges start first, so that a budget with no room for both goes to them.
    heard, choices = await asyncio.gather(challenge(findings, opened, policy), opened.unless_git_fails(editing, []))
    overrated = {each.finding.id for each in heard if each.overrated}
    by_id = {each.id: each for each in regraded([each.finding for each in heard], choices, overrated, guard)}
    # What the editor has raised to blocking has not been challenged yet.
    raised = await challenge([by_id[id] for choice in choices for id in choice.ids], opened, policy)
    by_id |= {each.finding.id: each.finding for each in raised}
    posted = {*earlier, *(finding.id for finding in findings if finding.placement == "comment")}
    findings = placed(list(by_id.values()), choices, discovery.voices, policy, guard)
    findings = grouped_by_title(findings, posted, choices, policy)
    opened.notes.extend(regrade_notes(findings, guard))
    if unedited := sorted(finding.id for finding in findings if finding.rank is None and is_editable(finding)):
        why = "did not place them" if opened.config.editor else "is switched off"
        opened.notes.append(f"Placed by agreement, as the editor {why}: {first_few(unedited, 10)}.")
    return findings


async def _edit(findings: Sequence[Finding], discovery: Discovery) -> list[EditorChoice]:
    """The editor's choices about these findings. A failure yields none."""
    opened = discovery.opened
    if not opened.config.editor:
        return []
    editable = [finding for finding in findings if is_editable(finding) and not opened.hidden(finding.path)]
    # Findings of one kind stay in one batch, where they can be grouped.
    editable.sort(key=lambda finding: (len(editable) > BATCH and finding.members[0].topic, finding.path, finding.line))
    batches = (_ask(editable[at : at + BATCH], at // BATCH, discovery) for at in range(0, len(editable), BATCH))
    return [choice for choices in await asyncio.gather(*batches) for choice in choices]


async def _ask(findings: Sequence[Finding], batch: int, discovery: Discovery) -> list[EditorChoice]:
    opened = discovery.opened
    opened.progress(f"editing {counted(len(findings), 'finding')}")
    claims = [claim for finding in findings for claim in panel_claims(finding)]
    question = opened.question(
        "edit",
        Items,
        opened.code.diff_with(claims, discovery.briefing.files, opened.config.chunk_tokens),
        code_that_the_panel_looked_up=opened.code.passed_on(discovery.looked_up),
        rules_of_the_team=opened.rules_for(claims),
        what_the_author_says=exhibits.intent(opened.subject.change),
        findings="\n\n".join(map(_entry, findings)),
    )
    try:
        _, answer = await opened.session.ask_any(
            opened.session.providers(),
            question,
            Items,
            look_up=lambda answer: opened.code.fetch(answer.requests),
            rounds=LOOKUPS,
            optional=True,
        )
    except Unanswered as error:
        opened.note_failure("The editor failed", error)
        return []
    unplaced = {finding.id for finding in findings}
    choices = []
    for item in answer.items:
        # An id that is named twice belongs to the item that ranks higher.
        if ids := tuple(id for id in dict.fromkeys(map(str.strip, item.ids)) if id in unplaced):
            unplaced.difference_update(ids)
            title, body = " ".join(item.title.split()), item.body.strip()
            choices.append(EditorChoice(ids, item.place, item.severity, title, body, item.reason, batch))
    return choices


def _entry(finding: Finding) -> str:
    claims = panel_claims(finding)
    facts = [f"reported by {counted(len(voices(claims)) or 1, 'reviewer')}"]
    facts += ["a suspicion"] if all(claim.suspected for claim in claims) else []
    facts += ["in code that the change does not touch"] if finding.scope == "pre-existing" else []
    return f"id {finding.id} ({'; '.join(facts)})\n{exhibits.statements(claims[:MOST_STATEMENTS])}"
