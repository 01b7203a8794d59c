"""A review of a repository on this machine."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

from reviewer import pipeline
from reviewer.change.local import local_source
from reviewer.config_file import load_config
from reviewer.options import Options
from reviewer.providers.model import Pool
from reviewer.result import Result


def review_locally(
    directory: Path,
    targets: Sequence[str],
    options: Options,
    pool: Pool,
    *,
    staged: bool = False,
    previous: Result | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> Result:
    with local_source(directory, targets, staged=staged) as source:
        config = load_config(source.base)
        review = pipeline.review(source.subject(config), config, options, pool, previous=previous, progress=progress)
        return asyncio.run(review)
