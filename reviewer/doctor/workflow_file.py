"""As much of a GitHub workflow as the doctor judges."""

from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, Field, ValidationError, field_validator

from reviewer.domain.errors import UsageError
from reviewer.domain.values import Value

MAX_CHARACTERS = 200_000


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
    runs_on: Any = Field(default="", alias="runs-on")
    timeout_minutes: str = Field(default="", alias="timeout-minutes")
    permissions: Permissions = None
    concurrency: Group | None = None
    env: Settings = {}
    steps: tuple[Step, ...] = ()


class Workflow(Value):
    on: Annotated[dict[str, Annotated[Trigger, BeforeValidator(_mapping)]], BeforeValidator(_events)]
    permissions: Permissions = None
    concurrency: Group | None = None
    env: Settings = {}
    jobs: dict[str, WorkflowJob]


def parse_workflow(text: str | None) -> Workflow:
    if text is None or len(text) > MAX_CHARACTERS:
        raise UsageError(f"it cannot be read; save it as UTF-8 text of at most {MAX_CHARACTERS:,} characters")
    try:
        # This loader leaves every scalar a string; the usual one reads the key `on` as true.
        return Workflow.model_validate(yaml.load(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UsageError(f"it is not valid YAML; mend {f'line {mark.line + 1}' if mark else 'its syntax'}") from error
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "jobs"
        raise UsageError(f"`{place}` is missing or has the wrong shape; compare it with GitHub's syntax") from error
