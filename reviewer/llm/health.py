"""What a run has learnt about one provider, and so when it may be called, how often, and for how long.

Every call to the provider shares this. Nothing else keeps a provider's state.
"""

import asyncio
import math
import random
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from reviewer.llm.dialect import Dialect
from reviewer.llm.failures import HandedOver, Stalled, Throttled, Transient
from reviewer.llm.model import ProviderError

MAX_CONCURRENCY = 16
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 16.0
STAND_BY_AFTER = 15.0
MOST_LOST_CALLS = 5


def now() -> float:
    return asyncio.get_running_loop().time()


def backoff(failures: int, named: float | None) -> float:
    """Seconds to wait after so many failures in a row. They double, from the time that the server named if it did."""
    pause = min((named or FIRST_PAUSE) * 2.0 ** min(failures - 1, 30), LONGEST_PAUSE)
    return max(pause * random.uniform(0.7, 1), named or 0)


class Health:
    def __init__(self, dialect: Dialect, patience: float) -> None:
        self.dialect = dialect
        self.down: ProviderError | None = None
        """Why it is not called again in this run."""
        self.handed_over = False
        """It gave way to a stand-by and has not answered since, so the others are asked first."""
        self.was_cut = False
        self.trial = asyncio.Lock()
        """Held by the one seat that may call it while it `may_never_finish`."""
        self.outage_reported = False
        self._patience = patience
        """Seconds for which an outage is waited out."""
        self._answered_at = self._failed_at = self._outage_began = -math.inf
        self._lost_calls = 0
        self._limit, self._running = float(MAX_CONCURRENCY), 0
        self._rate_limits = 0
        self._hold = ""
        """The failure that keeps all calls back until `_held_until`. The server itself named `_allowed_at`."""
        self._held_until = self._allowed_at = 0.0
        self._queue, self._freed = asyncio.Lock(), asyncio.Event()
        self._on_answer: set[Callable[[], None]] = set()

    @property
    def _has_answered(self) -> bool:
        return self._answered_at > -math.inf

    @property
    def is_ready(self) -> bool:
        """Whether it could take over from another provider just now."""
        return not self.down and self._allowed_at <= now()

    @property
    def may_never_finish(self) -> bool:
        """Whether all its answers so far were cut off. Not in an outage, which each seat would wait out in turn."""
        return self.was_cut and not (self._has_answered or self.handed_over or self._lost_calls)

    @asynccontextmanager
    async def attempt(self, silence: float) -> AsyncIterator[Callable[[], None]]:
        """Admits one attempt and records how it ends. Yields the function by which it reports progress.

        Raises TimeoutError after `silence` seconds with no progress. An answer to any other call counts as progress,
        since a local server takes calls one at a time.
        """

        def progressed() -> None:
            if not clock.expired():
                clock.reschedule(now() + silence)

        self._on_answer.add(progressed)
        try:
            async with asyncio.timeout(silence) as clock, self._place():
                yield progressed
        finally:
            self._on_answer.remove(progressed)
        self._answered_at, self.handed_over = now(), False
        self._lost_calls = self._rate_limits = 0
        self._limit = min(MAX_CONCURRENCY, self._limit + 1 / self._limit)
        for waiting_call_progressed in self._on_answer:
            waiting_call_progressed()

    def pause_after(self, error: Transient, failures: int, since: float, stand_by: bool) -> float:
        """Seconds until the next attempt of a call that has failed so often `since` then. Raises if it should end."""
        if self._answered_at >= self._failed_at or now() - self._failed_at > self._patience:
            self._outage_began, self.outage_reported = now(), False
        self._failed_at = now()
        pause = backoff(failures, error.wait)
        if isinstance(error, Throttled):
            # While other calls are answered, a rate limit is a queue and not an outage.
            since, pause = max(since, self._answered_at), self._held_until - now()
        earliest = now() + (error.wait or 0)
        give_up_at = min(since, self._outage_began) + self._patience
        if earliest >= give_up_at:
            raise error
        if stand_by:
            give_up_at = min(give_up_at, since + STAND_BY_AFTER)
            if earliest >= give_up_at or isinstance(error, Stalled):
                self.handed_over = True
                self._hold_calls(error, error.wait or 0)
                raise HandedOver("unavailable", str(error), error.tokens)
        return min(pause, give_up_at - now())

    def call_failed(self, error: ProviderError) -> None:
        """Records a call that has ended with no answer, after all its attempts."""
        self.was_cut |= error.kind == "truncated"
        if error.kind == "unavailable" and not isinstance(error, HandedOver):
            self._lost_calls += 1
        never_finishes = error.kind == "endless" and not self._has_answered
        if error.kind == "rejected" or never_finishes or self._lost_calls >= MOST_LOST_CALLS:
            self.down = self.down or error

    @asynccontextmanager
    async def _place(self) -> AsyncIterator[None]:
        """Admits calls in the order they came, which is riskiest first. Raises Throttled while calls are held."""
        async with self._queue:
            while now() >= self._held_until and self._running >= int(self._limit):
                self._freed.clear()
                await self._freed.wait()
            if now() < self._held_until:
                raise Throttled(self._hold, max(0, self._allowed_at - now()))
        earlier_limits = self._rate_limits
        self._running += 1
        try:
            yield
        except Throttled as error:
            # Calls that were under way together report the same limit, which halves the concurrency only once.
            if self._rate_limits <= earlier_limits:
                self._rate_limits += 1
                self._limit = max(1.0, self._limit / 2)
            self._hold_calls(error, backoff(self._rate_limits, error.wait))
            raise
        finally:
            self._running -= 1
            self._freed.set()

    def _hold_calls(self, error: Transient, seconds: float) -> None:
        self._hold = str(error)
        self._allowed_at = max(self._allowed_at, now() + (error.wait or 0))
        self._held_until = max(self._held_until, now() + seconds)
