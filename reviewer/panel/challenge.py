"""Before a finding blocks, a fresh call tries to refute it."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from reviewer.consensus.checklist import with_members
from reviewer.context import exhibits
from reviewer.domain.blocking import serious
from reviewer.domain.findings import Claim, Dissent, Finding
from reviewer.domain.result import Policy
from reviewer.domain.tracking import ChallengeOutcome
from reviewer.llm.model import Provider
from reviewer.llm.session import Unanswered
from reviewer.panel.answers import Challenge
from reviewer.panel.open_change import OpenChange
from reviewer.panel.refutation import dissent_from, open_to_doubt, refute

LOOKUPS = 3


class Challenged(NamedTuple):
    finding: Finding
    overrated: bool = False
    """The challenger holds that it can happen, but should not block."""


async def challenge(findings: Sequence[Finding], opened: OpenChange, policy: Policy) -> list[Challenged]:
    steps = (opened.unless_git_fails(_challenged(each, opened, policy), Challenged(each)) for each in findings)
    return list(await asyncio.gather(*steps))


async def _challenged(finding: Finding, opened: OpenChange, policy: Policy) -> Challenged:
    doubted = open_to_doubt(finding)
    # A model's claim is challenged once, so that running again is no second throw of the dice.
    due = [c for c in doubted if serious(c, policy) and (c.challenge == "none" or c.source == "bot")]
    if not due or opened.hidden(finding.path) or not (challengers := _challengers(doubted, opened)):
        return Challenged(finding)
    opened.progress(f"challenging {finding.id} in {finding.path}")
    try:
        provider, answer = await _hear(doubted, challengers, opened)
    except Unanswered as error:
        opened.note_failure(f"The challenge of {finding.id} did not run", error)
        return Challenged(_marked(finding, due, "failed"))
    if answer.verdict == "refuted":
        finding = await refute(finding, dissent_from(answer, provider.name, finding, opened), opened)
    elif answer.verdict == "overrated":
        doubt = Dissent(provider=provider.name, reason=f"Overrated: {answer.reason}")
        finding = finding.but(dissent=(*finding.dissent, doubt))
    return Challenged(_marked(finding, due, "survived"), answer.verdict == "overrated")


def _marked(finding: Finding, claims: Sequence[Claim], outcome: ChallengeOutcome) -> Finding:
    return with_members(finding, (c.tracked(challenge=outcome) if c in claims else c for c in finding.members))


def _challengers(claims: Sequence[Claim], opened: OpenChange) -> list[Provider]:
    """Providers that had no part in the finding; failing those, any but its lead's; failing those, the lead's own."""
    providers = opened.session.providers()
    authors = {claim.provider for claim in claims}
    gravest = next((claim for claim in claims if claim.severity == "critical"), claims[0])
    outsiders = [provider for provider in providers if provider.name not in authors]
    return outsiders or [provider for provider in providers if provider.name != gravest.provider] or providers


async def _hear(
    claims: Sequence[Claim], challengers: Sequence[Provider], opened: OpenChange
) -> tuple[Provider, Challenge]:
    question = opened.question("challenge", Challenge, opened.code.about(claims), finding=exhibits.statements(claims))

    def look_up(answer: Challenge) -> str:
        return (
            (opened.code.fetch(answer.requests) or "You listed no requests.") if answer.verdict == "need_code" else ""
        )

    return await opened.session.ask_any(challengers, question, Challenge, look_up=look_up, rounds=LOOKUPS)
