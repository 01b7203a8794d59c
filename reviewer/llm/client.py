"""One call to one model: it finds the route, and holds the only loop that retries."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Protocol, TypeGuard, cast

from reviewer.llm.dialect import Dialect
from reviewer.llm.failures import Objection, Transient, Unreachable
from reviewer.llm.health import Health, now
from reviewer.llm.model import AwsKeys, Federation, LocalProgram, Prompt, Provider, ProviderError, Reply, Tokens
from reviewer.llm.prompts import prompt_tokens
from reviewer.llm.transport import Attempt, Http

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
    """With nothing new in this call's stream, and no answer to any other call."""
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


class ModelClient:
    def __init__(self, http: Http, timeouts: Timeouts, progress: Callable[[str], None]) -> None:
        self._http, self._timeouts, self._progress = http, timeouts, progress
        self._health: dict[Provider, Health] = {}

    def health(self, provider: Provider) -> Health:
        if provider not in self._health:
            self._health[provider] = Health(Dialect(chat=provider.kind == "compatible"), self._timeouts.outage)
        return self._health[provider]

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
        health = self.health(provider)
        # Other calls take over a plainer dialect only once it has worked.
        dialect = known = health.dialect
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
            elif isinstance(failure, Unreachable) and not failures:
                failures, pause = 1, 0.1
            elif _is_worth_a_wait(failure):
                failures, since = failures + 1, min(since, now())
                pause = health.pause_after(failure, failures, since, stand_by())
            else:
                # A model that wrote anything has accepted the request.
                if used.output and dialect != known and not isinstance(failure, Objection):
                    health.dialect = dialect
                raise failure
            if pause >= REPORTED_PAUSE and not health.outage_reported:
                health.outage_reported = True
                self._progress(f"waiting for {provider.name} ({failure})")
            if pay_for_failures and used != Tokens():
                prompt = replace(prompt, max_output_tokens=await pay_for_failures(wasted))
            await asyncio.sleep(pause)
        if dialect != known:
            health.dialect = dialect
        return replace(reply, tokens=wasted + reply.tokens)

    async def _attempt(
        self, provider: Provider, prompt: Prompt, dialect: Dialect, stand_by: Callable[[], bool]
    ) -> Reply:
        route, timeouts = _route(provider), self._timeouts
        used = Tokens()

        def pinged() -> None:
            nonlocal used
            used = used if used.input else Tokens(prompt_tokens(prompt))
            # A stream that only pings is worth all the time there is, unless another model could use it.
            if not stand_by():
                progressed()

        try:
            async with self.health(provider).attempt(timeouts.silence) as progressed:
                attempt = Attempt(provider, prompt, dialect, self._http, timeouts.idle, progressed, pinged)
                return await _logged(route, attempt)
        except TimeoutError:
            # Not tried again: the model may have run, and the time is better spent on a stand-by.
            raise ProviderError("unavailable", f"no answer within {timeouts.silence:g} seconds", used) from None


def _is_worth_a_wait(failure: ProviderError) -> TypeGuard[Transient]:
    waste = failure.tokens.input // 5 + failure.tokens.output
    return isinstance(failure, Transient) and not isinstance(failure, Unreachable) and waste <= MOST_WASTE


def _route(provider: Provider) -> Route:
    if provider.login:
        name = _SIGN_INS[type(provider.login)]
    else:
        name = "vertex" if provider.kind == "vertex" else provider.protocol
    return cast(Route, import_module(f"reviewer.llm.providers.{name}"))


async def _logged(route: Route, attempt: Attempt) -> Reply:
    started, tokens, outcome = now(), Tokens(), "cancelled"
    try:
        reply = await route.send(attempt)
    except ProviderError as error:
        tokens, outcome = error.tokens, f"{error.kind}: {error}"
        raise
    else:
        tokens, outcome = reply.tokens, "answered"
        return reply
    finally:
        prompt = attempt.prompt
        log.debug(
            "%s, %s (%s, effort %s, cap %d): %d tokens in, %d out, %.1f s, %s",
            *(attempt.provider.name, prompt.schema_name, attempt.dialect.form, prompt.effort or "default"),
            *(prompt.max_output_tokens, tokens.input, tokens.output, now() - started, outcome),
        )
