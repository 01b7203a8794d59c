"""What the panel and the wire protocols say to each other."""

import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from typing import Any, Literal

from reviewer.domain.options import Effort

Kind = Literal["anthropic", "openai", "gemini", "compatible"]


@dataclass(frozen=True)
class Provider:
    """One model at one endpoint."""

    kind: Kind
    model: str
    base_url: str
    key: str = field(default="", repr=False)

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.model}"

    @property
    def undated_model(self) -> str:
        """The model that this is a dated snapshot of, or else the model itself."""
        return re.sub(r"-20\d\d-?\d\d-?\d\d$", "", self.model)


@dataclass(frozen=True)
class Pool:
    providers: tuple[Provider, ...] = ()
    """Those that can be called, in order of preference, with distinct names."""
    exact: bool = False
    """They were named as the panel, so all of them run and none stands by."""
    analyzers_only: bool = False
    configured: tuple[str, ...] = ()
    requested: tuple[str, ...] = ()
    unavailable: Mapping[str, str] = field(default_factory=dict)
    """Wanted but not callable, such as for a missing key: name to the cause and its cure."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class Prompt:
    system: str
    shared: str
    """Opens the first user turn, and is byte-identical across roles so that vendors can cache it."""
    turns: tuple[Turn, ...]
    """The first is the rest of that user turn; they alternate and end with the user."""
    schema_name: str
    schema: Mapping[str, Any]
    max_output_tokens: int = 32_000
    """Thinking included."""
    cache: bool = False
    """Mark `shared` for the vendor's cache; a write costs extra, so only where another call will read it."""
    effort: Effort | None = None


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    """Cache reads and writes included."""
    output: int = 0
    """Reasoning included."""
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Reply:
    """A non-empty answer that the model finished of its own accord."""

    text: str
    tokens: Tokens


FailureKind = Literal[
    "refused", "empty", "malformed", "unenforced", "truncated", "endless", "overflow", "unavailable", "rejected"
]
"""`unenforced`: the vendor could not hold the model to the schema. `endless`: cut too often to be asked for less.
`unavailable` outlasted the retries. `rejected` (key, model name, billing) will fail every other call too."""


class ProviderError(Exception):
    """No usable answer. The message is one line, holds no key, and does not vary between runs."""

    def __init__(self, kind: FailureKind, message: str, tokens: Tokens | None = None) -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
        self.tokens = tokens or Tokens()
