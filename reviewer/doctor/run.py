"""Every check, in the order in which it is reported."""

import asyncio
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from reviewer.change.local import local_source
from reviewer.config.file import load_config
from reviewer.config.model import CONFIG_PATH, Config
from reviewer.doctor.check import Diagnosis
from reviewer.doctor.pool import check_pool
from reviewer.doctor.probe import probe
from reviewer.doctor.workflows import check_workflows
from reviewer.domain.errors import UsageError
from reviewer.llm.pool import resolve_pool


def examine(cwd: Path, models: str, providers: str, *, offline: bool, now: datetime) -> Iterator[Diagnosis]:
    config = Config()
    # Through git, so that the files are read exactly as a review will read them once they are merged.
    with local_source(cwd, ["."]) as source:
        try:
            config = load_config(source.head)
        except UsageError as error:
            yield Diagnosis("fail", "configuration", str(error))
        else:
            found = "is valid" if source.head.has(CONFIG_PATH) else "is absent, so the defaults apply"
            yield Diagnosis("ok", "configuration", f"{CONFIG_PATH} {found}")
        yield from check_workflows(source.head, config, now)

    try:
        pool = resolve_pool(models, providers, os.environ)
    except UsageError as error:
        yield Diagnosis("fail", "models", str(error))
        return
    yield from check_pool(pool, config, now.date())
    if not offline:
        yield from asyncio.run(probe(pool.providers))
