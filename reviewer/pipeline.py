"""One review: analyze → plan → track → discover and verify → ground → merge → edit and challenge → decide."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime

from reviewer.analyzers.run import analyze
from reviewer.config.model import Config
from reviewer.consensus.grounding import ground_reports
from reviewer.consensus.locator import Locator
from reviewer.context.surroundings import Surroundings
from reviewer.domain.change import Subject
from reviewer.domain.findings import Claim
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.llm.budget import Allowance
from reviewer.llm.model import Pool
from reviewer.llm.session import open_session
from reviewer.panel.briefing import Briefing
from reviewer.panel.code_reader import CodeReader
from reviewer.panel.debate import debate
from reviewer.panel.discover import Discovery
from reviewer.panel.edit import edit_and_challenge
from reviewer.panel.open_change import OpenChange
from reviewer.panel.reground import ground_all
from reviewer.panel.rehear import rehear
from reviewer.panel.verify import verify
from reviewer.planning.estimate import summarise
from reviewer.planning.plan import make_plan
from reviewer.privacy.conceal import conceal, conceal_claim, hidden_paths
from reviewer.privacy.masking import Masker
from reviewer.tracking.follow import Tracker
from reviewer.triage.classify import triaged
from reviewer.triage.safeguards import Rate
from reviewer.verdict.gate import decide
from reviewer.verdict.receipt import RunOutcome, dry_run, planned, policy_of, written_up


@asynccontextmanager
async def open_change(
    subject: Subject,
    config: Config,
    options: Options,
    pool: Pool,
    *,
    secrets: Sequence[str] = (),
    progress: Callable[[str], None] = lambda message: None,
    allowance: Allowance | None = None,
) -> AsyncIterator[OpenChange]:
    """The one way from a change to a model. `secrets` are further values to mask; `allowance` replaces the limits."""
    allowance = allowance or Allowance(options.max_cost, config.max_tokens, options.timeout_minutes)
    # Analyze first: the secrets that it finds are masked in all that the later stages read.
    analysis = analyze(subject, config, options)
    mask = Masker([*analysis.secrets, *secrets, *pool.secrets])
    hidden = hidden_paths(subject.change, config.never_send)
    subject = conceal(subject, hidden, mask)
    code = CodeReader(Locator(subject), Surroundings(subject, config))
    async with open_session(pool, config, allowance, mask, progress) as session:
        yield OpenChange(session, code, config, analysis, mask, hidden, progress)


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
    allowance: Allowance | None = None,
) -> Result:
    """Carries on from `previous`. `outside` is what other bots said; `secrets` are further values to mask.

    `now` dates the triage classes on a pull request, and `recent` is how often such classes have been corrected.
    """
    started = time.monotonic()
    opening = open_change(subject, config, options, pool, secrets=secrets, progress=progress, allowance=allowance)
    async with opening as opened:
        result = await review_opened(opened, options, pool, previous or Result(), outside, started)
    return result if result.dry_run else triaged(result, config.triage, now=now(), recent=recent)


async def review_opened(
    opened: OpenChange, options: Options, pool: Pool, previous: Result, outside: Sequence[Claim], started: float
) -> Result:
    """The stages of a review, on a change that is open."""
    config, analysis, session = opened.config, opened.analysis, opened.session
    change, head, policy = opened.subject.change, opened.code.head, policy_of(config)

    # Plan what is left to read, and brief the panel on what is already known.
    plan = make_plan(opened.subject, config, options, pool, previous, head.regions)
    session.tier = plan.tier
    opened.progress(plan.outline)
    rules = opened.code.surroundings.rulebook.ids
    tracker = Tracker(previous, head, policy, analysis.ran, outside, rules, ask_again=options.rediscover)
    reports = [conceal_claim(claim, opened.mask) for claim in (*analysis.claims, *outside)]
    reported = ground_reports(reports, tracker.findings, head.locator)
    known = [*(claim for claim in reported if claim.source != "bot"), *tracker.standing]
    briefing = Briefing(opened.subject, config, opened.code.surroundings, known, plan, previous.change_summary)
    result = planned(change, plan, summarise(plan, briefing.calls(), config, options), config, briefing.design.status)
    if options.dry_run:
        return dry_run(result, change, plan)

    # Discover what is new while verifying what is open; then ground, merge, edit and challenge.
    discovery = Discovery(opened, briefing, plan)
    (verified, verification_failed), _ = await asyncio.gather(
        opened.unless_git_fails(verify(tracker, opened), (list(tracker.findings), True)),
        discovery.run(tight_budget=result.plan.over_budget),
    )
    claims = await ground_all(discovery.claims, opened, policy)
    said = [*reported, *claims]
    with opened.degrading_if_git_fails():
        said = list(map(head.anchored, said))
    findings, earlier = tracker.absorb(verified, said), {each.id for each in verified}
    if plan.strategy == "debate" and claims:
        findings = await opened.unless_git_fails(debate(findings, earlier, result.plan.providers, opened), findings)
    findings = await edit_and_challenge(findings, earlier, discovery, policy)
    findings = await rehear(findings, previous, options.dispute, opened)
    with opened.degrading_if_git_fails():
        findings = tracker.recorded(findings)

    outcome = RunOutcome(
        findings=tracker.compared(findings),
        turnout=discovery.turnout,
        usage=session.usage.but(seconds=round(time.monotonic() - started, 2)),
        limits_reached=session.limits_reached,
        notes=[*session.notes, *opened.notes],
        failures=opened.failures,
        unweighed=tracker.unweighed(findings),
        verification_failed=verification_failed,
    )
    result = result.but(change_summary=discovery.summary)
    return decide(written_up(result, change, plan, outcome, analysis.measurements, config, previous))
