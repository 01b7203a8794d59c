"""Chat Completions, as Ollama, llama.cpp, vLLM, Azure and OpenRouter speak it."""

import json
from dataclasses import replace
from urllib.parse import urlsplit

from pydantic import Field

from reviewer.domain.values import Value
from reviewer.llm.model import Prompt, Provider, ProviderError, Reply, Tokens
from reviewer.llm.providers import wire

_CAP_FIELDS = ("max_completion_tokens", "max_tokens")
_AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")
_ENDINGS: dict[str, wire.Ending] = {
    "stop": "finished",
    "length": "truncated",
    "content_filter": "refused",
    "refusal": "refused",
}


class _Message(Value):
    content: str | None = None
    refusal: str | None = None


class _Choice(Value):
    message: _Message | None = None
    finish_reason: str | None = None


class _PromptDetails(Value):
    cached_tokens: wire.Count = 0
    cache_write_tokens: wire.Count = 0


class _Usage(Value):
    prompt_tokens: wire.Count = 0
    completion_tokens: wire.Count = 0
    prompt_tokens_details: _PromptDetails | None = None


class _Completion(Value):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    system_fingerprint: str | None = None


def request(provider: Provider, prompt: Prompt) -> wire.Request:
    base = urlsplit(provider.base_url)
    headers = {"authorization": f"Bearer {provider.key}"} if provider.key else {}
    if provider.key and ((base.hostname or "").endswith(_AZURE_HOSTS) or base.path.startswith("/openai/")):
        headers["api-key"] = provider.key
    return wire.Request(
        wire.endpoint(provider, "chat/completions"),
        headers,
        {
            "model": provider.model,
            "messages": _messages(prompt),
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": prompt.schema_name, "schema": prompt.schema, "strict": True},
            },
            # Ollama reads only the older name, and would otherwise let a looping model run on.
            **dict.fromkeys(_CAP_FIELDS, prompt.max_output_tokens),
        },
    )


def cap_variants(request: wire.Request) -> list[wire.Request]:
    """What to try in turn while a server objects to the output cap: both names, each alone, then none.

    Without a cap, a server whose whole window is smaller than the cap answers in the room that is left.
    """
    return [
        replace(request, body={name: value for name, value in request.body.items() if name not in dropped})
        for dropped in ((), _CAP_FIELDS[1:], _CAP_FIELDS[:1], _CAP_FIELDS)
    ]


def read(body: bytes, prompt: Prompt) -> Reply:
    completion = _Completion.model_validate_json(body)
    usage = completion.usage or _Usage()
    cache = usage.prompt_tokens_details or _PromptDetails()
    tokens = Tokens(usage.prompt_tokens, usage.completion_tokens, cache.cached_tokens, cache.cache_write_tokens)
    if _prompt_was_cut(prompt, tokens.input, ollama=completion.system_fingerprint == "fp_ollama"):
        raise ProviderError(
            "overflow",
            "the server read only part of the prompt; raise its context window (Ollama: OLLAMA_CONTEXT_LENGTH)",
            tokens,
        )
    choice = completion.choices[0]
    message = choice.message or _Message()
    return wire.reply(message.content or "", "refusal" if message.refusal else choice.finish_reason, _ENDINGS, tokens)


def _messages(prompt: Prompt) -> list[dict[str, str]]:
    messages = [
        {"role": "system", "content": prompt.system},
        {"role": "user", "content": "\n\n".join(wire.opening(prompt))},
        *({"role": turn.role, "content": turn.text} for turn in wire.later_turns(prompt)),
    ]
    # llama.cpp enforces the schema but never shows it to the model. Put last, it leaves the shared prefix alone.
    schema = json.dumps(prompt.schema, ensure_ascii=False, separators=(",", ":"))
    messages[-1]["content"] += f"\n\nAnswer with one JSON object that follows this schema:\n{schema}"
    return messages


def _prompt_was_cut(prompt: Prompt, counted: int, *, ollama: bool) -> bool:
    """Ollama drops what does not fit and answers as if it had read it all; only its token count tells.

    It takes two signs of three, since some proxies report made-up counts and any count can land on a power of two.
    """
    sent = sum(len(message["content"].encode(errors="replace")) for message in _messages(prompt))
    too_few = 0 < counted < sent / 6
    fills_a_window = any(abs(counted - 2**power) <= 8 for power in range(11, 21))
    return ollama + too_few + fills_a_window >= 2
