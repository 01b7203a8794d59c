"""Every check, in the order in which it is reported."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from reviewer.change.local import local_source, repository
from reviewer.config.model import Config
from reviewer.config.policy import Settings
from reviewer.domain.errors import UsageError
from reviewer.domain.paths import is_workflow
from reviewer.llm.pool import resolve_pool
from reviewer.onboarding.diagnosis import Diagnosis
from reviewer.onboarding.model_checks import check_pool, model_problems, probe
from reviewer.onboarding.rule_checks import check_rules
from reviewer.onboarding.setting_checks import check_settings
from reviewer.onboarding.workflow_checks import input_problems, job_problems, trigger_problems
from reviewer.onboarding.workflows import ActionStep, Workflows, read_workflows


def run_checks(
    cwd: Path, models: str, providers: str, *, offline: bool, now: datetime, policy: Config | None = None
) -> Iterator[Diagnosis]:
    """With no `policy`, the one that a workflow gives the Action applies."""
    # Through git, so that the files are read exactly as a review will read them once they are merged.
    with local_source(repository(cwd).git.cwd, ["."]) as source:
        tree = source.head
        workflows = read_workflows({path: tree.read(path) for path in tree.paths() if is_workflow(path)}, tree)
        settings, checks = check_settings(tree, policy, workflows.uses)
        yield from (*workflows.broken, *checks)
        yield from _check_steps(workflows, settings, now)
        yield from check_rules(tree, settings.config)

    try:
        pool = resolve_pool(models, providers, os.environ)
    except UsageError as error:
        yield Diagnosis("fail", "models", str(error))
        return
    if workflows.uses and not (models.strip() or providers.strip()):
        # The workflow's keys are kept in GitHub, so a shell that lacks them is in order.
        pool = replace(pool, unavailable={})
        if not pool.providers:
            yield Diagnosis("ok", "models", "this shell has no key, so none was tried; the workflow's are in GitHub")
            return
    yield from check_pool(pool, settings.config, now.date())
    if not offline:
        yield from asyncio.run(probe(pool.providers))


def _check_steps(workflows: Workflows, settings: Settings, now: datetime) -> Iterator[Diagnosis]:
    by_status: defaultdict[str, list[ActionStep]] = defaultdict(list)
    for use in workflows.uses:
        by_status[use.status_name].append(use)
        if use.elsewhere:
            unread = f"it is taken to review through {use.elsewhere}; run the doctor in that repository too"
            yield from [Diagnosis("ok", use.place, unread), *job_problems(use)]
            continue
        problems = [*job_problems(use), *input_problems(use, now), *model_problems(use, settings.config, now.date())]
        yield from problems or [Diagnosis("ok", use.place, "permissions, concurrency, inputs and models")]
    labelled = any(rule.labels for rule in settings.rules)
    for name, sharing in by_status.items():
        problems = [*trigger_problems(name, sharing, queued=workflows.has_merge_queue, labelled=labelled)]
        yield from problems or [Diagnosis("ok", f"status {name}", "triggers")]
    if not workflows.uses:
        yield Diagnosis("warn", ".github/workflows", "no step uses Quorum Review; `reviewer init` writes one")
