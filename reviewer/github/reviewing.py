"""Fetches a pull request and hands it to the pipeline."""

import asyncio
from contextlib import ExitStack

from reviewer import pipeline
from reviewer.change.fetch import fetched_source
from reviewer.config_file import load_config
from reviewer.github.inputs import Inputs
from reviewer.github.page import Page
from reviewer.github.runner import Runner
from reviewer.github.stops import deadline
from reviewer.options import Options
from reviewer.providers.pool import resolve_pool
from reviewer.result import Result

LEAST_TO_FETCH = 10
GRACE = 60
"""Seconds past the pipeline's own deadline, at which it stops cleanly, before it is stopped from outside."""


def review(page: Page, runner: Runner, inputs: Inputs, options: Options, previous: Result | None) -> Result:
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
                commits=comparison.messages,
            )
            source = stack.enter_context(fetching)
            config = load_config(source.base)
            subject = source.subject(config)
        with deadline(seconds + GRACE):
            return asyncio.run(
                pipeline.review(
                    subject, config, options, pool, previous=previous, secrets=inputs.secrets, progress=runner.log
                )
            )
