"""What the four wire protocols have in common."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AliasPath, BeforeValidator, Field

from reviewer.llm.failures import Transient
from reviewer.llm.model import FailureKind, Prompt, Provider, ProviderError, Reply, Tokens, Turn

Count = Annotated[int, Field(ge=0, lt=2**40), BeforeValidator(lambda count: count or 0)]
"""A number of tokens, which servers send as null when there were none."""

Event = dict[str, Any]
Block = dict[str, Any]
Ending = Literal["finished", "truncated", "refused", "unenforced", "interrupted"]

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,39}")
_UNFINISHED: dict[FailureKind, str] = {
    "truncated": "the answer was cut off",
    "refused": "the model refused to answer",
    "unenforced": "the vendor could not keep the answer to the schema",
}


@dataclass(frozen=True)
class Request:
    url: str
    headers: Mapping[str, str] = field(repr=False)
    body: Mapping[str, Any]

    @property
    def content(self) -> bytes:
        """The very bytes that are sent, for a route that signs them."""
        return json.dumps(self.body, ensure_ascii=False).encode(errors="replace")


@dataclass(frozen=True)
class Wire:
    """How one protocol's replies are read. Its functions raise ValidationError for a foreign body."""

    read: Callable[[bytes, Prompt], Reply]
    """Raises ProviderError unless the model finished an answer."""
    tokens: Callable[[bytes], Tokens]
    assemble: Callable[[Sequence[Event]], tuple[Event, bool]]
    """The body that a stream's events amount to, and whether they hold all of it."""
    last_events: Sequence[str] = ()
    """The types of event after which a stream need not be read on."""


def at(*path: str, default: Any = None) -> Any:
    """A field that is read from deeper in the reply. It has its default where a step of the path is missing or null."""
    return Field(default=default, validation_alias=AliasPath(*path))


def key_headers(provider: Provider, *usual: str) -> dict[str, str]:
    """The provider's key, if it has one: in the protocol's `usual` headers, unless its endpoint takes another."""
    if not provider.key:
        return {}
    names = (provider.key_header,) if provider.key_header else usual
    return {name: f"Bearer {provider.key}" if name == "authorization" else provider.key for name in names}


def endpoint(provider: Provider, path: str) -> str:
    """`path` under the provider's base URL, with the queries of both."""
    base = urlsplit(provider.base_url)
    path, _, query = path.partition("?")
    query = "&".join(filter(None, (base.query, query)))
    return base._replace(path=f"{base.path.rstrip('/')}/{path}", query=query).geturl()


def showing_schema(prompt: Prompt) -> Prompt:
    """The prompt with its schema as text, for a server that does not show it.

    Every user turn ends with it, so that a later round changes nothing that was sent before.
    """
    schema = json.dumps(prompt.schema, ensure_ascii=False, separators=(",", ":"))
    ending = f"\n\nAnswer with one JSON object, and nothing else, that follows this schema:\n{schema}"
    turns = (Turn("user", turn.text + ending) if turn.role == "user" else turn for turn in prompt.turns)
    return replace(prompt, turns=tuple(turns))


def conversation(prompt: Prompt) -> list[tuple[Turn, list[str]]]:
    """Each turn with its blocks of text. Vendors reject a blank block, yet a blank answer must take its turn."""
    first, *later = prompt.turns
    opening = [text for text in (prompt.shared, first.text) if text.strip()]
    return [(first, opening), *((turn, [turn.text if turn.text.strip() else "(nothing)"]) for turn in later)]


def marked_conversation(prompt: Prompt, block_type: str, mark: Block) -> list[tuple[Turn, list[Block]]]:
    """The conversation in typed blocks, with the vendor's cache `mark` on three at most.

    They are the opening, for other calls that share it; the question before, to read what that round wrote; and this
    question, for the next round.
    """
    turns = [(turn, [{"type": block_type, "text": text} for text in texts]) for turn, texts in conversation(prompt)]
    questions = [blocks for turn, blocks in turns if turn.role == "user"]
    for block in (questions[0][0], *(blocks[-1] for blocks in questions[-2:])):
        block.update(mark)
    return turns


def reply(text: str, stop: str | None, endings: Mapping[str, Ending], tokens: Tokens, why: str | None = None) -> Reply:
    """The stop reason is judged before the text, because a cut answer can still be valid JSON.

    `why` is the vendor's category for a refusal.
    """
    ending = endings.get(stop or "")
    # These come from the server, so only plain names are repeated in a message.
    named = ": ".join(word for word in (stop, why) if word and _PLAIN_NAME.fullmatch(word))
    if ending is None:
        message = f"the model stopped without finishing (stop reason: {named or 'none given'})"
        raise ProviderError("malformed", message, tokens)
    if ending == "interrupted":
        raise Transient(f"the server broke off the answer ({named}); try again later", tokens=tokens)
    if ending != "finished":
        raise ProviderError(ending, f"{_UNFINISHED[ending]} ({named})", tokens)
    if not text.strip():
        raise ProviderError("empty", "the answer was empty", tokens)
    return Reply(text, tokens)
