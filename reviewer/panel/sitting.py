"""The panel's part in a review: verify what is open, discover what is new, merge, and challenge what would block."""

import asyncio
from collections.abc import Sequence

from reviewer.consensus.checklist import absorb
from reviewer.consensus.follow import Followed, awaits_verification
from reviewer.findings import Claim
from reviewer.panel.bench import Bench
from reviewer.panel.briefing import Briefing
from reviewer.panel.challenge import challenge
from reviewer.panel.debate import debate
from reviewer.panel.discovery import Discovery
from reviewer.panel.regrounding import ground_all
from reviewer.panel.verification import verify
from reviewer.planning.plan import Plan
from reviewer.result import Result
from reviewer.verdict.receipt import Outcome


async def sit(
    bench: Bench, briefing: Briefing, plan: Plan, result: Result, followed: Followed, reported: Sequence[Claim]
) -> Outcome:
    """`reported` is what came from analyzers, tools and other bots, already placed."""
    policy = result.receipt.policy
    discovery = Discovery(bench.session, briefing, plan, bench.progress)
    (verified, verification_failed), _ = await asyncio.gather(
        verify(followed, bench, briefing.config), discovery.run(tight_budget=result.plan.over_budget)
    )
    claims = await ground_all(discovery.claims, bench, policy)
    findings = absorb(verified, [*reported, *claims])
    if plan.strategy == "debate" and claims:
        findings = await debate(findings, {finding.id for finding in followed.findings}, result.plan.providers, bench)
    findings = await challenge(findings, bench, policy)
    return Outcome(
        findings=findings,
        turnout=discovery.turnout,
        usage=bench.session.usage,
        limits_reached=bench.session.limits_reached,
        notes=bench.notes,
        unweighed=tuple(sorted(followed.push.ids)) if any(map(awaits_verification, findings)) else (),
        verification_failed=verification_failed,
    )
