"""Reads as much of a repository's workflows as the doctor judges, and finds the steps that run this Action."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, Field, ValidationError, field_validator

from reviewer.doctor import Diagnosis
from reviewer.domain.change import Tree
from reviewer.domain.errors import UsageError
from reviewer.domain.options import DEFAULT_STATUS_NAME
from reviewer.domain.values import Value, error_location

MAX_CHARACTERS = 200_000
ACTION_NAME = re.compile(r"quorum[-_ ]?review", re.IGNORECASE)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _mapping(value: Any) -> Any:
    """A blank key, an expression and the list of schedules have nothing to judge."""
    return value if isinstance(value, dict) else {}


def _events(value: Any) -> Any:
    return value if isinstance(value, dict) else {str(event): {} for event in _listed(value)}


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Settings = Annotated[dict[str, str], BeforeValidator(_mapping)]
Permissions = dict[str, str] | str | None


class Trigger(Value):
    types: Names | None = None
    paths: Names = ()
    paths_ignore: Names = Field(default=(), alias="paths-ignore")
    branches: Names = ()
    branches_ignore: Names = Field(default=(), alias="branches-ignore")


class Concurrency(Value):
    group: str = ""
    cancel: str = Field(default="false", alias="cancel-in-progress")


Group = Annotated[Concurrency, BeforeValidator(lambda value: {"group": value} if isinstance(value, str) else value)]


class Step(Value):
    uses: str = ""
    run: str = ""
    inputs: Settings = Field(default={}, alias="with")
    env: Settings = {}

    @field_validator("inputs")
    @classmethod
    def _as_the_runner_reads_them(cls, inputs: dict[str, str]) -> dict[str, str]:
        return {name.lower(): value.strip() for name, value in inputs.items()}

    def input(self, name: str) -> str:
        return self.inputs.get(name, "")


class WorkflowJob(Value):
    name: str = ""
    condition: str = Field(default="", alias="if")
    runs_on: Any = Field(default="", alias="runs-on")
    timeout_minutes: str = Field(default="", alias="timeout-minutes")
    permissions: Permissions = None
    concurrency: Group | None = None
    env: Settings = {}
    outputs: Settings = {}
    steps: tuple[Step, ...] = ()


class Workflow(Value):
    on: Annotated[dict[str, Annotated[Trigger, BeforeValidator(_mapping)]], BeforeValidator(_events)]
    permissions: Permissions = None
    concurrency: Group | None = None
    env: Settings = {}
    jobs: dict[str, WorkflowJob]


@dataclass(frozen=True)
class ActionStep:
    """A step that runs this Action."""

    path: str
    workflow: Workflow
    job_id: str
    job: WorkflowJob
    step: Step

    @property
    def place(self) -> str:
        return f"{self.path}, job {self.job_id}"

    @property
    def status_name(self) -> str:
        return self.step.input("status_name") or DEFAULT_STATUS_NAME

    @property
    def events(self) -> frozenset[str]:
        return frozenset(self.workflow.on)

    @property
    def permissions(self) -> Permissions:
        """A job's block replaces the workflow's; it does not add to it."""
        return self.workflow.permissions if self.job.permissions is None else self.job.permissions

    @property
    def earlier_steps(self) -> tuple[Step, ...]:
        return self.job.steps[: self.job.steps.index(self.step)]

    def fail(self, text: str) -> Diagnosis:
        return Diagnosis("fail", self.place, text)

    def warn(self, text: str) -> Diagnosis:
        return Diagnosis("warn", self.place, text)


def parse_workflow(text: str | None) -> Workflow:
    if text is None or len(text) > MAX_CHARACTERS:
        raise UsageError(f"it cannot be read; save it as UTF-8 text of at most {MAX_CHARACTERS:,} characters")
    try:
        # This loader leaves every scalar a string; the usual one reads the key `on` as true.
        return Workflow.model_validate(yaml.load(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UsageError(f"it is not valid YAML; check {f'line {mark.line + 1}' if mark else 'its syntax'}") from error
    except ValidationError as error:
        place = error_location(error) or "jobs"
        raise UsageError(f"`{place}` is missing or has the wrong shape; compare it with GitHub's syntax") from error


def action_steps(workflows: Mapping[str, Workflow], tree: Tree) -> Iterator[ActionStep]:
    for path, workflow in workflows.items():
        for job_id, job in workflow.jobs.items():
            # The repair workflow runs the Action only to read `/reviewer fix`, and needs nothing that a review does.
            if "outputs.fix_findings" in " ".join(job.outputs.values()) and "pull_request" not in workflow.on:
                continue
            yield from (ActionStep(path, workflow, job_id, job, step) for step in job.steps if _is_ours(step, tree))


def _is_ours(step: Step, tree: Tree) -> bool:
    """By the repository's or image's name, or for a local action by the name in its action.yml."""
    if not step.uses.startswith("./"):
        return bool(ACTION_NAME.search(step.uses.partition("@")[0]))
    definition = tree.read(f"{step.uses.removeprefix('./')}/action.yml".replace("//", "/").lstrip("/")) or ""
    return any(line.startswith("name:") and ACTION_NAME.search(line) for line in definition.split("\n"))
