"""The one place where a model is called: it finds the route, rides out passing faults and learns each dialect."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Protocol, cast

from reviewer.llm.dialect import Dialect
from reviewer.llm.failures import HandedOver, Objection, Stalled, Throttled, Transient, Unreachable
from reviewer.llm.model import AwsKeys, Federation, LocalProgram, Prompt, Provider, ProviderError, Reply, Tokens
from reviewer.llm.prompts import prompt_tokens
from reviewer.llm.throttle import Throttle, backoff, now
from reviewer.llm.transport import Attempt, Http

STAND_BY_AFTER = 15.0
REPORTED_PAUSE = 2.0
"""Seconds of pause from which the user is told of an outage."""
MOST_WASTE = 32_000
"""What a call's failed attempts may cost before it is given up, in output tokens. Five of input count as one."""

_SIGN_INS = {AwsKeys: "aws", Federation: "oidc", LocalProgram: "claude_cli"}

log = logging.getLogger(__name__)


class Route(Protocol):
    """A module of `providers`. It is imported on its first call."""

    async def send(self, attempt: Attempt) -> Reply:
        """Raises Transient to be tried again, Objection to be tried in a plainer dialect, or any ProviderError."""


@dataclass(frozen=True)
class Timeouts:
    """How long a call waits, in seconds."""

    silence: float
    """For a provider that finishes no answer, while this call's stream brings nothing new."""
    idle: float
    """Between two bytes of a stream."""
    outage: float
    """For a provider that keeps failing, when no other can take over."""

    @classmethod
    def within(cls, time_limit: float) -> "Timeouts":
        """Shares of the run's time limit, so that a stand-by always has time left."""
        return cls(silence=time_limit / 3, idle=time_limit / 5, outage=time_limit / 5)


@asynccontextmanager
async def connect(
    timeouts: Timeouts, progress: Callable[[str], None] = lambda message: None
) -> AsyncIterator["ModelClient"]:
    async with AsyncExitStack() as closing:
        yield ModelClient(Http(closing), timeouts, progress)


@dataclass
class _ProviderState:
    """What the calls to one provider share."""

    dialect: Dialect
    throttle: Throttle = field(default_factory=Throttle)
    answered_at: float = -math.inf
    failing_since: float = -math.inf
    failed_at: float = -math.inf
    told: bool = False
    """The user knows of the present outage."""

    def fail(self, forget_after: float) -> None:
        """Records a failure.

        It starts a new outage after an answer, or after `forget_after` seconds with no failure.
        """
        if self.answered_at >= self.failed_at or now() - self.failed_at > forget_after:
            self.failing_since, self.told = now(), False
        self.failed_at = now()

    @asynccontextmanager
    async def watch(self, seconds: float) -> AsyncIterator[Callable[[], None]]:
        """Raises TimeoutError after `seconds` with no progress.

        An answer to any call counts as progress, since a local server takes calls one at a time.
        """
        loop = asyncio.get_running_loop()
        heard_at = now()
        alarm: asyncio.TimerHandle

        def progressed() -> None:
            nonlocal heard_at
            heard_at = now()

        def check() -> None:
            nonlocal alarm
            if now() < (due := max(heard_at, self.answered_at) + seconds):
                alarm = loop.call_at(due, check)
            else:
                clock.reschedule(now())

        async with asyncio.timeout(None) as clock:
            alarm = loop.call_later(seconds, check)
            try:
                yield progressed
            finally:
                alarm.cancel()


class ModelClient:
    def __init__(self, http: Http, timeouts: Timeouts, progress: Callable[[str], None]) -> None:
        self._http, self._timeouts, self._progress = http, timeouts, progress
        self._lanes: dict[Provider, _ProviderState] = {}

    async def complete(
        self,
        provider: Provider,
        prompt: Prompt,
        stand_by: Callable[[], bool] = lambda: False,
        pay_for_failures: Callable[[Tokens], Awaitable[int]] | None = None,
    ) -> Reply:
        """One answer, with the tokens of all its attempts. Raises ProviderError; safe to cancel.

        `stand_by` says whether another model could take over just now. `pay_for_failures` is told what the failed
        attempts have used, such as streams that broke, and returns the output cap that the next may have.
        """
        lane = self._lane(provider)
        dialect = known = lane.dialect
        wasted, failures, since = Tokens(), 0, math.inf
        while True:
            fitted = dialect.fitted(prompt)
            try:
                reply = await self._attempt(provider, fitted, dialect, stand_by)
                break
            except ProviderError as error:
                failure, used, pause = error, error.tokens, 0.0
            failure.tokens = wasted = wasted + used
            if isinstance(failure, Objection) and (plainer := dialect.after(failure, fitted)):
                dialect = plainer
            elif isinstance(failure, Transient) and wasted.input // 5 + wasted.output <= MOST_WASTE:
                failures, since = failures + 1, min(since, now())
                pause = self._pause(lane, failure, failures, since, stand_by())
            else:
                # A model that wrote anything has accepted the request.
                if used.output and dialect != known and not isinstance(failure, Objection):
                    lane.dialect = dialect
                raise failure
            if pause >= REPORTED_PAUSE and not lane.told:
                lane.told = True
                self._progress(f"waiting for {provider.name} ({failure})")
            if pay_for_failures and used != Tokens():
                prompt = replace(prompt, max_output_tokens=await pay_for_failures(wasted))
            await asyncio.sleep(pause)
        if dialect != known:
            lane.dialect = dialect
        return Reply(reply.text, wasted + reply.tokens)

    def output_cap(self, provider: Provider, prompt: Prompt) -> int:
        """As much of the prompt's cap as the provider is known to allow."""
        return self._lane(provider).dialect.fitted(prompt).max_output_tokens

    def _lane(self, provider: Provider) -> _ProviderState:
        if provider not in self._lanes:
            self._lanes[provider] = _ProviderState(Dialect(chat=provider.kind == "compatible"))
        return self._lanes[provider]

    def _pause(self, lane: _ProviderState, error: Transient, failures: int, since: float, stand_by: bool) -> float:
        """How long to wait before trying again a call that has been failing `since`. Raises if that is no use."""
        if isinstance(error, Unreachable):
            if failures > 1:
                raise error
            return 0.1
        lane.fail(forget_after=self._timeouts.outage)
        pause = backoff(failures, error.wait)
        if isinstance(error, Throttled):
            # A queue that still moves is no outage.
            since, pause = max(since, lane.answered_at), lane.throttle.resume_at - now()
        earliest = now() + (error.wait or 0)
        give_up_at = min(since, lane.failing_since) + self._timeouts.outage
        if earliest >= give_up_at:
            raise error
        if stand_by:
            give_up_at = min(give_up_at, since + STAND_BY_AFTER)
            if earliest >= give_up_at or isinstance(error, Stalled):
                lane.throttle.hold(error)
                raise HandedOver(error, back_at=earliest)
        return min(pause, give_up_at - now())

    async def _attempt(
        self, provider: Provider, prompt: Prompt, dialect: Dialect, stand_by: Callable[[], bool]
    ) -> Reply:
        route = _route(provider)
        lane, timeouts = self._lane(provider), self._timeouts
        used = Tokens()

        def pinged() -> None:
            nonlocal used
            used = used if used.input else Tokens(prompt_tokens(prompt))
            # A stream that only pings is worth all the time there is, unless another model could use it.
            if not stand_by():
                progressed()

        try:
            async with lane.watch(timeouts.silence) as progressed, lane.throttle.slot():
                attempt = Attempt(provider, prompt, dialect, self._http, timeouts.idle, progressed, pinged)
                return await _logged(route, attempt, lane)
        except TimeoutError:
            # Not tried again: the model may have run, and the time is better spent on a stand-by.
            raise ProviderError("unavailable", f"no answer within {timeouts.silence:g} seconds", used) from None


def _route(provider: Provider) -> Route:
    if provider.login:
        name = _SIGN_INS[type(provider.login)]
    else:
        name = "vertex" if provider.kind == "vertex" else provider.protocol
    return cast(Route, import_module(f"reviewer.llm.providers.{name}"))


async def _logged(route: Route, attempt: Attempt, lane: _ProviderState) -> Reply:
    started, tokens, outcome = now(), Tokens(), "cancelled"
    try:
        reply = await route.send(attempt)
    except ProviderError as error:
        tokens, outcome = error.tokens, f"{error.kind}: {error}"
        raise
    else:
        tokens, outcome, lane.answered_at = reply.tokens, "answered", now()
        return reply
    finally:
        prompt = attempt.prompt
        log.debug(
            "%s, %s (%s, effort %s, cap %d): %d tokens in, %d out, %.1f s, %s",
            *(attempt.provider.name, prompt.schema_name, attempt.dialect.form, prompt.effort or "default"),
            *(prompt.max_output_tokens, tokens.input, tokens.output, now() - started, outcome),
        )
