"""How many calls one provider gets at once: halved by a rate limit, and won back one at a time."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from reviewer.llm.failures import Throttled

MAX_CONCURRENCY = 16
MAX_REFUSALS = 6
"""Rounds of rate limits in a row, with no answer between them, before the provider is given up."""
MAX_WAIT = 90.0
"""Seconds that those rounds may ask us to wait in all. A rate limit's window is usually a minute."""


def backoff(failures: int) -> float:
    """Seconds to wait where the server named none: short, since a stand-by may be ready."""
    return 0.25 * min(failures, 3)


class Throttle:
    def __init__(self) -> None:
        self._limit = float(MAX_CONCURRENCY)
        self._running = 0
        self._round = 0
        self._refusals = 0
        self._waited = 0.0
        self._resume_at = 0.0
        self._refusal = ""
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    @property
    def exhausted(self) -> bool:
        return self._refusals >= MAX_REFUSALS or self._waited > MAX_WAIT

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Admits calls in the order they came, which is riskiest first. Raises Throttled when waiting is no use."""
        async with self._queue:
            await self._room()
        began = self._round
        self._running += 1
        try:
            yield
        except Throttled as refusal:
            self._back_off(refusal, began)
            raise
        else:
            self._refusals, self._waited = 0, 0.0
            self._limit = min(MAX_CONCURRENCY, self._limit + 1 / self._limit)
        finally:
            self._running -= 1
            self._changed.set()

    async def _room(self) -> None:
        while (pause := self._resume_at - time.monotonic()) > 0 or self._running >= int(self._limit):
            if pause > MAX_WAIT or (pause > 0 and self.exhausted):
                raise Throttled(self._refusal)
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(pause if pause > 0 else None):
                    await self._changed.wait()

    def _back_off(self, refusal: Throttled, began: int) -> None:
        # Calls that were already under way report the same limit again, and must not halve it again.
        if began == self._round:
            self._round += 1
            self._refusals += 1
            self._limit = max(1.0, self._limit / 2)
        now = time.monotonic()
        resume_at = max(self._resume_at, now + (refusal.wait or backoff(self._refusals)))
        self._waited += resume_at - max(self._resume_at, now)
        self._resume_at, self._refusal = resume_at, str(refusal)
