"""Failover: who answers a question, and who takes over when that one cannot."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from reviewer.llm.failures import HandedOver
from reviewer.llm.health import Health
from reviewer.llm.model import Prompt, Provider, ProviderError, Turn

T = TypeVar("T")


@dataclass(eq=False)
class Seat:
    """One provider working on one task, which may take several questions in turn."""

    provider: Provider
    health: Health
    stand_by: Callable[[], bool]
    """Whether another provider could take over just now."""
    cuts: list[int]
    """The output tokens of each answer that was cut off since the last whole one. A stand-by inherits them."""
    asked: Prompt | None = None
    """The last question that was answered, as the caller put it."""
    history: tuple[Turn, ...] = ()
    """That conversation as it really went: with any correction, and ending in the answer with its reasoning."""

    def resume(self, question: Prompt) -> Prompt:
        """A follow-up to the last question, put after the real history. Any other question is returned as it is.

        Vendors read their cache, and accept their reasoning back, only where nothing earlier has changed.
        """
        if replace(question, turns=question.turns[:-2]) != self.asked:
            return question
        return replace(question, turns=(*self.history, question.turns[-1]))


class Lineup:
    """The providers for one piece of work, in order of preference. Its seats share them, so none fills two."""

    def __init__(self, providers: Mapping[Provider, Health], takeovers: dict[tuple[str, str], str]) -> None:
        self._health = providers
        self._waiting = sorted(providers, key=lambda provider: providers[provider].handed_over)
        self._takeovers = takeovers
        """The cause of each takeover, by the names of the provider that answered and the one that failed."""

    async def fill(self, work: Callable[[Seat], Awaitable[T]]) -> T:
        """Fills one seat with the first provider to finish the work. Raises what the last one raised."""
        failure = ProviderError("unavailable", "no provider is available")
        causes: dict[Provider, str] = {}
        cuts: list[int] = []
        while self._waiting:
            provider = self._waiting.pop(0)
            seat = Seat(provider, self._health[provider], self._has_stand_by, cuts)
            try:
                done = await work(seat)
            except ProviderError as error:
                failure, causes[provider] = error, str(error)
                # The stand-by may fail as well, or go to another seat, and this one may be back by then.
                if isinstance(error, HandedOver):
                    self._waiting.append(provider)
            else:
                for other in causes.keys() - {provider}:
                    self._takeovers.setdefault((provider.name, other.name), causes[other])
                return done
            finally:
                seat.health.end_turn(seat)
        raise failure

    def _has_stand_by(self) -> bool:
        return any(self._health[provider].is_ready for provider in self._waiting)
