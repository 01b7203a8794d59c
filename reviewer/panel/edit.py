"""The editor's conversation: it checks, groups, rates and places the findings that it has not yet judged."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from reviewer.consensus.checklist import finding_from, with_members, wordings
from reviewer.consensus.fingerprint import FindingIds
from reviewer.context import exhibits
from reviewer.domain.blocking import is_grave, is_undecided
from reviewer.domain.findings import RANK, Claim, Finding
from reviewer.domain.plural import counted
from reviewer.domain.result import Policy
from reviewer.domain.tokens import estimate_tokens
from reviewer.domain.tracking import CodeQuery
from reviewer.llm.session import Unanswered
from reviewer.panel import criteria
from reviewer.panel.answers import Item, Items
from reviewer.panel.code_reader import LookUpLog
from reviewer.panel.evidence import stated_once
from reviewer.panel.open_change import OpenChange
from reviewer.verdict.placement import EditorChoice, is_editable, panel_claims, regraded, voices

BATCH = 40
LOOKUPS = 2


class EditorAnswer(NamedTuple):
    """What one conversation gave."""

    findings: Sequence[Finding]
    """Those that it was asked about."""
    choices: Sequence[EditorChoice]
    requests: tuple[CodeQuery, ...]


async def edit(findings: Sequence[Finding], opened: OpenChange) -> list[EditorAnswer]:
    """The editor's answers about the findings that are due one."""
    if not opened.config.editor or not opened.session.providers():
        return []
    due = [
        finding
        for finding in findings
        if is_editable(finding)
        and not opened.hidden(finding.path)
        and any(claim.judgement("edit") is None for claim in panel_claims(finding))
    ]
    # Findings of one kind stay in one batch, where they can be grouped.
    due.sort(key=lambda finding: (len(due) > BATCH and finding.members[0].topic, finding.path, finding.line))
    asking = (_ask(batch, number, opened) for number, batch in enumerate(_batches(due, opened)))
    return [answer for answer in await asyncio.gather(*asking) if answer]


def parted(findings: Sequence[Finding], answers: Sequence[EditorAnswer]) -> tuple[list[Finding], list[EditorAnswer]]:
    """Gives a finding of its own to each wording that the editor found to be another defect.

    Returns the findings, and the answers with those findings' ids in place of the wordings' names.
    """
    by_id, ids = {each.id: each for each in findings}, FindingIds(each.id for each in findings)
    renamed = []
    for answer in answers:
        named, new_ids = {id for choice in answer.choices for id in choice.ids}, {}
        for asked in answer.findings:
            # A challenge may have changed the claims meanwhile, so they are told by their positions.
            now, kept = by_id[asked.id], set(range(len(asked.members)))
            for name, claims in _other_wordings(asked).items():
                if name in named:
                    positions = [n for n, claim in enumerate(asked.members) if claim in claims]
                    kept.difference_update(positions)
                    new_ids[name] = id = ids.take(claims[0].path, None, claims[0].fingerprint)
                    # What a challenger said of the whole is no verdict on this part.
                    by_id[id] = finding_from(
                        [c.unjudged("challenge") if c.survived_challenge else c for c in claims], id
                    )
            if len(kept) < len(now.members):
                by_id[asked.id] = with_members(now, (now.members[n] for n in sorted(kept)))
        choices = [replace(each, ids=tuple(new_ids.get(id, id) for id in each.ids)) for each in answer.choices]
        asked_about = [*answer.findings, *(by_id[id] for id in new_ids.values())]
        renamed.append(answer._replace(findings=asked_about, choices=choices))
    return list(by_id.values()), renamed


def rated(
    findings: Sequence[Finding], answers: Sequence[EditorAnswer], opened: OpenChange, guard: Policy
) -> list[Finding]:
    """The findings with the editor's severities, and its answers on record."""
    by_id = {each.id: each for each in findings}
    for answer in answers:
        choices = {id: choice for choice in answer.choices for id in choice.ids}
        among = [claim for finding in answer.findings for claim in panel_claims(finding)]
        by_id |= {each.id: each for each in regraded([by_id[f.id] for f in answer.findings], answer.choices, guard)}
        for finding in (by_id[each.id] for each in answer.findings):
            members = (
                _recorded(claim, choices.get(finding.id), answer.requests, among, opened, guard)
                if claim.is_open and claim.source == "model"
                else claim
                for claim in finding.members
            )
            by_id[finding.id] = with_members(finding, members)
    return list(by_id.values())


def _recorded(
    claim: Claim,
    choice: EditorChoice | None,
    requests: tuple[CodeQuery, ...],
    among: Sequence[Claim],
    opened: OpenChange,
    guard: Policy,
) -> Claim:
    if choice is None:
        # A suspicion that could block must be judged, so one that the editor left out is put to it again.
        return claim if is_undecided(claim, guard) else opened.evidence.judged(claim, "edit", "omitted")
    bar = RANK[guard.block_on] if claim.suspected else RANK["high"]
    is_overrated = is_grave(claim, guard) and (choice.place != "comment" or RANK[choice.severity] < bar)
    return opened.evidence.judged(claim, "edit", "overrated" if is_overrated else "stands", among, requests=requests)


def _batches(findings: Sequence[Finding], opened: OpenChange) -> Iterator[Sequence[Finding]]:
    """As few as keep each within `BATCH` findings, and its code within what one prompt may hold."""
    if len(findings) > BATCH:
        parts = [findings[at : at + BATCH] for at in range(0, len(findings), BATCH)]
    else:
        code = opened.evidence.shown(claim for finding in findings for claim in panel_claims(finding))
        room = opened.config.chunk_tokens + opened.config.context_tokens
        if len(findings) < 2 or estimate_tokens(code) <= room:
            yield from [findings] if findings else []
            return
        parts = [findings[: len(findings) // 2], findings[len(findings) // 2 :]]
    for part in parts:
        yield from _batches(part, opened)


async def _ask(findings: Sequence[Finding], batch: int, opened: OpenChange) -> EditorAnswer | None:
    opened.progress(f"editing {counted(len(findings), 'finding')}")
    claims, look_ups = [claim for finding in findings for claim in panel_claims(finding)], LookUpLog(opened.code)
    question = opened.question(
        "edit",
        Items,
        opened.evidence.shown(claims),
        rules_of_the_team=exhibits.rules(dict.fromkeys(r for c in claims for r in opened.evidence.about(c).rules)),
        what_the_author_says=exhibits.intent(opened.subject.change),
        issues_that_it_closes=criteria.exhibit(opened.subject.change),
        findings="\n\n".join(map(_entry, findings)),
        argument_against_it="\n\n".join(f"{f.id}: {f.winning_argument}" for f in findings if f.winning_argument),
    )
    try:
        _, answer = await opened.session.ask_any(
            opened.session.providers(),
            question,
            Items,
            look_up=lambda answer: look_ups(answer.requests),
            rounds=LOOKUPS,
            optional=True,
        )
    except Unanswered as error:
        opened.note_failure("The editor failed", error)
        return None
    parts = {name: finding.id for finding in findings for name in _other_wordings(finding)}
    by_id = {finding.id: finding for finding in findings}
    unplaced = {*by_id, *parts}
    choices: list[EditorChoice] = []
    for item in answer.items:
        # An id that is named twice belongs to the item that ranks higher.
        if ids := tuple(id for id in dict.fromkeys(map(str.strip, item.ids)) if id in unplaced):
            unplaced.difference_update(ids)
            # A wording that is named beside its own finding stays part of it.
            named = {id: by_id[parts.get(id, id)] for id in ids if parts.get(id) not in ids}
            choices += _choices(item, named, batch)
    return EditorAnswer(findings, choices, look_ups.requests)


def _choices(item: Item, findings: Mapping[str, Finding], batch: int) -> Iterator[EditorChoice]:
    """Only an ordinary trigger makes a high. That the author intends it excuses no security defect."""
    severity = "medium" if item.severity == "high" and item.trigger != "ordinary" else item.severity
    choice = EditorChoice((), item.place, severity, " ".join(item.title.split()), item.body.strip(), item.reason, batch)
    security = [
        id for id, each in findings.items() if any(claim.category == "security" for claim in panel_claims(each))
    ]
    unexcused = security if item.trigger == "intended" else []
    if unexcused:
        as_reported = max((findings[id].severity for id in unexcused), key=RANK.__getitem__)
        yield replace(choice, ids=tuple(unexcused), place="comment", severity=as_reported)
    if others := tuple(id for id in findings if id not in unexcused):
        yield replace(choice, ids=others)


def _other_wordings(finding: Finding) -> dict[str, list[Claim]]:
    """Its claims under other titles than its own, each title with the name by which the editor can part it off."""
    _, *others = wordings(panel_claims(finding))
    return {f"{finding.id}.{number}": claims for number, claims in enumerate(others, 2)}


def _entry(finding: Finding) -> str:
    claims = panel_claims(finding)
    facts = [f"reported by {counted(len(voices(claims)) or 1, 'reviewer')}"]
    facts += ["a suspicion"] if all(claim.suspected for claim in claims) else []
    facts += ["in code that the change does not touch"] if finding.scope == "pre-existing" else []
    return f"id {finding.id} ({'; '.join(facts)})\n{stated_once(claims, finding.id)}"
