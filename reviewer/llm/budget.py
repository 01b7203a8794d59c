"""The limits on what a run may spend. They are checked before each call, not after."""

import asyncio
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from reviewer.domain.result import Usage
from reviewer.llm.model import Tokens
from reviewer.llm.prices import EXPECTED_OUTPUT

LEAST_SHARE = 8000
"""The smallest output cap that a call is given so that others can run beside it."""


@dataclass
class Balance:
    left: float


class Allowance:
    """The money, tokens and time of one command or job. Sessions that follow one another can share it."""

    def __init__(self, max_cost: float, max_tokens: int, minutes: float) -> None:
        self.max_cost, self.max_tokens, self.minutes = max_cost, max_tokens, minutes
        self.dollars = Balance(max_cost)
        self.tokens = Balance(max_tokens)
        """For the models that have no price."""
        self.usage = Usage()
        self._deadline = time.monotonic() + minutes * 60

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()


class BudgetSpent(Exception):
    pass


@dataclass
class Grant:
    max_output: int
    used: Tokens
    """Until the provider says otherwise, a call that was sent is charged for its input."""


class Budget:
    """Draws on a balance within one session.

    A call holds its worst case while it runs, so that concurrent calls cannot overshoot together. Where the
    balance cannot hold every call's full cap, they run together with smaller caps instead of one after another.
    """

    def __init__(self, balance: Balance) -> None:
        self._balance = balance
        self._running = 0
        self._waiting = 0
        self._spent = False
        self._queue = asyncio.Lock()
        self._released = asyncio.Event()

    @asynccontextmanager
    async def spend(
        self, wanted: Tokens, charge: Callable[[Tokens], float], *, share: bool = True, optional: bool = False
    ) -> AsyncIterator[Grant]:
        """A call that does not `share` waits for its full cap, or for all that is left. Raises BudgetSpent."""

        def worst(output: int) -> float:
            return charge(Tokens(wanted.input, output, cache_write=wanted.cache_write))

        def most_within(amount: float) -> int:
            return bisect_right(range(1, wanted.output + 1), amount, key=worst)

        enough = min(wanted.output, LEAST_SHARE) if share else wanted.output
        self._waiting += 1
        try:
            # Calls that start together are all counted before the first takes its share.
            await asyncio.sleep(0)
            async with self._queue:
                while worst(enough) > self._balance.left and self._running:
                    self._released.clear()
                    await self._released.wait()
                fair = max(enough, most_within(self._balance.left / self._waiting))
                output = min(fair, most_within(self._balance.left))
                if self._spent or output < min(wanted.output, EXPECTED_OUTPUT):
                    # Once one call is refused all later ones are, so that work stops in the order of its risk.
                    self._spent |= not optional
                    raise BudgetSpent
                self._balance.left -= worst(output)
                self._running += 1
        finally:
            self._waiting -= 1
        grant = Grant(output, Tokens(wanted.input))
        try:
            yield grant
        finally:
            self._balance.left += worst(output) - charge(grant.used)
            self._running -= 1
            self._released.set()
