"""Before a finding blocks, a fresh call tries to refute it."""

import asyncio
from collections.abc import Sequence

from reviewer.consensus.checklist import with_members
from reviewer.findings import Claim, Finding
from reviewer.panel import exhibits
from reviewer.panel.answers import Challenge
from reviewer.panel.bench import Bench
from reviewer.panel.refutation import dissent_from, open_to_doubt, refute
from reviewer.panel.session import Unanswered, continued
from reviewer.providers.model import Provider, ProviderError
from reviewer.result import Policy
from reviewer.templating import render
from reviewer.verdict.blocking import serious

LOOKUPS = 3


async def challenge(findings: Sequence[Finding], bench: Bench, policy: Policy) -> list[Finding]:
    return list(await asyncio.gather(*(_challenged(finding, bench, policy) for finding in findings)))


async def _challenged(finding: Finding, bench: Bench, policy: Policy) -> Finding:
    doubted = open_to_doubt(finding)
    # A model's claim is challenged once, so that running again is no second throw of the dice.
    due = [c for c in doubted if serious(c, policy) and (c.challenge == "none" or c.source == "bot")]
    if not due or bench.hidden(finding.path) or not (challengers := _challengers(doubted, bench)):
        return finding
    bench.progress(f"challenging {finding.id} in {finding.path}")
    outcome = "survived"
    try:
        provider, answer = await _hear(doubted, challengers, bench)
    except Unanswered as error:
        bench.note_failure(f"The challenge of {finding.id} did not run", error)
        outcome = "failed"
    else:
        if answer.verdict == "refuted":
            finding = await refute(finding, dissent_from(answer, provider.name, finding, bench.locator), bench)
    return with_members(finding, (c.but(challenge=outcome) if c in due else c for c in finding.members))


def _challengers(claims: Sequence[Claim], bench: Bench) -> list[Provider]:
    """Providers that had no part in the finding; failing those, any but its lead's; failing those, the lead's own."""
    providers = bench.session.providers()
    authors = {claim.provider for claim in claims}
    gravest = next((claim for claim in claims if claim.severity == "critical"), claims[0])
    outsiders = [provider for provider in providers if provider.name not in authors]
    return outsiders or [provider for provider in providers if provider.name != gravest.provider] or providers


async def _hear(claims: Sequence[Claim], challengers: Sequence[Provider], bench: Bench) -> tuple[Provider, Challenge]:
    question = bench.question("challenge", Challenge, bench.records.about(claims), finding=exhibits.statements(claims))
    provider, answer = await bench.ask_any(challengers, question, Challenge)
    for left in reversed(range(LOOKUPS)):
        if answer.verdict != "need_code":
            break
        reply = render("prompts/lookup.j2", code=exhibits.fence(bench.records.fetch(answer.requests)), left=left)
        question = continued(question, answer.model_dump_json(), reply)
        answer = await bench.session.ask(provider, question, Challenge)
    if answer.verdict == "need_code":
        raise ProviderError("malformed", f"it reached no verdict in {LOOKUPS} look-ups")
    return provider, answer
