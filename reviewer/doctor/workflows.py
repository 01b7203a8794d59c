"""Finds the steps that run this Action, and checks each with the workflow around it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from reviewer.config.model import Config
from reviewer.doctor.check import Diagnosis
from reviewer.doctor.jobs import ActionStep, job_problems
from reviewer.doctor.steps import step_problems
from reviewer.doctor.triggers import trigger_problems
from reviewer.doctor.workflow_file import Step, Workflow, parse_workflow
from reviewer.domain.change import Tree
from reviewer.domain.errors import UsageError
from reviewer.domain.paths import is_workflow

_NAME = re.compile(r"quorum[-_ ]?review", re.IGNORECASE)


def check_workflows(tree: Tree, config: Config, now: datetime) -> Iterator[Diagnosis]:
    workflows: dict[str, Workflow] = {}
    for path in filter(is_workflow, tree.paths()):
        text = tree.read(path)
        try:
            workflows[path] = parse_workflow(text)
        except UsageError as error:
            yield Diagnosis("fail" if _NAME.search(text or "") else "warn", path, str(error))

    by_status: defaultdict[str, list[ActionStep]] = defaultdict(list)
    for use in _uses(workflows, tree):
        by_status[use.status_name].append(use)
        problems = [*job_problems(use), *step_problems(use, config, now)]
        yield from problems or [Diagnosis("ok", use.place, "permissions, concurrency and inputs")]
    queued = any("merge_group" in workflow.on for workflow in workflows.values())
    for name, uses in by_status.items():
        yield from [*trigger_problems(name, uses, queued=queued)] or [Diagnosis("ok", f"status {name}", "triggers")]
    if not by_status:
        yield Diagnosis("warn", ".github/workflows", "no step uses Quorum Review; add the workflow from its README")


def _uses(workflows: dict[str, Workflow], tree: Tree) -> Iterator[ActionStep]:
    for path, workflow in workflows.items():
        for job_id, job in workflow.jobs.items():
            yield from (ActionStep(path, workflow, job_id, job, step) for step in job.steps if _is_ours(step, tree))


def _is_ours(step: Step, tree: Tree) -> bool:
    """By the repository's or image's name, or for a local action by the name in its action.yml."""
    if not step.uses.startswith("./"):
        return bool(_NAME.search(step.uses.partition("@")[0]))
    definition = tree.read(f"{step.uses.removeprefix('./')}/action.yml".replace("//", "/").lstrip("/")) or ""
    return any(line.startswith("name:") and _NAME.search(line) for line in definition.split("\n"))
