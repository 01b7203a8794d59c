"""Every conversation with a model: validated answers, failover and look-ups, within the budget and the deadline."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import lru_cache, partial

from reviewer.config.model import Config
from reviewer.domain.options import Tier
from reviewer.domain.result import Usage
from reviewer.domain.templating import render
from reviewer.domain.tokens import estimate_tokens
from reviewer.llm.answers import A, Unusable, read_answer
from reviewer.llm.budget import LEAST_SHARE, OR_RUN_AGAIN, Allowance, Budget, BudgetSpent, Reservation
from reviewer.llm.client import ModelClient, Timeouts, connect
from reviewer.llm.lineup import Lineup, Seat
from reviewer.llm.model import EFFORTS, Pool, Prompt, Provider, ProviderError, Reply, Tokens, Turn
from reviewer.llm.prices import cost, price_of, usage_of
from reviewer.llm.prompts import continued, fence, prompt_tokens
from reviewer.privacy.conceal import Mask

LONGEST_ECHO = 20_000
RAISED_CAP = 64_000
MOST_CUTS = 5
MOST_CUT_TOKENS = 150_000
"""With MOST_CUTS, the bound on the answers that one piece of work may have cut off in a row."""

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
        self._takeovers: dict[tuple[str, str], str] = {}

    @property
    def notes(self) -> list[str]:
        """For the receipt: who took over from whom, and why."""
        takeovers = sorted(self._takeovers.items())
        return [
            f"{successor} took over from {failed}: {cause.rstrip('.')}." for (successor, failed), cause in takeovers
        ]

    def providers(self, first: Sequence[str] = (), last: Sequence[str] = ()) -> list[Provider]:
        """Those still answering, in the pool's order but for the names to try first or last."""
        alive = (provider for provider in self._pool.providers if not self._models.health(provider).down)
        return sorted(alive, key=lambda provider: (provider.name not in first, provider.name in last))

    def lineup(self, providers: Sequence[Provider]) -> Lineup:
        return Lineup({provider: self._models.health(provider) for provider in providers}, self._takeovers)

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

        An unusable answer gets one corrective retry. A cut one does not if it is `divisible`: the caller asks for less.
        """
        sent, said = seat.resume(question), None
        try:
            said = await self._uncut(seat, sent, optional)
            value = read_answer(said.text, answer, self._mask)
        except ProviderError as error:
            correctable = {
                "malformed": True,
                "empty": True,
                "truncated": not divisible,
                "unenforced": not seat.stand_by(),
            }
            if not correctable.get(error.kind):
                raise
            sent = _corrected(sent, said, error)
            said = await self._uncut(seat, sent, optional)
            value = read_answer(said.text, answer, self._mask)
        seat.asked, seat.history = question, (*sent.turns, replace(said, text=value.model_dump_json()))
        return value

    async def _uncut(self, seat: Seat, question: Prompt, optional: bool) -> Turn:
        """The model's turn. If it is cut off, it is asked for again with a higher cap where there is one."""
        effort = self._config.effort or EFFORTS[self.tier]
        turns = tuple(replace(turn, text=self._mask(turn.text)) for turn in question.turns)
        system, shared = self._mask(question.system), self._mask(question.shared)
        question = replace(question, system=system, shared=shared, turns=turns, effort=effort)
        raised = replace(question, max_output_tokens=max(question.max_output_tokens, RAISED_CAP))
        try:
            needs_more = seat.health.was_cut or effort in ("xhigh", "max")
            reply = await self._in_time(seat, raised if needs_more else question, optional)
        except _Cut as cut:
            # After an earlier cut the call already had all that the budget allows.
            if seat.health.dialect.fitted(raised).max_output_tokens <= cut.cap or len(seat.cuts) > 1:
                raise
            reply = await self._in_time(seat, raised, optional)
        # What is signed cannot be masked, so an answer that holds a secret goes back as plain text.
        return Turn("assistant", reply.text, reply.verbatim if self._mask(reply.text) == reply.text else ())

    async def _in_time(self, seat: Seat, question: Prompt, optional: bool) -> Reply:
        """One call. Raises LimitReached at the deadline or when the budget is spent."""
        allowance = self._allowance
        try:
            async with allowance.until_deadline():
                await seat.wait_for_turn()
                return await self._metered(seat, question, optional)
        except TimeoutError:
            limit = f"The deadline of {allowance.minutes:g} minutes was reached: raise timeout_minutes, {OR_RUN_AGAIN}"
        except BudgetSpent:
            limit = f"The budget of {allowance.max_tokens:,} tokens was reached: raise max_tokens, {OR_RUN_AGAIN}"
            if price_of(seat.provider, self._config.prices):
                limit = allowance.out_of_money
        if not optional:
            self.limits_reached.add(limit)
        raise LimitReached

    async def _metered(self, seat: Seat, question: Prompt, optional: bool) -> Reply:
        """One call, paid for from the budget."""
        provider, health = seat.provider, seat.health
        price = price_of(provider, self._config.prices)

        def charge(tokens: Tokens) -> float:
            return cost(provider, price, tokens) if price else tokens.input + tokens.output

        size = prompt_tokens(question)
        wanted = Tokens(size, question.max_output_tokens, cache_write=size)
        budget = self._dollars if price else self._tokens
        call = Reservation(wanted, charge, share=not seat.cuts, optional=optional)

        async def pay_for_failures(wasted: Tokens) -> int:
            call.used = wasted
            budget.settle(call)
            await budget.reserve(call)
            return call.max_output

        await budget.reserve(call)
        if health.down:
            call.used = Tokens()
            budget.settle(call)
            raise health.down.with_traceback(None)
        question = replace(question, max_output_tokens=call.max_output)
        try:
            reply = await self._models.complete(provider, question, seat.stand_by, pay_for_failures)
            # A server that reports no usage must not make the budget endless.
            call.used = reply.tokens if reply.tokens.input else Tokens(size, estimate_tokens(reply.text))
        except ProviderError as error:
            call.used = error.tokens
            health.call_failed(error)
            if error.kind != "truncated":
                raise
            cap = health.dialect.fitted(question).max_output_tokens
            call.used = error.tokens if error.tokens.input else Tokens(size, cap)
            if call.max_output < min(wanted.output, LEAST_SHARE):
                raise BudgetSpent from None
            seat.cuts.append(call.used.output)
            if len(seat.cuts) < MOST_CUTS and sum(seat.cuts) < MOST_CUT_TOKENS:
                raise _Cut(str(error), cap) from None
            endless = ProviderError("endless", f"{error} again and again; lower effort or chunk_tokens")
            health.call_failed(endless)
            raise endless from None
        finally:
            budget.settle(call)
            usage = usage_of(provider, price, call.used)
            self.usage += usage
            self._allowance.usage += usage
        seat.cuts.clear()
        seat.end_turn()
        return reply


class _Cut(ProviderError):
    def __init__(self, message: str, cap: int) -> None:
        super().__init__("truncated", message)
        self.cap = cap


def _corrected(question: Prompt, said: Turn | None, error: ProviderError) -> Prompt:
    """The question again, with what was wrong. The faulty answer is shown too, if there is one and it is short."""
    correction = render("prompts/correction.j2", kind=error.kind, problem=str(error))
    if said and len(said.text) <= LONGEST_ECHO:
        return replace(question, turns=(*question.turns, said, Turn("user", correction)))
    *earlier, last = question.turns
    return replace(question, turns=(*earlier, Turn("user", f"{last.text}\n\n{correction}")))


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
