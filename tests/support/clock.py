"""An event loop that skips its waits, so that minutes of backoff take no time."""

import asyncio
import selectors


class _Selector(selectors.DefaultSelector):
    skipped = 0.0

    def select(self, timeout=None):
        # The loop always watches its own wake-up socket. With any other open, a server may be about to answer.
        if timeout and len(self.get_map()) == 1:
            self.skipped += timeout
            timeout = 0
        return super().select(timeout)


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self, clock):
        super().__init__(selector := _Selector())
        self._skipping = selector
        clock.now = self.time

    def time(self):
        return super().time() + self._skipping.skipped


class FastForward(asyncio.DefaultEventLoopPolicy):
    """`now()` is the time on the latest loop. Not for code that awaits a thread or a process under a timeout."""

    def new_event_loop(self):
        return _Loop(self)
