"""How the seats for one role and chunk are filled. A debate starts as a consensus; its rounds come after merging."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from reviewer.domain.findings import Claim
from reviewer.domain.options import Strategy
from reviewer.llm.lineup import Lineup, Seat
from reviewer.llm.session import Unanswered

Read = Callable[[Seat, Sequence[Claim]], Awaitable[list[Claim]]]
"""Has a provider read the chunk, having been shown some earlier claims. Raises if it did not read all of it."""


async def _fill(read: Read, lineup: Lineup, shown: Sequence[Claim] = ()) -> list[Claim] | None:
    try:
        return await lineup.fill(lambda seat: read(seat, shown))
    except Unanswered:
        return None


async def _independent(read: Read, lineup: Lineup, seats: int, earlier: Sequence[Claim]) -> None:
    await asyncio.gather(*(_fill(read, lineup) for _ in range(seats)))


async def _in_turn(read: Read, lineup: Lineup, seats: int, earlier: Sequence[Claim]) -> None:
    so_far = list(earlier)
    for _ in range(seats):
        so_far += await _fill(read, lineup, tuple(so_far)) or []


async def _race(read: Read, lineup: Lineup, seats: int, earlier: Sequence[Claim]) -> None:
    async with asyncio.TaskGroup() as group:
        racers = [group.create_task(_fill(read, lineup)) for _ in range(seats)]
        for racer in asyncio.as_completed(racers):
            if await racer is not None:
                break
        for task in racers:
            task.cancel()


STRATEGIES: dict[Strategy, Callable[[Read, Lineup, int, Sequence[Claim]], Awaitable[None]]] = {
    "consensus": _independent,
    "debate": _independent,
    "pipeline": _in_turn,
    "fastest": _race,
}
