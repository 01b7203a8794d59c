"""The repository's configuration, `.github/reviewer.yml`. It never holds an endpoint or the name of a key."""

from typing import Literal

from pydantic import ConfigDict, Field

from reviewer.findings import Severity
from reviewer.values import Value

CONFIG_PATH = ".github/reviewer.yml"

Tier = Literal["low", "medium", "high", "critical"]
Strategy = Literal["consensus", "debate", "pipeline", "fastest"]
TrustRowName = Literal["tested", "readable", "unified", "secured", "trackable"]


class Section(Value):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Instruction(Section):
    text: str
    paths: tuple[str, ...] = ()
    """Globs that it applies to; none means every file."""


class Role(Section):
    prompt: str = ""
    """What a role of the team's own looks for. For a built-in role, text added to its brief."""
    paths: tuple[str, ...] = ()
    """It joins the panel when one of these changes; none means always."""


class Price(Section):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)


class Design(Section):
    baseline: str | None = None
    """The design baseline; `DESIGN.md` where there is one."""
    references: tuple[str, ...] = ()
    """Globs of imported outside references, which are supplemental."""
    promoted: tuple[str, ...] = ()
    """Globs of references that count as part of the baseline."""


class Trust5(Section):
    required: tuple[TrustRowName, ...] = ()
    """Rows that must not fail or go unmeasured."""
    coverage_target: float = Field(default=85, ge=0, le=100)


class Triage(Section):
    mode: Literal["collect", "enforce"] = "collect"
    fix: tuple[str, ...] | None = None
    """Replaces the patterns that make a medium finding FIX."""
    skip: tuple[str, ...] | None = None
    """Replaces the patterns that make a medium finding SKIP."""


class Repair(Section):
    test_command: str | None = None
    build_command: str | None = None
    junit: str | None = None
    """Glob of the JUnit XML that the test command writes."""
    automatic: bool = False
    """Start a repair on any high finding, unasked."""


class Config(Section):
    version: Literal[1] = 1
    ignore: tuple[str, ...] = ()
    """Globs of files that are listed but not reviewed."""
    never_send: tuple[str, ...] = ()
    """Globs of files that no prompt may hold, as change or as context."""
    risk: dict[Tier, tuple[str, ...]] = {}
    """Globs whose tier is set here instead of by the built-in rules."""
    roles: dict[str, Role] = {}
    instructions: tuple[Instruction, ...] = ()
    block_on: Severity = "high"
    complexity_blocks: bool = False
    language: str = "English"
    max_inline_comments: int = Field(default=10, ge=0)
    """The cap on inline comments that do not block."""
    chunk_tokens: int = Field(default=40_000, ge=200)
    context_tokens: int = Field(default=12_000, ge=0)
    max_tokens: int = Field(default=4_000_000, gt=0)
    """The cap on tokens spent with models whose price is unknown."""
    prices: dict[str, Price] = {}
    """By model, or by `KIND:MODEL`."""
    bots: tuple[str, ...] = ()
    """Logins of other review bots whose comments join the review."""
    design: Design = Design()
    trust5: Trust5 = Trust5()
    triage: Triage = Triage()
    repair: Repair = Repair()
