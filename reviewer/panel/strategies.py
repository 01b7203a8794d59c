"""How the seats for one role and chunk are filled. A debate starts as a consensus; its rounds come after merging."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence

from reviewer.domain.findings import Claim
from reviewer.domain.options import Strategy
from reviewer.llm.model import Provider
from reviewer.planning.plan import Seats

Read = Callable[[Provider, Sequence[Claim]], Awaitable[list[Claim] | None]]
"""Has a provider read the chunk, having been shown some earlier claims; None if it did not read all of it."""


async def _fill(read: Read, candidates: Iterator[Provider], shown: Sequence[Claim] = ()) -> list[Claim] | None:
    """One seat, failing over down the pool. Seats share the iterator, so no provider fills two."""
    for provider in candidates:
        if (claims := await read(provider, shown)) is not None:
            return claims
    return None


async def _independent(read: Read, seats: Seats) -> None:
    candidates = iter(seats.candidates)
    await asyncio.gather(*(_fill(read, candidates) for _ in range(seats.count)))


async def _in_turn(read: Read, seats: Seats) -> None:
    candidates = iter(seats.candidates)
    so_far: list[Claim] = []
    for _ in range(seats.count):
        so_far += await _fill(read, candidates, tuple(so_far)) or []


async def _race(read: Read, seats: Seats) -> None:
    candidates = iter(seats.candidates)
    async with asyncio.TaskGroup() as group:
        racers = [group.create_task(_fill(read, candidates)) for _ in range(seats.count)]
        for racer in asyncio.as_completed(racers):
            if await racer is not None:
                break
        for task in racers:
            task.cancel()


STRATEGIES: dict[Strategy, Callable[[Read, Seats], Awaitable[None]]] = {
    "consensus": _independent,
    "debate": _independent,
    "pipeline": _in_turn,
    "fastest": _race,
}
