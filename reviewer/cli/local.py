"""A review of a repository on this machine."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from reviewer import pipeline
from reviewer.change.local import local_source, repository
from reviewer.config.file import load_config
from reviewer.domain.change import Subject
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.llm.model import Pool


def review_locally(
    directory: Path,
    targets: Sequence[str],
    options: Options,
    pool: Pool,
    *,
    staged: bool = False,
    previous: Result | None = None,
    own_files: Collection[Path] = (),
    progress: Callable[[str], None] = lambda message: None,
) -> Result:
    """`own_files` are those that this run reads or writes, which are no part of the change."""
    with local_source(directory, targets, staged=staged) as source:
        config = load_config(source.base)
        subject = _without(source.subject(config), own_files, directory)
        review = pipeline.review(subject, config, options, pool, previous=previous, progress=progress)
        return asyncio.run(review)


def _without(subject: Subject, files: Collection[Path], directory: Path) -> Subject:
    own = {file.resolve() for file in files}
    root = repository(directory)[0].cwd.resolve()
    kept = tuple(file for file in subject.change.files if file.status != "added" or root / file.path not in own)
    return replace(subject, change=replace(subject.change, files=kept))
