"""How many calls one provider gets at once: halved by a rate limit, and won back one at a time."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from reviewer.llm.failures import Throttled, Transient

MAX_CONCURRENCY = 16
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 16.0


def backoff(failures: int, named: float | None) -> float:
    """Seconds to wait after so many failures in a row. They double, from the time that the server named if it did."""
    pause = min((named or FIRST_PAUSE) * 2.0 ** min(failures - 1, 30), LONGEST_PAUSE)
    return max(pause * random.uniform(0.7, 1), named or 0)


def now() -> float:
    return asyncio.get_running_loop().time()


class Throttle:
    def __init__(self) -> None:
        self._limit = float(MAX_CONCURRENCY)
        self._running = 0
        self._round = 0
        self._refusals = 0
        """Rounds of rate limits with no answer between them."""
        self._refusal = ""
        self._allowed_at = 0.0
        """The earliest time that the server named."""
        self.resume_at = 0.0
        """When our own backoff ends, which is never earlier."""
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Admits calls in the order they came, which is riskiest first. Raises Throttled while a rate limit lasts."""
        async with self._queue:
            while now() >= self.resume_at and self._running >= int(self._limit):
                self._changed.clear()
                await self._changed.wait()
            if now() < self.resume_at:
                raise Throttled(self._refusal, max(0, self._allowed_at - now()))
        began = self._round
        self._running += 1
        try:
            yield
        except Throttled as refusal:
            self._back_off(refusal, began)
            raise
        else:
            self._refusals = 0
            self._limit = min(MAX_CONCURRENCY, self._limit + 1 / self._limit)
        finally:
            self._running -= 1
            self._changed.set()

    def hold(self, refusal: Transient) -> None:
        """Admits no call before the time that the server named."""
        self._refusal = str(refusal)
        self._allowed_at = max(self._allowed_at, now() + (refusal.wait or 0))
        self.resume_at = max(self.resume_at, self._allowed_at)

    def _back_off(self, refusal: Throttled, began: int) -> None:
        self.hold(refusal)
        # Calls that were already under way report the same limit again, and must not halve it again.
        if began == self._round:
            self._round += 1
            self._refusals += 1
            self._limit = max(1.0, self._limit / 2)
            self.resume_at = max(self.resume_at, now() + backoff(self._refusals, refusal.wait))
