"""Fetches a pull request and hands it to the pipeline."""

import asyncio
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from reviewer import pipeline
from reviewer.action.commands.triaging import recent_rate
from reviewer.action.inputs import Inputs
from reviewer.action.other_bots import Heard, hear
from reviewer.action.runner import Runner
from reviewer.action.state.model import PullState
from reviewer.action.state.page import PullPage
from reviewer.action.stops import deadline
from reviewer.change.fetch import fetched_source
from reviewer.config.file import load_config
from reviewer.domain.options import Options
from reviewer.domain.result import Result, Usage
from reviewer.github.clock import Clock
from reviewer.llm.pool import resolve_pool
from reviewer.triage.safeguards import Terms

LEAST_TO_FETCH = 10
GRACE = 60
"""Seconds past the pipeline's own deadline, at which it stops cleanly, before it is stopped from outside."""


class PullReview(NamedTuple):
    result: Result
    terms: Terms
    notices: tuple[str, ...]


def review(
    page: PullPage, runner: Runner, inputs: Inputs, options: Options, start: PullState, clock: Clock
) -> PullReview:
    pull, seconds = page.pull, options.timeout_minutes * 60
    pool = resolve_pool(inputs.models, inputs.providers, {**runner.environ, **inputs.keys})
    with ExitStack() as stack:
        with deadline(max(seconds, LEAST_TO_FETCH)):
            comparison = page.client.compare(pull)
            fetching = fetched_source(
                f"{runner.repository_url}.git",
                inputs.token,
                base_sha=pull.base.sha,
                head_sha=pull.head.sha,
                merge_base_sha=comparison.merge_base_commit.sha,
                title=pull.title,
                description=pull.body,
                commits=comparison.messages or None,
            )
            source = stack.enter_context(fetching)
            config = load_config(source.base)
            subject = source.subject(config)

        def sit(options: Options, previous: Result | None, heard: Heard) -> Result:
            reviewing = pipeline.review(
                subject,
                config,
                options,
                pool,
                previous=previous,
                outside=heard.claims,
                secrets=inputs.secrets,
                progress=runner.log,
                now=clock.now,
                recent=recent,
            )
            return asyncio.run(reviewing)

        with deadline(seconds + GRACE):
            recent, notices = recent_rate(page, config.triage, start.triage.recent)
            heard = hear(page, config.bots, start.result)
            result = sit(options, start.result, heard)
            # Bots review at about the same time as the panel, and what they have said must not be posted again.
            if not options.dry_run and set((later := hear(page, config.bots, result)).claims) - set(heard.claims):
                again, heard = sit(_what_is_left(options, result.usage), result, later), later
                result = again.but(plan=result.plan, usage=result.usage + again.usage)
    return PullReview(result, Terms(rules=config.triage, recent=recent, bots=config.bots), (*heard.notices, *notices))


def _what_is_left(options: Options, spent: Usage) -> Options:
    cost = 0 if spent.cost_usd == "unknown" else spent.cost_usd
    seconds = max(options.timeout_minutes * 60 - spent.seconds, GRACE / 2)
    return replace(options, rediscover=False, max_cost=max(options.max_cost - cost, 0), timeout_minutes=seconds / 60)
