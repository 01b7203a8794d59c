"""OpenAI's Responses API."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from reviewer.domain.values import Value
from reviewer.llm.model import Prompt, Reply, Tokens
from reviewer.llm.providers import wire
from reviewer.llm.transport import Attempt

_ENDINGS: dict[str, wire.Ending] = {
    "completed": "finished",
    "incomplete": "truncated",
    "max_output_tokens": "truncated",
    "content_filter": "refused",
    "refusal": "refused",
}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _Part(Value):
    type: str
    text: str = ""


class _Item(Value):
    type: str
    phase: str | None = None
    encrypted_content: str | None = None
    content: list[_Part] | None = None


class _Usage(Value):
    input_tokens: wire.Count = 0
    output_tokens: wire.Count = 0
    cached_tokens: wire.Count = wire.at("input_tokens_details", "cached_tokens", default=0)
    cache_write_tokens: wire.Count = wire.at("input_tokens_details", "cache_write_tokens", default=0)


class _Response(Value):
    output: list[_Item]
    status: str | None = None
    incomplete_reason: str | None = wire.at("incomplete_details", "reason")
    usage: _Usage | None = None


class _LastEvent(Value):
    response: dict[str, Any]


async def send(attempt: Attempt) -> Reply:
    provider, prompt, dialect = attempt.provider, attempt.prompt, attempt.dialect
    enforced = dialect.form == "json_schema"
    prompt = prompt if enforced else wire.showing_schema(prompt)
    # On Azure the name is a deployment's, which says nothing certain of the model. Unmarked, each caches by itself.
    marked = dialect.cache_marks and provider.kind == "openai" and _has_breakpoints(provider.model)
    mark = {"prompt_cache_breakpoint": {"mode": "explicit"}} if marked else {}
    items: list[Mapping[str, Any]] = []
    for turn, blocks in wire.marked_conversation(prompt, "input_text", mark):
        content = blocks if turn.role == "user" else blocks[0]["text"]
        items += turn.verbatim or [{"type": "message", "role": turn.role, "content": content}]
    body: dict[str, Any] = {
        "model": provider.model,
        "instructions": prompt.system,
        "input": items,
        "max_output_tokens": prompt.max_output_tokens,
        "store": False,
    }
    if enforced:
        form = {"type": "json_schema", "name": prompt.schema_name, "schema": prompt.schema, "strict": True}
        body["text"] = {"format": form}
    if prompt.effort:
        body["reasoning"] = {"effort": prompt.effort}
    if dialect.stream:
        body["stream"] = True
    if marked:
        body["prompt_cache_options"] = {"mode": "explicit"}
    headers = wire.key_headers(provider, "authorization")
    return await attempt.post(wire.Request(wire.endpoint(provider, "responses"), headers, body), WIRE)


def _read(body: bytes, prompt: Prompt) -> Reply:
    response, tokens = _Response.model_validate_json(body), _tokens(body)
    messages = [item for item in response.output if item.type == "message" and item.phase != "commentary"]
    parts = [part for message in messages for part in message.content or ()]
    stop = response.status
    if any(part.type == "refusal" for part in parts):
        stop = "refusal"
    elif stop == "incomplete":
        stop = response.incomplete_reason or stop
    elif stop == "completed" and tokens.output == prompt.max_output_tokens:
        stop = "max_output_tokens"  # llama.cpp calls an answer completed even when the cap cut it.
    reply = wire.reply("".join(part.text for part in parts if part.type == "output_text"), stop, _ENDINGS, tokens)
    # Nothing is stored, so reasoning can go back only as its encrypted content.
    if any(item.type == "reasoning" and not item.encrypted_content for item in response.output):
        return reply
    items = ({name: value for name, value in item.items() if value is not None} for item in json.loads(body)["output"])
    return replace(reply, verbatim=tuple(items))


def _tokens(body: bytes) -> Tokens:
    usage = _Response.model_validate_json(body).usage or _Usage()
    return Tokens(usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens)


def _assemble(events: Sequence[wire.Event]) -> tuple[wire.Event, bool]:
    """The last event carries the whole response, though some gateways leave out the items that came before it."""
    if not events or events[-1].get("type") not in _LAST_EVENTS:
        return {}, False
    response = _LastEvent.model_validate(events[-1]).response
    items = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
    return response | {"output": response.get("output") or items}, True


def _has_breakpoints(model: str) -> bool:
    """GPT-5.6 and later do; earlier models cache by themselves and reject the fields."""
    version = re.match(r"gpt-(\d)(?:\.(\d{1,2}))?(?:-|$)", model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)


WIRE = wire.Wire(_read, _tokens, _assemble, _LAST_EVENTS)
