"""Before a finding blocks, a fresh call tries to refute it. So does one for a dispute, or for a rule that is new."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from reviewer.consensus.checklist import with_members
from reviewer.consensus.fingerprint import squeezed
from reviewer.context import exhibits
from reviewer.domain.blocking import blockers, is_grave, is_undecided, serious
from reviewer.domain.findings import RANK, Claim, Dissent, Finding, Hearing, HearingOutcome, contestable, is_disputable
from reviewer.domain.options import DisputeRequest
from reviewer.domain.result import Policy
from reviewer.domain.tracking import Outcome
from reviewer.llm.model import Provider
from reviewer.llm.session import Unanswered
from reviewer.panel.answers import Challenge
from reviewer.panel.code_reader import MOST_REQUESTS, LookUpLog
from reviewer.panel.evidence import stated_once
from reviewer.panel.open_change import OpenChange
from reviewer.panel.refutation import dissent_from, refute
from reviewer.panel.team_rules import appealed_to, claims_a_rule, covering
from reviewer.verdict.placement import is_editable

LOOKUPS = 3
LONGEST_ARGUMENT = 2000


class Heard(NamedTuple):
    finding: Finding
    record: dict[str, Any]
    """The fields of a `Hearing` that say what was checked and found."""


def due_a_challenge(findings: Sequence[Finding], opened: OpenChange, policy: Policy) -> list[Finding]:
    """Those that could block and have faced none, and those on show that have faced none under the present rules."""

    def is_due(finding: Finding) -> bool:
        has_new_rules = finding.placement != "drop" and not all(c.judgement("challenge") for c in contestable(finding))
        return (_could_block(finding, opened, policy) or has_new_rules) and not opened.hidden(finding.path)

    return list(filter(is_due, findings)) if opened.session.providers() else []


async def challenge(
    due: Sequence[Finding], causes: Mapping[str, str], opened: OpenChange, policy: Policy
) -> dict[str, Finding]:
    """By id, these findings once judged. `causes` gives those with one root cause the same name.

    A root cause is challenged once, at its gravest finding. Only if that does not stand are the others challenged too.
    """

    async def one(finding: Finding) -> Finding:
        return await opened.unless_git_fails(_challenged(finding, opened, policy), finding)

    async def one_cause(group: list[Finding]) -> list[Finding]:
        gravest, *others = sorted(group, key=lambda finding: -RANK[finding.severity])
        gravest = await one(gravest)
        upheld = [claim for claim in blockers(gravest, policy) if claim.outcome("challenge") == "stands"]
        if not upheld:
            return [gravest, *await asyncio.gather(*map(one, others))]
        # Should that finding be fixed, these judgements lapse, and each of the others gets its own challenge.
        mark = opened.evidence.mark(upheld[0])
        stands = partial(opened.evidence.judged, kind="challenge", outcome="stands", beside=(mark,))
        return [gravest, *(_with_doubted(each, stands) for each in others)]

    groups = defaultdict(list)
    for finding in due:
        is_the_panels = all(claim.source == "model" and not claim.is_unconfirmed for claim in contestable(finding))
        # One that the editor finds overrated is lowered or not by a verdict on its own place.
        is_doubted = any(claim.outcome("edit") == "overrated" for claim in contestable(finding))
        shares = is_the_panels and not is_doubted and blockers(finding, policy) and finding.id in causes
        groups[causes[finding.id] if shares else finding.id, bool(shares)].append(finding)
    return {each.id: each for group in await asyncio.gather(*map(one_cause, groups.values())) for each in group}


async def dispute(
    findings: Sequence[Finding], disputed: DisputeRequest, opened: OpenChange, policy: Policy
) -> list[Finding]:
    """The findings, with those that a person disputes heard again. A call that fails does not use the dispute up."""

    async def heard_again(finding: Finding) -> Finding:
        if finding.id not in disputed.ids or not is_disputable(finding) or opened.hidden(finding.path):
            return finding
        try:
            heard = await _hear(finding, contestable(finding), opened, policy, disputed.argument, optional=True)
        except Unanswered as error:
            opened.note_failure(f"{finding.id} could not be judged again", error)
            return finding
        argument = exhibits.shortened(opened.mask(disputed.argument), LONGEST_ARGUMENT)
        record = Hearing(command=disputed.command, by=disputed.by, url=disputed.url, argument=argument, **heard.record)

        def disputed_once(claim: Claim) -> Claim:
            # No one voice lowers a blocker, so the editor hears the argument too.
            claim = claim.unjudged("edit") if record.outcome == "overrated" else claim
            return opened.evidence.judged(claim, "dispute", "stands", command=disputed.command)

        members = (disputed_once(claim) if claim.is_contestable else claim for claim in heard.finding.members)
        return with_members(heard.finding.but(disputes=(*finding.disputes, record)), members)

    return list(await asyncio.gather(*(opened.unless_git_fails(heard_again(each), each) for each in findings)))


def _doubted(finding: Finding) -> list[Claim]:
    return [claim for claim in contestable(finding) if not claim.survived_challenge]


def _with_doubted(finding: Finding, changed: Callable[[Claim], Claim]) -> Finding:
    doubted = _doubted(finding)
    return with_members(finding, (changed(claim) if claim in doubted else claim for claim in finding.members))


def _could_block(finding: Finding, opened: OpenChange, policy: Policy) -> bool:
    judges_suspicions = _has_no_editor(finding, opened)
    return any(serious(c, policy) or (judges_suspicions and is_undecided(c, policy)) for c in _doubted(finding))


def _has_no_editor(finding: Finding, opened: OpenChange) -> bool:
    """The challenger is then the one to judge a suspicion."""
    return not opened.config.editor or not is_editable(finding)


async def _challenged(finding: Finding, opened: OpenChange, policy: Policy) -> Finding:
    """A call that fails leaves the finding as it is."""
    try:
        optional = not _could_block(finding, opened, policy)
        return (
            await _hear(finding, _doubted(finding), opened, policy, finding.winning_argument, optional=optional)
        ).finding
    except Unanswered as error:
        opened.note_failure(f"The challenge of {finding.id} did not run", error)
        return finding


async def _hear(
    finding: Finding,
    claims: Sequence[Claim],
    opened: OpenChange,
    policy: Policy,
    argument: str,
    *,
    optional: bool,
) -> Heard:
    """One challenge of these claims, with a person's `argument` as a lead. Raises one of `Unanswered`."""
    opened.progress(f"challenging {finding.id} in {finding.path}")
    rules, look_ups = covering(finding, opened), LookUpLog(opened.code)
    question = opened.question(
        "challenge",
        Challenge,
        opened.evidence.shown(claims),
        rules_of_the_team=exhibits.citable_rules(rules),
        what_the_author_says=exhibits.intent(opened.subject.change),
        # Only the editor can tell that two wordings are one defect.
        finding=stated_once(claims, in_full=not any(claim.judgement("edit") for claim in claims)),
        argument_against_it=opened.mask(argument),
    )

    def look_up(answer: Challenge) -> str:
        return (look_ups(answer.requests) or "You listed no requests.") if answer.verdict == "need_code" else ""

    provider, answer = await opened.session.ask_any(
        _challengers(claims, opened), question, Challenge, look_up=look_up, rounds=LOOKUPS, optional=optional
    )
    looked_up = (each.path if each.kind == "read" else each.text for each in look_ups.requests)
    record: dict[str, Any] = {"provider": provider.name, "reason": answer.reason}
    record["looked_up"] = tuple(dict.fromkeys(filter(None, looked_up)))[:MOST_REQUESTS]
    outcome: HearingOutcome = "stands"
    # That the author means it does not make a finding false.
    if answer.verdict == "refuted" and (answer.trigger != "intended" or claims_a_rule(answer)):
        dissent, rule = dissent_from(answer, provider.name, finding, opened), appealed_to(answer, rules, opened)
        if (rule or claims_a_rule(answer)) and dissent.evidence.split() == finding.evidence.split():
            # The only code that it shows is what the finding faults, so all rests on the rule, if that is in force.
            dissent = dissent.but(path="", evidence="")
        finding, outcome = await refute(finding, claims, dissent, opened, rule, look_ups.requests)
        place = opened.locator.find(dissent.evidence, dissent.path, answer.line) if dissent.evidence else None
        record |= {"rule": rule.name if rule else ""} | ({"path": place.path, "line": place.line} if place else {})
    elif _is_overrated(answer, provider, finding, opened):
        doubt = Dissent(provider=provider.name, reason=f"Overrated: {answer.reason}")
        finding, outcome = finding.but(dissent=tuple(dict.fromkeys((*finding.dissent, doubt)))), "overrated"

    def survivor(claim: Claim) -> Claim:
        if not is_grave(claim, policy):
            return unchallenged(claim, opened)
        overrated = outcome == "overrated"
        if claim.source == "bot" or (claim.suspected and not overrated and _has_no_editor(finding, opened)):
            claim = claim.tracked(confirmed=True)
        verdict: Outcome = "overrated" if overrated else "stands"
        return opened.evidence.judged(claim, "challenge", verdict, claims, requests=look_ups.requests)

    members = (survivor(claim) if claim.is_open and claim in claims else claim for claim in finding.members)
    return Heard(with_members(finding, members), record | {"outcome": outcome})


def _is_overrated(answer: Challenge, provider: Provider, finding: Finding, opened: OpenChange) -> bool:
    """For a security finding that takes live code, so that the author's word alone never lowers one."""
    if answer.verdict != "overrated" and answer.trigger == "ordinary":
        return False
    if all(claim.category != "security" for claim in contestable(finding)):
        return True
    cited = dissent_from(answer, provider.name, finding, opened).evidence
    return answer.trigger != "intended" and bool(cited) and squeezed(cited) not in squeezed(finding.evidence)


def unchallenged(claim: Claim, opened: OpenChange) -> Claim:
    """On record as needing no challenge under the present rules, unless it is serious."""
    return opened.evidence.judged(claim, "challenge", "not needed")


def _challengers(claims: Sequence[Claim], opened: OpenChange) -> list[Provider]:
    """Providers that had no part in the finding; failing those, any but its lead's; failing those, the lead's own."""
    providers = opened.session.providers()
    authors = {claim.provider for claim in claims}
    gravest = next((claim for claim in claims if claim.severity == "critical"), claims[0])
    outsiders = [provider for provider in providers if provider.name not in authors]
    return outsiders or [provider for provider in providers if provider.name != gravest.provider] or providers
