"""Every check, in the order in which it is reported."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from reviewer.change.local import local_source, repository
from reviewer.config.file import load_config
from reviewer.config.model import CONFIG_PATH, Config
from reviewer.doctor import Diagnosis
from reviewer.doctor.models import check_pool, model_problems, probe
from reviewer.doctor.rules import check_rules
from reviewer.doctor.workflow_checks import input_problems, job_problems, trigger_problems
from reviewer.doctor.workflow_file import ACTION_NAME, ActionStep, Workflow, action_steps, parse_workflow
from reviewer.domain.change import Tree
from reviewer.domain.errors import UsageError
from reviewer.domain.paths import is_workflow
from reviewer.llm.pool import resolve_pool


def run_checks(cwd: Path, models: str | None, providers: str, *, offline: bool, now: datetime) -> Iterator[Diagnosis]:
    """With `models` None the files alone are checked, and not the keys in this shell."""
    config = Config()
    # Through git, so that the files are read exactly as a review will read them once they are merged.
    with local_source(repository(cwd).git.cwd, ["."]) as source:
        try:
            config = load_config(source.head)
        except UsageError as error:
            yield Diagnosis("fail", "configuration", str(error))
        else:
            found = "is valid" if source.head.has(CONFIG_PATH) else "is absent, so the defaults apply"
            yield Diagnosis("ok", "configuration", f"{CONFIG_PATH} {found}")
        yield from _check_workflows(source.head, config, now)
        yield from check_rules(source.head, config)

    if models is None:
        return
    try:
        pool = resolve_pool(models, providers, os.environ)
    except UsageError as error:
        yield Diagnosis("fail", "models", str(error))
        return
    yield from check_pool(pool, config, now.date())
    if not offline:
        yield from asyncio.run(probe(pool.providers))


def _check_workflows(tree: Tree, config: Config, now: datetime) -> Iterator[Diagnosis]:
    workflows: dict[str, Workflow] = {}
    for path in filter(is_workflow, tree.paths()):
        text = tree.read(path)
        try:
            workflows[path] = parse_workflow(text)
        except UsageError as error:
            yield Diagnosis("fail" if ACTION_NAME.search(text or "") else "warn", path, str(error))

    by_status: defaultdict[str, list[ActionStep]] = defaultdict(list)
    for use in action_steps(workflows, tree):
        by_status[use.status_name].append(use)
        problems = [*job_problems(use), *input_problems(use, now), *model_problems(use, config, now.date())]
        yield from problems or [Diagnosis("ok", use.place, "permissions, concurrency, inputs and models")]
    queued = any("merge_group" in workflow.on for workflow in workflows.values())
    for name, uses in by_status.items():
        yield from [*trigger_problems(name, uses, queued=queued)] or [Diagnosis("ok", f"status {name}", "triggers")]
    if not by_status:
        yield Diagnosis("warn", ".github/workflows", "no step uses Quorum Review; `reviewer init` writes one")
