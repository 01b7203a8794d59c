"""One tiny call to each provider, through the client that reviews use. Nothing from the repository is sent."""

import asyncio
from collections.abc import Sequence

from pydantic import ValidationError

from reviewer.doctor.check import Diagnosis
from reviewer.domain.values import Value
from reviewer.llm.client import ModelClient, Patience, connect
from reviewer.llm.model import Prompt, Provider, ProviderError, Turn
from reviewer.llm.schema import portable_schema

PATIENCE = Patience(silence=60, idle=60, outage=5)


class Readiness(Value):
    ready: bool


async def probe(providers: Sequence[Provider]) -> list[Diagnosis]:
    prompt = Prompt(
        system="You answer in JSON.",
        shared="This is a connection test.",
        turns=(Turn("user", 'Answer {"ready": true}.'),),
        schema_name="readiness",
        schema=portable_schema(Readiness),
        max_output_tokens=2_000,  # Reasoning counts against it.
    )
    async with connect(PATIENCE) as models:
        return await asyncio.gather(*(_call(models, provider, prompt) for provider in providers))


async def _call(models: ModelClient, provider: Provider, prompt: Prompt) -> Diagnosis:
    try:
        reply = await models.complete(provider, prompt)
        Readiness.model_validate_json(reply.text)
    except ProviderError as error:
        return Diagnosis("fail", provider.name, str(error))
    except ValidationError:
        cure = "use a model and server that support structured output"
        return Diagnosis("warn", provider.name, f"it answered, but not in the JSON form asked for; {cure}")
    return Diagnosis("ok", provider.name, "it answered a test call")
