"""Failover: who answers a question, and who takes over when that one cannot."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from reviewer.llm.failures import HandedOver
from reviewer.llm.model import Provider, ProviderError
from reviewer.llm.throttle import now

OUTAGE_AFTER = 5
MOST_CUTS = 5
MOST_CUT_TOKENS = 150_000
"""With MOST_CUTS, the bound on the answers that one seat may have cut off in a row."""

T = TypeVar("T")


@dataclass(eq=False)
class Seat:
    """One provider's go at one piece of work, which may take several questions."""

    provider: Provider
    stand_by: Callable[[], bool]
    """Whether another provider could take over just now."""
    cuts: list[int] = field(default_factory=list)
    """The output tokens of each answer that was cut off since the last whole one."""


@dataclass
class Health:
    """What a session has learnt about its providers."""

    down: dict[Provider, ProviderError] = field(default_factory=dict)
    """Plainly out, and not waited for again."""
    suspended: dict[Provider, float] = field(default_factory=dict)
    """Gave way and has not answered since, so the others are asked first. With when it may be asked again."""
    takeovers: dict[tuple[str, str], str] = field(default_factory=dict)
    """For the names of the one who answered and the one who failed, the cause."""
    _failures_in_a_row: dict[Provider, int] = field(default_factory=dict)
    _has_answered: set[Provider] = field(default_factory=set)
    _was_cut: set[Provider] = field(default_factory=set)
    _trials: dict[Provider, tuple[Seat, asyncio.Event]] = field(default_factory=dict)
    """For a provider on trial, the one seat that may call it, and the end of its turn."""
    _endless: bool = False
    """A seat has reached the bound on cut answers, and no model has finished one since."""

    def is_ready(self, provider: Provider) -> bool:
        return provider not in self.down and self.suspended.get(provider, 0) <= now()

    def _is_on_trial(self, provider: Provider) -> bool:
        """Whether it may be a model that never finishes. Not in an outage, which each seat would wait out anew."""
        is_out = provider in self.suspended or self._failures_in_a_row.get(provider)
        return (provider in self._was_cut or self._endless) and not (provider in self._has_answered or is_out)

    async def wait_for_turn(self, seat: Seat) -> None:
        """Lets one seat at a time call a provider on trial, or every role and chunk would pay for its failure."""
        while self._is_on_trial(seat.provider):
            holder, ended = self._trials.setdefault(seat.provider, (seat, asyncio.Event()))
            if holder is seat:
                return
            await ended.wait()

    def end_turn(self, seat: Seat) -> None:
        holder, _ = self._trials.get(seat.provider, (None, None))
        if holder and (holder is seat or seat.provider in self._has_answered):
            self._trials.pop(seat.provider)[1].set()

    def answered(self, seat: Seat) -> None:
        self._failures_in_a_row[seat.provider] = 0
        self.suspended.pop(seat.provider, None)
        self._has_answered.add(seat.provider)
        self.end_turn(seat)
        seat.cuts.clear()
        self._endless = False

    def check_cut(self, seat: Seat, cut: ProviderError, tokens: int) -> None:
        """Counts a cut answer, and raises if there were too many to go on asking with a higher cap or less input."""
        seat.cuts.append(tokens)
        self._was_cut.add(seat.provider)
        self._endless |= len(seat.cuts) >= MOST_CUTS or sum(seat.cuts) >= MOST_CUT_TOKENS
        if self._endless:
            error = ProviderError("endless", f"{cut} again and again; lower effort or chunk_tokens")
            if seat.provider not in self._has_answered:
                self.down[seat.provider] = error
            raise error from None

    def failed(self, provider: Provider, error: ProviderError) -> None:
        if isinstance(error, HandedOver):
            self.suspended[provider] = error.back_at
            return
        failures = self._failures_in_a_row.get(provider, 0) + (error.kind == "unavailable")
        self._failures_in_a_row[provider] = failures
        if error.kind == "rejected" or failures >= OUTAGE_AFTER:
            self.down[provider] = error


class Lineup:
    """The providers for one piece of work, in order of preference. Its seats share them, so none fills two."""

    def __init__(self, providers: Iterable[Provider], health: Health) -> None:
        self._waiting = sorted(providers, key=health.suspended.__contains__)
        self._health = health

    async def fill(self, work: Callable[[Seat], Awaitable[T]]) -> T:
        """Fills one seat with the first provider to finish the work. Raises what the last one raised."""
        failure = ProviderError("unavailable", "no provider is available")
        causes: dict[Provider, str] = {}
        while self._waiting:
            provider = self._waiting.pop(0)
            seat = Seat(provider, self._has_stand_by)
            try:
                done = await work(seat)
            except ProviderError as error:
                failure, causes[provider] = error, str(error)
                # The stand-by may fail as well, or go to another seat, and this one may be back by then.
                if isinstance(error, HandedOver):
                    self._waiting.append(provider)
            else:
                for other, cause in causes.items():
                    if other != provider:
                        self._health.takeovers.setdefault((provider.name, other.name), cause)
                return done
            finally:
                self._health.end_turn(seat)
        raise failure

    def _has_stand_by(self) -> bool:
        return any(map(self._health.is_ready, self._waiting))
