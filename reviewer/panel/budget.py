"""A cap on spending that is checked before each call, not after."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from reviewer.planning.estimate import EXPECTED_OUTPUT
from reviewer.providers.model import Tokens


class BudgetSpent(Exception):
    pass


@dataclass
class Grant:
    max_output: int
    used: Tokens
    """Until the provider says otherwise, a call that was sent is charged for its input."""


class Budget:
    """A call holds its worst case while it runs, so that concurrent calls cannot overshoot together."""

    def __init__(self, cap: float) -> None:
        self._left = cap
        self._running = 0
        self._spent = False
        self._queue = asyncio.Lock()
        self._released = asyncio.Event()

    @asynccontextmanager
    async def spend(self, wanted: Tokens, charge: Callable[[Tokens], float]) -> AsyncIterator[Grant]:
        def worst(output: int) -> float:
            return charge(Tokens(wanted.input, output, cache_write=wanted.cache_write))

        async with self._queue:
            while worst(wanted.output) > self._left and self._running:
                self._released.clear()
                await self._released.wait()
            output = wanted.output
            while worst(output) > self._left and output > EXPECTED_OUTPUT:
                output = max(output * 3 // 4, EXPECTED_OUTPUT)
            # Once one call is refused all later ones are, so that work stops in the order of its risk.
            self._spent |= worst(output) > self._left
            if self._spent:
                raise BudgetSpent
            self._left -= worst(output)
            self._running += 1
        grant = Grant(output, Tokens(wanted.input))
        try:
            yield grant
        finally:
            self._left += worst(output) - charge(grant.used)
            self._running -= 1
            self._released.set()
