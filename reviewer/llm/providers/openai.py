"""OpenAI's Responses API."""

import re
from typing import Any

from reviewer.domain.values import Value
from reviewer.llm.model import Prompt, Provider, Reply, Tokens
from reviewer.llm.providers import wire

_ENDINGS: dict[str, wire.Ending] = {
    "completed": "finished",
    "incomplete": "truncated",
    "max_output_tokens": "truncated",
    "content_filter": "refused",
    "refusal": "refused",
}


class _Part(Value):
    type: str
    text: str = ""


class _Item(Value):
    type: str
    phase: str | None = None
    content: list[_Part] | None = None


class _Incomplete(Value):
    reason: str | None = None


class _InputDetails(Value):
    cached_tokens: wire.Count = 0
    cache_write_tokens: wire.Count = 0


class _Usage(Value):
    input_tokens: wire.Count = 0
    output_tokens: wire.Count = 0
    input_tokens_details: _InputDetails | None = None


class _Response(Value):
    output: list[_Item]
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    usage: _Usage | None = None


def request(provider: Provider, prompt: Prompt) -> wire.Request:
    parts: list[dict[str, Any]] = [{"type": "input_text", "text": text} for text in wire.opening(prompt)]
    body = {
        "model": provider.model,
        "instructions": prompt.system,
        "input": [
            {"type": "message", "role": "user", "content": parts},
            *({"type": "message", "role": turn.role, "content": turn.text} for turn in wire.later_turns(prompt)),
        ],
        "text": {
            "format": {"type": "json_schema", "name": prompt.schema_name, "schema": prompt.schema, "strict": True}
        },
        "max_output_tokens": prompt.max_output_tokens,
        "store": False,
    }
    if _has_breakpoints(provider.model):
        # Left implicit, these models charge a cache write for every prompt, read again or not.
        body["prompt_cache_options"] = {"mode": "explicit"}
        if prompt.cache:
            parts[0]["prompt_cache_breakpoint"] = {"mode": "explicit"}
    return wire.Request(wire.endpoint(provider, "responses"), {"authorization": f"Bearer {provider.key}"}, body)


def read(body: bytes, prompt: Prompt) -> Reply:
    response = _Response.model_validate_json(body)
    usage = response.usage or _Usage()
    cache = usage.input_tokens_details or _InputDetails()
    tokens = Tokens(usage.input_tokens, usage.output_tokens, cache.cached_tokens, cache.cache_write_tokens)
    messages = [item for item in response.output if item.type == "message" and item.phase != "commentary"]
    parts = [part for message in messages for part in message.content or ()]
    stop = response.status
    if any(part.type == "refusal" for part in parts):
        stop = "refusal"
    elif stop == "incomplete" and response.incomplete_details:
        stop = response.incomplete_details.reason or stop
    elif stop == "completed" and tokens.output == prompt.max_output_tokens:
        stop = "max_output_tokens"  # llama.cpp calls an answer completed even when the cap cut it.
    return wire.reply("".join(part.text for part in parts if part.type == "output_text"), stop, _ENDINGS, tokens)


def _has_breakpoints(model: str) -> bool:
    """GPT-5.6 and later do; earlier models cache by themselves and reject the fields."""
    version = re.match(r"gpt-(\d)(?:\.(\d{1,2}))?(?:-|$)", model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)
