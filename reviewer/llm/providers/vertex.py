"""Claude and Gemini on Google's Vertex AI. Gemini's requests are its usual ones; Claude's name the model in the URL."""

from urllib.parse import quote

from reviewer.llm.model import Reply
from reviewer.llm.providers import anthropic, gemini, wire
from reviewer.llm.transport import Attempt


async def send(attempt: Attempt) -> Reply:
    provider = attempt.provider
    if provider.protocol == "gemini":
        return await gemini.send(attempt)
    usual = anthropic.request(provider, attempt.prompt, attempt.dialect)
    body = {name: value for name, value in usual.body.items() if name != "model"}
    operation = "streamRawPredict" if body.get("stream") else "rawPredict"
    url = wire.endpoint(provider, f"models/{quote(provider.model, safe='@')}:{operation}")
    request = wire.Request(url, usual.headers, body | {"anthropic_version": anthropic.API_VERSION})
    return await attempt.post(request, anthropic.WIRE)
