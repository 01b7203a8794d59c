"""Anthropic's Messages API."""

from collections.abc import Sequence
from typing import Any

from reviewer.domain.values import Value
from reviewer.llm.dialect import Dialect
from reviewer.llm.model import Prompt, Provider, Reply, Tokens
from reviewer.llm.providers import wire
from reviewer.llm.transport import Attempt

API_VERSION = "2026-10-21"

_ENDINGS: dict[str, wire.Ending] = {
    "end_turn": "finished",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
    "schema_enforcement_failed": "unenforced",
}


class _Block(Value):
    type: str
    text: str = ""


class MessageUsage(Value):
    input_tokens: wire.Count = 0
    output_tokens: wire.Count = 0
    cache_read_input_tokens: wire.Count = 0
    cache_creation_input_tokens: wire.Count = 0

    @property
    def tokens(self) -> Tokens:
        read, written = self.cache_read_input_tokens, self.cache_creation_input_tokens
        return Tokens(self.input_tokens + read + written, self.output_tokens, read, written)


class _StopDetails(Value):
    category: str | None = None


class _Message(Value):
    content: list[_Block]
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None
    usage: MessageUsage | None = None


class _Event(Value):
    type: str
    message: dict[str, Any] = {}
    content_block: _Block | None = None
    delta: dict[str, Any] = {}
    usage: dict[str, Any] | None = None


async def send(attempt: Attempt) -> Reply:
    return await attempt.post(request(attempt.provider, attempt.prompt, attempt.dialect), WIRE)


def request(provider: Provider, prompt: Prompt, dialect: Dialect) -> wire.Request:
    output: dict[str, Any] = {"effort": prompt.effort} if prompt.effort else {}
    if dialect.form == "json_schema":
        output["format"] = {"type": "json_schema", "schema": prompt.schema}
    else:
        prompt = wire.showing_schema(prompt)
    blocks: list[dict[str, Any]] = [{"type": "text", "text": text} for text in wire.opening(prompt)]
    if prompt.cache:
        blocks[0]["cache_control"] = {"type": "ephemeral"}
    return wire.Request(
        wire.endpoint(provider, "messages"),
        # Gateways that speak this protocol read one header or the other.
        {"authorization": f"Bearer {provider.key}", "x-api-key": provider.key, "anthropic-version": API_VERSION},
        {
            "model": provider.model,
            "max_tokens": prompt.max_output_tokens,
            "system": prompt.system,
            "messages": [
                {"role": "user", "content": blocks},
                *({"role": turn.role, "content": turn.text} for turn in wire.later_turns(prompt)),
            ],
            **({"output_config": output} if output else {}),
            **({"stream": True} if dialect.stream else {}),
        },
    )


def _read(body: bytes, prompt: Prompt) -> Reply:
    message = _Message.model_validate_json(body)
    text = "".join(block.text for block in message.content if block.type == "text")
    category = (message.stop_details or _StopDetails()).category
    return wire.reply(text, message.stop_reason, _ENDINGS, _tokens(body), category)


def _tokens(body: bytes) -> Tokens:
    return (_Message.model_validate_json(body).usage or MessageUsage()).tokens


def _assemble(events: Sequence[wire.Event]) -> tuple[wire.Event, bool]:
    texts: list[str] = []
    ending: wire.Event = {}
    usage: wire.Event = {}
    for event in map(_Event.model_validate, events):
        if event.type == "message_start":
            usage = (_Message.model_validate({**event.message, "content": []}).usage or MessageUsage()).model_dump()
        elif event.content_block and event.content_block.type == "text":
            texts.append(event.content_block.text)
        elif event.delta.get("type") == "text_delta":
            texts.append(_Block.model_validate(event.delta).text)
        elif event.type == "message_delta":
            ending |= event.delta
            # These are running totals, and a null leaves the earlier one standing.
            usage |= {name: count for name, count in (event.usage or {}).items() if count is not None}
    message = {**ending, "content": [{"type": "text", "text": "".join(texts)}], "usage": usage}
    return message, bool(events) and events[-1]["type"] == "message_stop"


WIRE = wire.Wire(_read, _tokens, _assemble, ("message_stop",))
