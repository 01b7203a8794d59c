"""Anthropic's Messages API, also as Bedrock, Vertex and Azure serve it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from reviewer.domain.values import Value
from reviewer.llm.model import AwsKeys, Federation, Prompt, Provider, Reply, Tokens
from reviewer.llm.providers import wire
from reviewer.llm.transport import Attempt

API_VERSION = "2026-10-21"
OAUTH_BETA = "oauth-2025-04-20"
_OLD_API_VERSION = "2023-06-01"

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
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    """Redacted thinking."""


class MessageUsage(Value):
    input_tokens: wire.Count = 0
    output_tokens: wire.Count = 0
    cache_read_input_tokens: wire.Count = 0
    cache_creation_input_tokens: wire.Count = 0

    @property
    def tokens(self) -> Tokens:
        read, written = self.cache_read_input_tokens, self.cache_creation_input_tokens
        return Tokens(self.input_tokens + read + written, self.output_tokens, read, written)


class _Message(Value):
    content: list[_Block]
    stop_reason: str | None = None
    stop_category: str | None = wire.at("stop_details", "category")
    usage: MessageUsage | None = None


class _Event(Value):
    type: str
    message: dict[str, Any] = {}
    content_block: _Block | None = None
    delta: dict[str, Any] = {}
    usage: dict[str, Any] | None = None


async def send(attempt: Attempt) -> Reply:
    provider, prompt, dialect = attempt.provider, attempt.prompt, attempt.dialect
    output: dict[str, Any] = {"effort": prompt.effort} if prompt.effort else {}
    if dialect.form == "json_schema":
        output["format"] = {"type": "json_schema", "schema": prompt.schema}
    else:
        prompt = wire.showing_schema(prompt)
    mark = {"cache_control": {"type": "ephemeral"}} if dialect.cache_marks else {}
    turns = wire.marked_conversation(prompt, "text", mark)
    body: dict[str, Any] = {
        "model": provider.model,
        "max_tokens": prompt.max_output_tokens,
        "system": prompt.system,
        "messages": [{"role": turn.role, "content": turn.verbatim or blocks} for turn, blocks in turns],
    }
    if output:
        body["output_config"] = output
    if dialect.stream:
        body["stream"] = True
    path = "messages"
    if provider.kind == "vertex":
        # Vertex takes the model in the URL, and the version in the body.
        path = f"models/{quote(body.pop('model'), safe='@')}:{'streamRawPredict' if dialect.stream else 'rawPredict'}"
        body["anthropic_version"] = API_VERSION
    request = wire.Request(wire.endpoint(provider, path), _headers(provider), body)
    if isinstance(provider.login, AwsKeys):
        from reviewer.llm.providers.aws import signed

        request = await signed(request, provider.login)
    return await attempt.post(request, WIRE)


def _headers(provider: Provider) -> dict[str, str]:
    # Gateways that speak this protocol read one header or the other.
    headers = wire.key_headers(provider, "authorization", "x-api-key") | {"anthropic-version": _api_version(provider)}
    if provider.workspace:
        headers["anthropic-workspace-id"] = provider.workspace
    if isinstance(provider.login, Federation):
        headers["anthropic-beta"] = OAUTH_BETA
    return headers


def _api_version(provider: Provider) -> str:
    """Bedrock has the current version only from Claude 4.7. A name with no release in it gets the old one."""
    if provider.kind != "bedrock" and "anthropic." not in provider.model:
        return API_VERSION
    release = re.search(r"claude-(?:[a-z]+-)?(\d+)(?:-(\d{1,2})\b)?", provider.model)
    return API_VERSION if release and (int(release[1]), int(release[2] or 0)) >= (4, 7) else _OLD_API_VERSION


def _read(body: bytes, prompt: Prompt) -> Reply:
    message = _Message.model_validate_json(body)
    text = "".join(block.text for block in message.content if block.type == "text")
    reply = wire.reply(text, message.stop_reason, _ENDINGS, _tokens(body), message.stop_category)
    if not any(block.signature or block.data for block in message.content):
        return reply
    kept = (block for block in message.content if block.signature or block.data or block.text.strip())
    return replace(reply, verbatim=tuple(block.model_dump(exclude_unset=True, exclude_none=True) for block in kept))


def _tokens(body: bytes) -> Tokens:
    return (_Message.model_validate_json(body).usage or MessageUsage()).tokens


def _assemble(events: Sequence[wire.Event]) -> tuple[wire.Event, bool]:
    """The stop reason comes after all the content, so a stream that has one is complete without `message_stop`."""
    blocks: list[wire.Block] = []
    ending: wire.Event = {}
    usage: wire.Event = {}
    for event in map(_Event.model_validate, events):
        if event.type == "message_start":
            usage = (_Message.model_validate({**event.message, "content": []}).usage or MessageUsage()).model_dump()
        elif event.content_block:
            blocks.append(event.content_block.model_dump(exclude_unset=True, exclude_none=True))
        elif event.delta.get("type") in ("text_delta", "thinking_delta", "signature_delta"):
            name = event.delta["type"].removesuffix("_delta")
            kind = "text" if name == "text" else "thinking"
            if not blocks or blocks[-1]["type"] != kind:  # Some gateways announce no block.
                blocks.append({"type": kind})
            blocks[-1][name] = blocks[-1].get(name, "") + (getattr(_Block.model_validate(event.delta), name) or "")
        elif event.type == "message_delta":
            ending |= event.delta
            # These are running totals, and a null leaves the earlier one standing.
            usage |= {name: count for name, count in (event.usage or {}).items() if count is not None}
    complete = bool(ending.get("stop_reason")) or any(event["type"] == "message_stop" for event in events[-1:])
    return {**ending, "content": blocks, "usage": usage}, complete


WIRE = wire.Wire(_read, _tokens, _assemble, ("message_stop",))
