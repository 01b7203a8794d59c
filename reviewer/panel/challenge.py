"""Before a finding blocks, a fresh call tries to refute it."""

import asyncio
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from reviewer.consensus.checklist import with_members
from reviewer.context import exhibits
from reviewer.context.rules import TeamRule
from reviewer.domain.blocking import serious
from reviewer.domain.findings import Claim, Dissent, Finding, HearingOutcome, contestable
from reviewer.domain.result import Policy
from reviewer.domain.tracking import ChallengeOutcome
from reviewer.llm.model import Provider
from reviewer.llm.session import Unanswered
from reviewer.panel.answers import Challenge
from reviewer.panel.code_reader import MOST_REQUESTS
from reviewer.panel.open_change import OpenChange
from reviewer.panel.refutation import dissent_from, open_to_doubt, refute
from reviewer.panel.team_rules import appealed_to, claims_a_rule, covering

LOOKUPS = 3


class Challenged(NamedTuple):
    finding: Finding
    overrated: bool = False
    """The challenger holds that it can happen, but should not block."""


class HearingResult(NamedTuple):
    finding: Finding
    outcome: HearingOutcome | Literal["unheard"]
    record: dict[str, Any]
    """The fields of a `Hearing` that say what was checked and found."""


async def challenge(findings: Sequence[Finding], opened: OpenChange, policy: Policy) -> list[Challenged]:
    steps = (opened.unless_git_fails(_challenged(each, opened, policy), Challenged(each)) for each in findings)
    return list(await asyncio.gather(*steps))


async def _challenged(finding: Finding, opened: OpenChange, policy: Policy) -> Challenged:
    doubted = open_to_doubt(finding)
    # A model's claim is challenged once, so that running again is no second throw of the dice.
    due = [c for c in doubted if serious(c, policy) and (c.challenge == "none" or c.source == "bot")]
    if not due or opened.hidden(finding.path) or not opened.session.providers():
        return Challenged(finding)
    try:
        heard = await hear(finding, doubted, opened)
    except Unanswered as error:
        opened.note_failure(f"The challenge of {finding.id} did not run", error)
        return Challenged(_marked(finding, due, "failed"))
    # `hear` has changed their tracking, so the claims are told by their positions.
    due = [now for now, then in zip(heard.finding.members, finding.members, strict=True) if then in due and now.is_open]
    return Challenged(_marked(heard.finding, due, "survived"), heard.outcome == "overrated")


async def hear(
    finding: Finding, claims: Sequence[Claim], opened: OpenChange, argument: str = "", *, optional: bool = False
) -> HearingResult:
    """One challenge of these claims, with a person's `argument` as a lead. Raises one of `Unanswered`."""
    opened.progress(f"challenging {finding.id} in {finding.path}")
    rules, looked_up = covering(finding, opened), list[str]()
    question = opened.question(
        "challenge",
        Challenge,
        opened.code.about(claims),
        rules_of_the_team=exhibits.citable_rules(rules),
        finding=exhibits.statements(claims),
        argument_against_it=opened.mask(argument),
    )

    def look_up(answer: Challenge) -> str:
        if answer.verdict != "need_code":
            return ""
        looked_up.extend(each.path if each.kind == "read" else each.text for each in answer.requests[:MOST_REQUESTS])
        return opened.code.fetch(answer.requests) or "You listed no requests."

    provider, answer = await opened.session.ask_any(
        _challengers(claims, opened), question, Challenge, look_up=look_up, rounds=LOOKUPS, optional=optional
    )
    record: dict[str, Any] = {"provider": provider.name, "reason": answer.reason}
    record["looked_up"] = tuple(dict.fromkeys(filter(None, looked_up)))[:MOST_REQUESTS]
    outcome: HearingOutcome | Literal["unheard"] = "stands"
    if answer.verdict == "refuted":
        dissent, rule = dissent_from(answer, provider.name, finding, opened), appealed_to(answer, rules, opened)
        if (rule or claims_a_rule(answer)) and dissent.evidence.split() == finding.evidence.split():
            # The only code that it shows is what the finding faults, so all rests on the rule, if that is in force.
            dissent = dissent.but(path="", evidence="")
        finding, outcome = await refute(finding, claims, dissent, opened, rule)
        place = opened.locator.find(dissent.evidence, dissent.path, answer.line) if dissent.evidence else None
        record |= {"rule": rule.name if rule else ""} | ({"path": place.path, "line": place.line} if place else {})
    elif answer.verdict == "overrated":
        doubt = Dissent(provider=provider.name, reason=f"Overrated: {answer.reason}")
        finding, outcome = finding.but(dissent=(*finding.dissent, doubt)), "overrated"
    return HearingResult(under_rules(finding, claims, rules), outcome, record | {"outcome": outcome})


def under_rules(finding: Finding, claims: Sequence[Claim], rules: Sequence[TeamRule]) -> Finding:
    """With those of the claims that still stand on record as doing so in spite of exactly these rules."""
    ids, judged = tuple(sorted(rule.id for rule in rules)), [c for c in contestable(finding) if c in claims]
    if all(claim.tracking.heard_rules == ids for claim in judged):
        return finding
    return with_members(finding, (c.tracked(heard_rules=ids) if c in judged else c for c in finding.members))


def _marked(finding: Finding, claims: Sequence[Claim], outcome: ChallengeOutcome) -> Finding:
    return with_members(finding, (c.tracked(challenge=outcome) if c in claims else c for c in finding.members))


def _challengers(claims: Sequence[Claim], opened: OpenChange) -> list[Provider]:
    """Providers that had no part in the finding; failing those, any but its lead's; failing those, the lead's own."""
    providers = opened.session.providers()
    authors = {claim.provider for claim in claims}
    gravest = next((claim for claim in claims if claim.severity == "critical"), claims[0])
    outsiders = [provider for provider in providers if provider.name not in authors]
    return outsiders or [provider for provider in providers if provider.name != gravest.provider] or providers
