"""One review: change → plan → analyze → discover → ground → merge → challenge → decide."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import datetime

from reviewer.analyzers.run import analyze
from reviewer.change.context import Surroundings
from reviewer.change.model import Subject
from reviewer.config import Config
from reviewer.consensus.checklist import absorb
from reviewer.consensus.follow import follow
from reviewer.consensus.grounding import ground_reports
from reviewer.consensus.locator import Locator
from reviewer.findings import Claim
from reviewer.masking import Masker
from reviewer.options import Options
from reviewer.panel.bench import Bench
from reviewer.panel.briefing import Briefing
from reviewer.panel.challenge import challenge
from reviewer.panel.debate import debate
from reviewer.panel.discovery import Discovery
from reviewer.panel.records import Records
from reviewer.panel.regrounding import ground_all
from reviewer.panel.session import Session
from reviewer.panel.verification import verify
from reviewer.planning.estimate import summarise
from reviewer.planning.plan import make_plan
from reviewer.privacy import conceal, conceal_claim, hidden_paths
from reviewer.providers.client import connect
from reviewer.providers.model import Pool
from reviewer.result import Result
from reviewer.triage.classify import triaged
from reviewer.triage.safeguards import Rate
from reviewer.verdict.gate import decide
from reviewer.verdict.receipt import Outcome, dry_run, planned, written_up


async def review(
    subject: Subject,
    config: Config,
    options: Options,
    pool: Pool,
    *,
    previous: Result | None = None,
    outside: Sequence[Claim] = (),
    secrets: Sequence[str] = (),
    progress: Callable[[str], None] = lambda message: None,
    now: Callable[[], datetime | None] = lambda: None,
    recent: Rate | None = None,
) -> Result:
    """Carries on from `previous`. `outside` is what other bots said; `secrets` are further values to mask.

    `now` dates the triage classes on a pull request, and `recent` is how often such classes have been corrected.
    """
    clock = asyncio.get_running_loop().time
    started, seconds = clock(), options.timeout_minutes * 60
    previous = previous or Result()

    # Analyze first: the secrets that it finds are masked in all that the later stages read.
    analysis = analyze(subject, config, options)
    mask = Masker([*analysis.secrets, *secrets, *(provider.key for provider in pool.providers if provider.key)])
    hidden = hidden_paths(subject.change, config.never_send)
    subject = conceal(subject, hidden, mask)
    change, locator, surroundings = subject.change, Locator(subject), Surroundings(subject, config)

    # Plan what is left to read, and brief the panel on what is already known.
    plan = make_plan(change, config, options, pool, previous)
    progress(plan.outline)
    followed = follow(previous, plan, locator, analysis.ran, outside)
    reports = [conceal_claim(claim, mask) for claim in (*analysis.claims, *outside)]
    reported = ground_reports(reports, followed.findings, locator)
    known = [*(claim for claim in reported if claim.source != "bot"), *followed.standing]
    briefing = Briefing(subject, config, surroundings, known, plan)
    result = planned(change, plan, summarise(plan, briefing.calls(), config, options), config, briefing.design.status)
    if options.dry_run:
        return dry_run(result, change, plan)

    # No one call may take so long that a stand-by has no time left.
    async with connect(timeout=seconds / 3) as models:
        session = Session(models, pool, config, options, mask, deadline=started + seconds)
        bench = Bench(session, Records(locator, surroundings), config.language, hidden, progress)
        discovery, policy = Discovery(session, briefing, plan, progress), result.receipt.policy

        # Discover what is new while verifying what is open; then ground, merge and challenge.
        (verified, verification_failed), _ = await asyncio.gather(
            verify(followed, bench, config), discovery.run(tight_budget=result.plan.over_budget)
        )
        claims = await ground_all(discovery.claims, bench, policy)
        findings = absorb(verified, [*reported, *claims])
        if plan.strategy == "debate" and claims:
            findings = await debate(findings, {each.id for each in followed.findings}, result.plan.providers, bench)
        findings = await challenge(findings, bench, policy)

    outcome = Outcome(
        findings=findings,
        turnout=discovery.turnout,
        usage=session.usage.but(seconds=round(clock() - started, 2)),
        limits_reached=session.limits_reached,
        notes=bench.notes,
        unweighed=followed.unweighed(findings),
        verification_failed=verification_failed,
    )
    result = decide(written_up(result, change, plan, outcome, analysis.measurements, config, previous))
    return triaged(result, config.triage, now=now(), recent=recent)
