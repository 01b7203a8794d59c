"""One review.

change → analyze → plan → track → discover → ground → merge → edit ─────┬→ decide
                                ↘ verify                    ↘ challenge ┘
"""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime

from reviewer.analyzers.run import analyze
from reviewer.config.model import Config
from reviewer.consensus.locator import Locator
from reviewer.context.surroundings import Surroundings
from reviewer.domain.change import Subject
from reviewer.domain.findings import Claim
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.llm.budget import Allowance
from reviewer.llm.model import Pool
from reviewer.llm.session import open_session
from reviewer.panel.code_reader import CodeReader
from reviewer.panel.open_change import OpenChange
from reviewer.panel.stages import Stages
from reviewer.privacy.conceal import conceal, hidden_paths
from reviewer.privacy.masking import Masker
from reviewer.triage.classify import triaged
from reviewer.triage.safeguards import Rate
from reviewer.verdict.gate import decide
from reviewer.verdict.receipt import dry_run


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
        result = await run_stages(Stages(opened, options, previous or Result(), outside, started), pool)
    return result if result.dry_run else triaged(result, config.triage, now=now(), recent=recent)


async def run_stages(stages: Stages, pool: Pool) -> Result:
    """The diagram from `plan` on, for a change that is open and analyzed."""
    plan = stages.plan(pool)
    tracker = stages.track(plan)
    reported = stages.reported(tracker)
    discovery, result = stages.brief(plan, tracker, reported)
    if stages.options.dry_run:
        return dry_run(result, stages.opened.subject.change, plan)
    verified = await stages.discover_and_verify(discovery, tracker, result)
    claims = await stages.ground(discovery, reported)
    findings = tracker.absorb(verified.findings, claims)
    findings = await stages.edit_and_challenge(findings, discovery, tracker, result)
    return decide(stages.write_up(findings, discovery, tracker, verified, result))
