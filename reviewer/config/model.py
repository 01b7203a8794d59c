"""The repository's configuration, `.github/reviewer.yml`. It never holds an endpoint or the name of a key."""

import re
from difflib import get_close_matches
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from reviewer.config import spellings
from reviewer.domain.findings import Severity
from reviewer.domain.options import Effort, Tier, TrustRowName
from reviewer.domain.values import Value

CONFIG_PATH = ".github/reviewer.yml"
BUILT_IN_ROLES = (
    "bug-hunter",
    "security-scanner",
    "test-gap",
    "dependency-reviewer",
    "frontend-reviewer",
    "ci-cd-reviewer",
    "refactor-reviewer",
)


_ANY_CASE = BeforeValidator(spellings.lowered)
Texts = Annotated[tuple[str, ...], BeforeValidator(spellings.listed, json_schema_input_type=list[str] | str)]
Globs = Annotated[Texts, AfterValidator(spellings.globs)]


class Section(Value):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _blank_is_default(cls, settings: object) -> object:
        if not isinstance(settings, dict):
            return settings
        not_nullable = {name for name, field in cls.model_fields.items() if field.default is not None}
        return {key: value for key, value in settings.items() if value is not None or key not in not_nullable}


class Instruction(Section):
    text: str
    paths: Globs = Field(default=(), description="Globs that it applies to; none means every file.")


class Role(Section):
    prompt: str = Field(
        default="", description="What a role of the team's own looks for. For a built-in role, text added to its brief."
    )
    paths: Globs = Field(default=(), description="It joins the panel when one of these changes; none means always.")


class Price(Section):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)


class Design(Section):
    baseline: Annotated[str, AfterValidator(spellings.repository_path)] | None = Field(
        default=None, description="The design baseline; `DESIGN.md` where there is one."
    )
    references: Globs = Field(default=(), description="Globs of imported outside references, which are supplemental.")
    promoted: Globs = Field(default=(), description="Globs of references that count as part of the baseline.")


class Trust5(Section):
    required: Annotated[tuple[Annotated[TrustRowName, _ANY_CASE], ...], BeforeValidator(spellings.listed)] = Field(
        default=(), description="Rows that must not fail or go unmeasured."
    )
    coverage_target: float = Field(default=85, ge=0, le=100)


class TriageSettings(Section):
    mode: Annotated[Literal["collect", "enforce"], _ANY_CASE] = "collect"
    fix: Texts | None = Field(default=None, description="Replaces the patterns that make a medium finding FIX.")
    skip: Texts | None = Field(default=None, description="Replaces the patterns that make a medium finding SKIP.")


class Repair(Section):
    test_command: str | None = None
    build_command: str | None = None
    junit: str | None = Field(default=None, description="Glob of the JUnit XML that the test command writes.")
    automatic: bool = Field(default=False, description="Repair high findings automatically.")


Risks = Annotated[
    dict[Tier, Globs],
    BeforeValidator(spellings.risk, json_schema_input_type=dict[str, Globs] | list[dict[str, Globs]]),
]
Roles = Annotated[
    dict[str, Role],
    BeforeValidator(spellings.roles, json_schema_input_type=dict[str, Role | str | None] | list[str]),
]
Instructions = Annotated[
    tuple[Instruction, ...],
    BeforeValidator(spellings.instructions, json_schema_input_type=list[Instruction | str] | dict[str, str] | str),
]


class Config(Section):
    version: Literal[1] = 1
    ignore: Globs = Field(default=(), description="Globs of files that are listed but not reviewed.")
    never_send: Globs = Field(
        default=(), description="Globs of files that no prompt may hold, as change or as context."
    )
    risk: Risks = Field(default={}, description="Globs whose tier is set here instead of by the built-in rules.")
    roles: Roles = {}
    instructions: Instructions = ()
    rules: Globs = Field(default=(), description="Globs of further files that hold the team's rules.")
    editor: bool = Field(default=True, description="Whether a model checks, groups and places the panel's findings.")
    effort: Annotated[Effort, _ANY_CASE] | None = Field(
        default=None, description="How hard models think. By default it follows the risk tier."
    )
    block_on: Annotated[Severity, _ANY_CASE] = "high"
    complexity_blocks: bool = False
    language: str = Field(default="English", min_length=1, max_length=60)
    max_inline_comments: int = Field(default=10, ge=0, description="The cap on inline comments that do not block.")
    chunk_tokens: int = Field(default=40_000, ge=200)
    context_tokens: int = Field(default=12_000, ge=0)
    max_tokens: int = Field(
        default=4_000_000, gt=0, description="The cap on tokens spent with models whose price is unknown."
    )
    prices: dict[str, Price] = Field(default={}, description="By model, or by `KIND:MODEL`.")
    bots: Texts = Field(default=(), description="Logins of other review bots whose comments join the review.")
    design: Design = Design()
    trust5: Trust5 = Trust5()
    triage: TriageSettings = TriageSettings()
    repair: Repair = Repair()

    @field_validator("roles")
    @classmethod
    def _roles_are_usable(cls, roles: dict[str, Role]) -> dict[str, Role]:
        for name, role in roles.items():
            if not re.fullmatch(r"\w[\w-]{0,39}", name):
                raise spellings.SettingError(name, f"{name!r} is no role name; use up to 40 letters, digits and `-`")
            if name not in BUILT_IN_ROLES and not role.prompt:
                (nearest,) = get_close_matches(name, BUILT_IN_ROLES, n=1, cutoff=0)
                raise spellings.SettingError(name, f"{name} is not built in; give it a `prompt`, or write {nearest}")
        return roles
