"""Google's generateContent API, which unlike its successor stores nothing."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from pydantic import ConfigDict, Field, TypeAdapter
from pydantic.alias_generators import to_camel

from reviewer.domain.values import Value
from reviewer.llm.model import Prompt, Reply, Tokens
from reviewer.llm.providers import wire
from reviewer.llm.transport import Attempt

_ROLES = {"user": "user", "assistant": "model"}
_ENDINGS: dict[str, wire.Ending] = {
    "STOP": "finished",
    "MAX_TOKENS": "truncated",
    "CONTINUATION": "truncated",
    "SAFETY": "refused",
    "RECITATION": "refused",
    "LANGUAGE": "refused",
    "BLOCKLIST": "refused",
    "PROHIBITED_CONTENT": "refused",
    "SPII": "refused",
    "MODEL_ARMOR": "refused",
    "blockReason": "refused",
}


class _Camel(Value):
    model_config = ConfigDict(alias_generator=to_camel)


class _Part(_Camel):
    text: str = ""
    thought: bool | None = None
    thought_signature: str | None = None


class _Candidate(_Camel):
    parts: list[_Part] = wire.at("content", "parts", default=[])
    finish_reason: str | None = None


class _Usage(_Camel):
    prompt_token_count: wire.Count = 0
    candidates_token_count: wire.Count = 0
    thoughts_token_count: wire.Count = 0
    cached_content_token_count: wire.Count = 0


class _Response(_Camel):
    candidates: list[_Candidate] = Field(default=[], max_length=1)
    block_reason: str | None = wire.at("promptFeedback", "blockReason")
    usage_metadata: _Usage | None = None


async def send(attempt: Attempt) -> Reply:
    """Gemini caches a repeated prefix by itself, so there is nothing to mark."""
    provider, prompt, dialect = attempt.provider, attempt.prompt, attempt.dialect
    config: dict[str, Any] = {"maxOutputTokens": prompt.max_output_tokens}
    if dialect.form == "json_schema":
        config |= {"responseMimeType": "application/json", "responseJsonSchema": prompt.schema}
    else:
        prompt = wire.showing_schema(prompt)
    if prompt.effort:
        # The models' documents list no level above HIGH.
        level = prompt.effort.upper() if prompt.effort in ("low", "medium") else "HIGH"
        config["thinkingConfig"] = {"thinkingLevel": level}
    operation = "streamGenerateContent?alt=sse" if dialect.stream else "generateContent"
    url = wire.endpoint(provider, f"models/{quote(provider.model, safe='')}:{operation}")
    contents = [
        {"role": _ROLES[turn.role], "parts": turn.verbatim or [{"text": text} for text in texts]}
        for turn, texts in wire.conversation(prompt)
    ]
    body = {"systemInstruction": {"parts": [{"text": prompt.system}]}, "contents": contents, "generationConfig": config}
    return await attempt.post(wire.Request(url, wire.key_headers(provider, "x-goog-api-key"), body), WIRE)


def _read(body: bytes, prompt: Prompt) -> Reply:
    # A stream comes as one list where a gateway drops `alt=sse` from the address.
    if body.lstrip().startswith(b"["):
        body = json.dumps(_assemble(TypeAdapter(list[wire.Event]).validate_json(body))[0]).encode()
    response = _Response.model_validate_json(body)
    candidate = response.candidates[0] if response.candidates else _Candidate()
    stop = "blockReason" if response.block_reason else candidate.finish_reason
    parts = _parts(candidate)
    text = "".join(part.text for part in parts if not part.thought)
    reply = wire.reply(text, stop, _ENDINGS, _tokens(body), response.block_reason)
    if not any(part.thought_signature for part in parts):
        return reply
    return replace(reply, verbatim=tuple(part.model_dump(by_alias=True, exclude_none=True) for part in parts))


def _parts(candidate: _Candidate) -> list[_Part]:
    """Those that hold the answer or a signature. A stream may send the signature last, in a part with no text."""
    return [part for part in candidate.parts if part.thought_signature or (part.text and not part.thought)]


def _tokens(body: bytes) -> Tokens:
    usage = _Response.model_validate_json(body).usage_metadata or _Usage()
    return Tokens(
        input=usage.prompt_token_count,
        output=usage.candidates_token_count + usage.thoughts_token_count,
        cache_read=usage.cached_content_token_count,
    )


def _assemble(events: Sequence[wire.Event]) -> tuple[wire.Event, bool]:
    """Each event is a response that holds the next piece. No event marks the end, but one gives a reason for it."""
    pieces = [_Response.model_validate(event) for event in events]
    candidates = [candidate for piece in pieces for candidate in piece.candidates]
    reason = next((candidate.finish_reason for candidate in reversed(candidates) if candidate.finish_reason), None)
    blocked = next((piece.block_reason for piece in pieces if piece.block_reason), None)
    parts = [part for candidate in candidates for part in _parts(candidate)]
    whole = _Response(
        candidates=[_Candidate(parts=parts, finish_reason=reason)],
        block_reason=blocked,
        usage_metadata=next((piece.usage_metadata for piece in reversed(pieces) if piece.usage_metadata), None),
    )
    return whole.model_dump(by_alias=False), bool(reason or blocked)


WIRE = wire.Wire(_read, _tokens, _assemble)
