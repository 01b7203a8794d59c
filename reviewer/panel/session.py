"""One run's dealings with models: validated answers, within the budget and the deadline, with every token counted."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, TypeVar

from pydantic import ValidationError

from reviewer.config import Config
from reviewer.options import Options
from reviewer.panel.answers import Answer
from reviewer.panel.budget import Budget, BudgetSpent
from reviewer.planning.estimate import prompt_tokens, usage_of
from reviewer.privacy import Mask
from reviewer.providers.model import Models, Pool, Prompt, Provider, ProviderError, Tokens, Turn
from reviewer.providers.prices import cost, price_of
from reviewer.providers.schema import portable_schema
from reviewer.result import Usage
from reviewer.templating import render

A = TypeVar("A", bound=Answer)
LONGEST_ECHO = 20_000
OUTAGE_AFTER = 5

_schema = cache(portable_schema)


class Stopped(Exception):
    """The budget or the deadline is reached; `Session.limits_reached` says which."""


class Unusable(ProviderError):
    """The model did answer, but not as it was asked to."""


Unanswered = (ProviderError, Stopped)


def prompt(answer: type[Answer], system: str, shared: str, request: str) -> Prompt:
    return Prompt(system, shared, (Turn("user", request),), answer.__name__.lower(), _schema(answer))


def continued(earlier: Prompt, said: str, reply: str) -> Prompt:
    return replace(earlier, turns=(*earlier.turns, Turn("assistant", said), Turn("user", reply)))


class Session:
    def __init__(
        self, models: Models, pool: Pool, config: Config, options: Options, mask: Mask, deadline: float
    ) -> None:
        self.usage = Usage()
        self.limits_reached: set[str] = set()
        self._models, self._pool, self._config, self._options, self._deadline = models, pool, config, options, deadline
        self._mask = lru_cache(maxsize=64)(mask)
        self._dollars, self._tokens = Budget(options.max_cost), Budget(config.max_tokens)
        self._down: dict[Provider, ProviderError] = {}
        self._failures_in_a_row: dict[Provider, int] = {}

    def providers(self, first: Sequence[str] = (), last: Sequence[str] = ()) -> list[Provider]:
        """Those still answering, in the pool's order but for the names to try first or last."""
        alive = (provider for provider in self._pool.providers if provider not in self._down)
        return sorted(alive, key=lambda provider: (provider.name not in first, provider.name in last))

    async def ask(self, provider: Provider, question: Prompt, answer: type[A], *, divisible: bool = False) -> A:
        """An unusable answer gets one corrective retry; a truncated one does not if the caller can ask for less."""
        said = ""
        try:
            said = await self._complete(provider, question)
            return self._read(said, answer)
        except ProviderError as error:
            if error.kind in ("unavailable", "rejected", "overflow") or (error.kind == "truncated" and divisible):
                raise
            correction = render("prompts/correction.j2", kind=error.kind, problem=str(error))
        if said and len(said) <= LONGEST_ECHO:
            question = continued(question, said, correction)
        else:
            *earlier, last = question.turns
            question = replace(question, turns=(*earlier, Turn("user", f"{last.text}\n\n{correction}")))
        return self._read(await self._complete(provider, question), answer)

    def _read(self, text: str, answer: type[A]) -> A:
        try:
            return answer.model_validate(self._masked(json.loads(text)))
        except ValidationError as error:
            first = error.errors()[0]
            field = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "the answer")
            raise Unusable("malformed", f"the answer does not fit the schema ({field}: {first['msg']})") from None
        except (ValueError, RecursionError):
            raise Unusable("malformed", "the answer is not JSON") from None

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        return self._mask(value.encode(errors="replace").decode()) if isinstance(value, str) else value

    async def _complete(self, provider: Provider, question: Prompt) -> str:
        turns = tuple(Turn(turn.role, self._mask(turn.text)) for turn in question.turns)
        question = replace(
            question, system=self._mask(question.system), shared=self._mask(question.shared), turns=turns
        )
        price = price_of(provider, self._config.prices)
        try:
            if asyncio.get_running_loop().time() >= self._deadline:
                raise TimeoutError
            async with asyncio.timeout_at(self._deadline):
                return await self._metered(provider, question)
        except TimeoutError:
            limit = f"The deadline of {self._options.timeout_minutes:g} minutes was reached: raise timeout_minutes"
        except BudgetSpent:
            if price:
                limit = f"The budget of ${self._options.max_cost:g} was reached: raise max_cost"
            else:
                limit = f"The budget of {self._config.max_tokens:,} tokens was reached: raise max_tokens"
        self.limits_reached.add(f"{limit}, or run again to do only what is missing.")
        raise Stopped

    async def _metered(self, provider: Provider, question: Prompt) -> str:
        price = price_of(provider, self._config.prices)

        def charge(tokens: Tokens) -> float:
            return cost(provider, price, tokens) if price else tokens.input + tokens.output

        size = prompt_tokens(question)
        wanted = Tokens(size, question.max_output_tokens, cache_write=size if question.cache else 0)
        async with (self._dollars if price else self._tokens).spend(wanted, charge) as grant:
            if provider in self._down:
                grant.used = Tokens()
                raise self._down[provider].with_traceback(None)
            try:
                reply = await self._models.complete(provider, replace(question, max_output_tokens=grant.max_output))
                # A server that reports no usage must not make the budget endless.
                grant.used = reply.tokens if reply.tokens.input else Tokens(size, len(reply.text) // 3)
                self._failures_in_a_row[provider] = 0
                return reply.text
            except ProviderError as error:
                grant.used = error.tokens
                if error.kind == "truncated" and grant.max_output < wanted.output:
                    raise BudgetSpent from None
                self._note(provider, error)
                raise
            finally:
                self.usage += usage_of(provider, price, grant.used)

    def _note(self, provider: Provider, error: ProviderError) -> None:
        """A provider that is plainly out is not waited for again in this run."""
        failures = self._failures_in_a_row.get(provider, 0) + (error.kind == "unavailable")
        self._failures_in_a_row[provider] = failures
        if error.kind == "rejected" or failures >= OUTAGE_AFTER:
            self._down[provider] = error
