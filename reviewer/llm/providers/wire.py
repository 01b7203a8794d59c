"""What the four wire protocols have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Protocol
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field

from reviewer.llm.model import FailureKind, Prompt, Provider, ProviderError, Reply, Tokens, Turn

Count = Annotated[int, Field(ge=0, lt=2**40), BeforeValidator(lambda count: count or 0)]
"""A number of tokens, which servers send as null when there were none."""

Ending = Literal["finished", "truncated", "refused"]

_UNFINISHED: dict[FailureKind, str] = {
    "truncated": "the answer was cut off",
    "refused": "the model refused to answer",
}


@dataclass(frozen=True)
class Request:
    url: str
    headers: Mapping[str, str] = field(repr=False)
    body: Mapping[str, Any]


class Adapter(Protocol):
    """One wire protocol. Each is a module of two pure functions."""

    def request(self, provider: Provider, prompt: Prompt) -> Request: ...

    def read(self, body: bytes, prompt: Prompt) -> Reply:
        """Raises ProviderError unless the model finished an answer, and ValidationError for a foreign body."""


def endpoint(provider: Provider, path: str) -> str:
    """`path` under the provider's base URL, before any query that it has."""
    base = urlsplit(provider.base_url)
    return base._replace(path=f"{base.path.rstrip('/')}/{path}").geturl()


def opening(prompt: Prompt) -> list[str]:
    """The blocks of the first user turn. Vendors reject a blank one."""
    return [text for text in (prompt.shared, prompt.turns[0].text) if text.strip()]


def later_turns(prompt: Prompt) -> list[Turn]:
    """The rest of the conversation, in which a model's blank answer must still take its turn."""
    return [turn if turn.text.strip() else Turn(turn.role, "(nothing)") for turn in prompt.turns[1:]]


def reply(text: str, stop: str | None, endings: Mapping[str, Ending], tokens: Tokens) -> Reply:
    """The stop reason is judged before the text, because a cut answer can still be valid JSON."""
    ending = endings.get(stop or "")
    if ending is None:
        named = stop if stop and len(stop) <= 40 and stop.isascii() and stop.isidentifier() else "none given"
        raise ProviderError("malformed", f"the model stopped without finishing (stop reason: {named})", tokens)
    if ending != "finished":
        raise ProviderError(ending, f"{_UNFINISHED[ending]} ({stop})", tokens)
    if not text.strip():
        raise ProviderError("empty", "the answer was empty", tokens)
    return Reply(text, tokens)
