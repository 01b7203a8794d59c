"""Every conversation with a model: validated answers, failover and look-ups, within the budget and the deadline."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import lru_cache, partial

from reviewer.config.model import Config
from reviewer.domain.options import Effort, Tier
from reviewer.domain.result import Usage
from reviewer.domain.templating import render
from reviewer.domain.tokens import estimate_tokens
from reviewer.llm.answers import A, Unusable, read_answer
from reviewer.llm.budget import LEAST_SHARE, Allowance, Budget, BudgetSpent, Reservation
from reviewer.llm.client import ModelClient, Timeouts, connect
from reviewer.llm.lineup import Health, Lineup, Seat
from reviewer.llm.model import Pool, Prompt, Provider, ProviderError, Tokens, Turn
from reviewer.llm.prices import cost, price_of, usage_of
from reviewer.llm.prompts import continued, fence, prompt_tokens
from reviewer.privacy.conceal import Mask

LONGEST_ECHO = 20_000
RAISED_CAP = 64_000
# Above high, an answer can take longer than a review has, so that is left for `effort` to ask for.
EFFORTS: dict[Tier, Effort] = {"low": "low", "medium": "medium", "high": "high", "critical": "high"}

LookUp = Callable[[A], str]
"""Returns the code that an answer asks for, or nothing if the answer is final."""


class LimitReached(Exception):
    """The budget or the deadline is reached; `Session.limits_reached` says which."""


Unanswered = (ProviderError, LimitReached)


@asynccontextmanager
async def open_session(
    pool: Pool, config: Config, allowance: Allowance, mask: Mask, progress: Callable[[str], None]
) -> AsyncIterator["Session"]:
    async with connect(Timeouts.within(allowance.minutes * 60), progress) as models:
        yield Session(models, pool, config, allowance, mask)


class Session:
    def __init__(self, models: ModelClient, pool: Pool, config: Config, allowance: Allowance, mask: Mask) -> None:
        self.tier: Tier = "medium"
        """The change's risk, once it is known. Effort follows it."""
        self.usage = Usage()
        self.limits_reached: set[str] = set()
        self._models, self._pool, self._config, self._allowance = models, pool, config, allowance
        self._mask = lru_cache(maxsize=64)(mask)
        self._dollars, self._tokens = Budget(allowance.dollars), Budget(allowance.tokens)
        self._health = Health()
        self._needs_raised_cap: set[Provider] = set()
        """Those whose cap had to be raised."""

    @property
    def notes(self) -> list[str]:
        """For the receipt: who took over from whom, and why."""
        takeovers = sorted(self._health.takeovers.items())
        return [
            f"{successor} took over from {failed}: {cause.rstrip('.')}." for (successor, failed), cause in takeovers
        ]

    def providers(self, first: Sequence[str] = (), last: Sequence[str] = ()) -> list[Provider]:
        """Those still answering, in the pool's order but for the names to try first or last."""
        alive = (provider for provider in self._pool.providers if provider not in self._health.down)
        return sorted(alive, key=lambda provider: (provider.name not in first, provider.name in last))

    def lineup(self, providers: Sequence[Provider]) -> Lineup:
        return Lineup(providers, self._health)

    async def ask_any(
        self,
        providers: Sequence[Provider],
        question: Prompt,
        answer: type[A],
        *,
        look_up: LookUp[A] = lambda answer: "",
        rounds: int = 0,
        optional: bool = False,
    ) -> tuple[Provider, A]:
        """The first of these providers to reach a final answer. Raises what the last one raised.

        A limit that stops an `optional` question is not recorded, and does not stop the questions after it.
        """

        async def work(seat: Seat) -> tuple[Provider, A]:
            ask = partial(self.ask, seat, answer=answer, optional=optional)
            return seat.provider, await converse(ask, question, look_up, rounds)

        return await self.lineup(providers).fill(work)

    async def ask(
        self, seat: Seat, question: Prompt, answer: type[A], *, divisible: bool = False, optional: bool = False
    ) -> A:
        """One validated answer.

        An unusable answer gets one corrective retry. A cut one does not if the caller can ask for less.
        """
        said = ""
        try:
            said = await self._uncut(seat, question, optional)
            return read_answer(said, answer, self._mask)
        except ProviderError as error:
            correctable = {
                "malformed": True,
                "empty": True,
                "truncated": not divisible,
                "unenforced": not seat.stand_by(),
            }
            if not correctable.get(error.kind):
                raise
            correction = render("prompts/correction.j2", kind=error.kind, problem=str(error))
        if said and len(said) <= LONGEST_ECHO:
            question = continued(question, said, correction)
        else:
            *earlier, last = question.turns
            question = replace(question, turns=(*earlier, Turn("user", f"{last.text}\n\n{correction}")))
        return read_answer(await self._uncut(seat, question, optional), answer, self._mask)

    async def _uncut(self, seat: Seat, question: Prompt, optional: bool) -> str:
        """The text of an answer. If it is cut off, it is asked for again with a higher cap where there is one."""
        provider, effort = seat.provider, self._config.effort or EFFORTS[self.tier]
        turns = tuple(Turn(turn.role, self._mask(turn.text)) for turn in question.turns)
        system, shared = self._mask(question.system), self._mask(question.shared)
        question = replace(question, system=system, shared=shared, turns=turns, effort=effort)
        raised = replace(question, max_output_tokens=max(question.max_output_tokens, RAISED_CAP))
        try:
            needs_more = provider in self._needs_raised_cap or effort in ("xhigh", "max")
            return await self._in_time(seat, raised if needs_more else question, optional)
        except _Cut as cut:
            self._needs_raised_cap.add(provider)
            had, could_have = (self._models.output_cap(provider, each) for each in (cut.question, raised))
            # After an earlier cut the call already had all that the budget allows.
            if could_have <= had or len(seat.cuts) > 1:
                raise
        return await self._in_time(seat, raised, optional)

    async def _in_time(self, seat: Seat, question: Prompt, optional: bool) -> str:
        try:
            if self._allowance.seconds_left <= 0:
                raise TimeoutError
            async with asyncio.timeout(self._allowance.seconds_left):
                await self._health.wait_for_turn(seat)
                return await self._metered(seat, question, optional)
        except TimeoutError:
            limit = f"The deadline of {self._allowance.minutes:g} minutes was reached: raise timeout_minutes"
        except BudgetSpent:
            if price_of(seat.provider, self._config.prices):
                limit = f"The budget of ${self._allowance.max_cost:g} was reached: raise max_cost"
            else:
                limit = f"The budget of {self._allowance.max_tokens:,} tokens was reached: raise max_tokens"
        if not optional:
            self.limits_reached.add(f"{limit}, or run again to do only what is missing.")
        raise LimitReached

    async def _metered(self, seat: Seat, question: Prompt, optional: bool) -> str:
        provider = seat.provider
        price = price_of(provider, self._config.prices)

        def charge(tokens: Tokens) -> float:
            return cost(provider, price, tokens) if price else tokens.input + tokens.output

        size = prompt_tokens(question)
        wanted = Tokens(size, question.max_output_tokens, cache_write=size if question.cache else 0)
        budget = self._dollars if price else self._tokens
        call = Reservation(wanted, charge, share=not seat.cuts, optional=optional)

        async def pay_for_failures(wasted: Tokens) -> int:
            call.used = wasted
            budget.settle(call)
            await budget.reserve(call)
            return call.max_output

        await budget.reserve(call)
        if provider in self._health.down:
            call.used = Tokens()
            budget.settle(call)
            raise self._health.down[provider].with_traceback(None)
        question = replace(question, max_output_tokens=call.max_output)
        try:
            reply = await self._models.complete(provider, question, seat.stand_by, pay_for_failures)
            # A server that reports no usage must not make the budget endless.
            call.used = reply.tokens if reply.tokens.input else Tokens(size, estimate_tokens(reply.text))
        except ProviderError as error:
            call.used = error.tokens
            if error.kind != "truncated":
                self._health.failed(provider, error)
                raise
            if not error.tokens.input:
                call.used = Tokens(size, self._models.output_cap(provider, question))
            if call.max_output < min(wanted.output, LEAST_SHARE):
                raise BudgetSpent from None
            self._health.check_cut(seat, error, call.used.output)
            raise _Cut(str(error), question) from None
        finally:
            budget.settle(call)
            usage = usage_of(provider, price, call.used)
            self.usage += usage
            self._allowance.usage += usage
        self._health.answered(seat)
        return reply.text


class _Cut(ProviderError):
    def __init__(self, message: str, question: Prompt) -> None:
        super().__init__("truncated", message)
        self.question = question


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
