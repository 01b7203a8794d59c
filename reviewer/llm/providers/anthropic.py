"""Anthropic's Messages API."""

from typing import Any

from reviewer.domain.values import Value
from reviewer.llm.model import Prompt, Provider, Reply, Tokens
from reviewer.llm.providers import wire

API_VERSION = "2026-10-21"

_ENDINGS: dict[str, wire.Ending] = {
    "end_turn": "finished",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
}


class _Block(Value):
    type: str
    text: str = ""


class _Usage(Value):
    input_tokens: wire.Count = 0
    output_tokens: wire.Count = 0
    cache_read_input_tokens: wire.Count = 0
    cache_creation_input_tokens: wire.Count = 0


class _Message(Value):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None


def request(provider: Provider, prompt: Prompt) -> wire.Request:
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
            "output_config": {"format": {"type": "json_schema", "schema": prompt.schema}},
        },
    )


def read(body: bytes, prompt: Prompt) -> Reply:
    message = _Message.model_validate_json(body)
    usage = message.usage or _Usage()
    tokens = Tokens(
        input=usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens,
        output=usage.output_tokens,
        cache_read=usage.cache_read_input_tokens,
        cache_write=usage.cache_creation_input_tokens,
    )
    text = "".join(block.text for block in message.content if block.type == "text")
    return wire.reply(text, message.stop_reason, _ENDINGS, tokens)
