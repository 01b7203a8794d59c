"""Grounds the panel's claims, giving each whose quote is nowhere in the repository one chance to be quoted again."""

import asyncio
from collections.abc import Sequence

from reviewer.consensus.fingerprint import fingerprint
from reviewer.consensus.grounding import ground
from reviewer.consensus.simplifications import vet
from reviewer.context import exhibits
from reviewer.domain.blocking import could_be_serious
from reviewer.domain.findings import Claim
from reviewer.domain.result import Policy
from reviewer.domain.tracking import ClaimState
from reviewer.llm.session import Unanswered
from reviewer.panel.answers import Requote
from reviewer.panel.open_change import OpenChange


async def ground_all(claims: Sequence[Claim], opened: OpenChange, policy: Policy) -> list[Claim]:
    async def grounded(claim: Claim) -> Claim:
        claim = ground(claim, opened.locator)
        claim = claim if claim.placed else await _requote(claim, opened, policy)
        return vet(claim, opened.locator.subject.head) if claim.is_open else claim

    def unplaced(claim: Claim) -> Claim:
        return claim.but(fingerprint=fingerprint(claim.evidence))

    return list(await asyncio.gather(*(opened.unless_git_fails(grounded(c), unplaced(c)) for c in claims)))


async def _requote(claim: Claim, opened: OpenChange, policy: Policy) -> Claim:
    set_aside = claim.closed(ClaimState.UNGROUNDED)
    author = [provider for provider in opened.session.providers() if provider.name == claim.provider]
    code = opened.evidence.shown([claim])
    question = opened.question("reground", Requote, code, your_finding=exhibits.statement(claim))
    try:
        _, quote = await opened.session.ask_any(author, question, Requote)
    except Unanswered as error:
        if not could_be_serious(claim, policy):
            return set_aside
        # A call that failed says nothing against the claim.
        opened.note_failure(f"A finding in {claim.path} could not be quoted again, so it stands unplaced", error)
        return claim
    line = quote.line or claim.line
    requoted = claim.but(path=quote.path or claim.path, line=line, end_line=line, evidence=quote.evidence)
    requoted = ground(requoted, opened.locator)
    return requoted.but(suggestion_applies=False) if requoted.placed else set_aside
