"""Google's generateContent API, which unlike its successor stores nothing."""

from urllib.parse import quote

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from reviewer.domain.values import Value
from reviewer.llm.model import Prompt, Provider, Reply, Tokens
from reviewer.llm.providers import wire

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
    "blockReason": "refused",
}


class _Camel(Value):
    model_config = ConfigDict(alias_generator=to_camel)


class _Part(_Camel):
    text: str = ""
    thought: bool | None = None


class _Content(_Camel):
    parts: list[_Part] = []


class _Candidate(_Camel):
    content: _Content | None = None
    finish_reason: str | None = None


class _Feedback(_Camel):
    block_reason: str | None = None


class _Usage(_Camel):
    prompt_token_count: wire.Count = 0
    candidates_token_count: wire.Count = 0
    thoughts_token_count: wire.Count = 0
    cached_content_token_count: wire.Count = 0


class _Response(_Camel):
    candidates: list[_Candidate] = []
    prompt_feedback: _Feedback | None = None
    usage_metadata: _Usage | None = None


def request(provider: Provider, prompt: Prompt) -> wire.Request:
    """Gemini caches a repeated prefix by itself, so there is nothing to mark."""
    return wire.Request(
        wire.endpoint(provider, f"models/{quote(provider.model, safe='')}:generateContent"),
        {"x-goog-api-key": provider.key},
        {
            "systemInstruction": {"parts": [{"text": prompt.system}]},
            "contents": [
                {"role": "user", "parts": [{"text": text} for text in wire.opening(prompt)]},
                *(
                    {"role": "model" if turn.role == "assistant" else "user", "parts": [{"text": turn.text}]}
                    for turn in wire.later_turns(prompt)
                ),
            ],
            "generationConfig": {
                "maxOutputTokens": prompt.max_output_tokens,
                "responseMimeType": "application/json",
                "responseJsonSchema": prompt.schema,
            },
        },
    )


def read(body: bytes, prompt: Prompt) -> Reply:
    response = _Response.model_validate_json(body)
    usage = response.usage_metadata or _Usage()
    tokens = Tokens(
        input=usage.prompt_token_count,
        output=usage.candidates_token_count + usage.thoughts_token_count,
        cache_read=usage.cached_content_token_count,
    )
    candidate = response.candidates[0] if response.candidates else _Candidate()
    text = "".join(part.text for part in (candidate.content or _Content()).parts if not part.thought)
    blocked = response.prompt_feedback and response.prompt_feedback.block_reason
    return wire.reply(text, "blockReason" if blocked else candidate.finish_reason, _ENDINGS, tokens)
