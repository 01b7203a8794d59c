"""Every conversation with a model: validated answers, failover and look-ups, within the budget and the deadline."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import lru_cache, partial

from reviewer.config.model import Config
from reviewer.domain.result import Usage
from reviewer.domain.templating import render
from reviewer.llm.answers import A, Unusable, read_answer
from reviewer.llm.budget import Allowance, Budget, BudgetSpent
from reviewer.llm.client import ModelClient, Patience, connect
from reviewer.llm.model import Pool, Prompt, Provider, ProviderError, Tokens, Turn
from reviewer.llm.prices import cost, price_of, usage_of
from reviewer.llm.prompts import continued, fence, prompt_tokens
from reviewer.privacy.conceal import Mask

LONGEST_ECHO = 20_000
OUTAGE_AFTER = 5

LookUp = Callable[[A], str]
"""Returns the code that an answer asks for, or nothing if the answer is final."""


class LimitReached(Exception):
    """The budget or the deadline is reached; `Session.limits_reached` says which."""


Unanswered = (ProviderError, LimitReached)


@asynccontextmanager
async def open_session(pool: Pool, config: Config, allowance: Allowance, mask: Mask) -> AsyncIterator["Session"]:
    async with connect(Patience.within(allowance.minutes * 60)) as models:
        yield Session(models, pool, config, allowance, mask)


class Session:
    def __init__(self, models: ModelClient, pool: Pool, config: Config, allowance: Allowance, mask: Mask) -> None:
        self.usage = Usage()
        self.limits_reached: set[str] = set()
        self._models, self._pool, self._config, self._allowance = models, pool, config, allowance
        self._mask = lru_cache(maxsize=64)(mask)
        self._dollars, self._tokens = Budget(allowance.dollars), Budget(allowance.tokens)
        self._down: dict[Provider, ProviderError] = {}
        self._failures_in_a_row: dict[Provider, int] = {}

    def providers(self, first: Sequence[str] = (), last: Sequence[str] = ()) -> list[Provider]:
        """Those still answering, in the pool's order but for the names to try first or last."""
        alive = (provider for provider in self._pool.providers if provider not in self._down)
        return sorted(alive, key=lambda provider: (provider.name not in first, provider.name in last))

    async def ask_any(
        self,
        providers: Sequence[Provider],
        question: Prompt,
        answer: type[A],
        *,
        look_up: LookUp[A] = lambda answer: "",
        rounds: int = 0,
    ) -> tuple[Provider, A]:
        """The first of these providers to reach a final answer. Raises what the last one raised."""
        failure = ProviderError("unavailable", "no provider is available")
        for provider in providers:
            try:
                return provider, await converse(partial(self.ask, provider, answer=answer), question, look_up, rounds)
            except ProviderError as error:
                failure = error
        raise failure

    async def ask(self, provider: Provider, question: Prompt, answer: type[A], *, divisible: bool = False) -> A:
        """An unusable answer gets one corrective retry; a truncated one does not if the caller can ask for less."""
        said = ""
        try:
            said = await self._complete(provider, question)
            return read_answer(said, answer, self._mask)
        except ProviderError as error:
            if error.kind in ("unavailable", "rejected", "overflow") or (error.kind == "truncated" and divisible):
                raise
            correction = render("prompts/correction.j2", kind=error.kind, problem=str(error))
        if said and len(said) <= LONGEST_ECHO:
            question = continued(question, said, correction)
        else:
            *earlier, last = question.turns
            question = replace(question, turns=(*earlier, Turn("user", f"{last.text}\n\n{correction}")))
        return read_answer(await self._complete(provider, question), answer, self._mask)

    async def _complete(self, provider: Provider, question: Prompt) -> str:
        turns = tuple(Turn(turn.role, self._mask(turn.text)) for turn in question.turns)
        question = replace(
            question, system=self._mask(question.system), shared=self._mask(question.shared), turns=turns
        )
        price = price_of(provider, self._config.prices)
        try:
            if self._allowance.seconds_left <= 0:
                raise TimeoutError
            async with asyncio.timeout(self._allowance.seconds_left):
                return await self._metered(provider, question)
        except TimeoutError:
            limit = f"The deadline of {self._allowance.minutes:g} minutes was reached: raise timeout_minutes"
        except BudgetSpent:
            if price:
                limit = f"The budget of ${self._allowance.max_cost:g} was reached: raise max_cost"
            else:
                limit = f"The budget of {self._allowance.max_tokens:,} tokens was reached: raise max_tokens"
        self.limits_reached.add(f"{limit}, or run again to do only what is missing.")
        raise LimitReached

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
                usage = usage_of(provider, price, grant.used)
                self.usage += usage
                self._allowance.usage += usage

    def _note(self, provider: Provider, error: ProviderError) -> None:
        """A provider that is plainly out is not waited for again in this run."""
        failures = self._failures_in_a_row.get(provider, 0) + (error.kind == "unavailable")
        self._failures_in_a_row[provider] = failures
        if error.kind == "rejected" or failures >= OUTAGE_AFTER:
            self._down[provider] = error


async def converse(ask: Callable[[Prompt], Awaitable[A]], question: Prompt, look_up: LookUp[A], rounds: int) -> A:
    """Asks, and fetches the code that the model requests up to `rounds` times. One that still asks has not answered."""
    answer = await ask(question)
    while code := look_up(answer):
        if (rounds := rounds - 1) < 0:
            raise Unusable("malformed", "it kept asking for more code and gave no final answer")
        reply = render("prompts/lookup.j2", code=fence(code), left=rounds)
        question = continued(question, answer.model_dump_json(), reply)
        answer = await ask(question)
    return answer
