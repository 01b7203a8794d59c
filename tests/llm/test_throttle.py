import asyncio
from contextlib import suppress

from reviewer.llm.failures import Throttled
from reviewer.llm.throttle import Throttle


async def width(throttle, calls, refusal=None):
    """Makes the calls together, and gives the most that were let in at once."""
    inside, widest = 0, 0

    async def call():
        nonlocal inside, widest
        with suppress(Throttled):
            async with throttle.slot():
                inside += 1
                widest = max(widest, inside)
                await asyncio.sleep(0.01)
                inside -= 1
                if refusal:
                    raise refusal

    await asyncio.gather(*(call() for _ in range(calls)))
    await asyncio.sleep(0.01)
    return widest


def test_a_burst_of_rate_limits_halves_the_concurrency_once_and_answers_win_it_back():
    async def run():
        throttle, limited = Throttle(), Throttled("rate limited", 0.001)
        widths = [await width(throttle, *round) for round in ((16, limited), (8, limited), (5,))]
        await width(throttle, 150)
        return [*widths, await width(throttle, 40)]

    assert asyncio.run(run()) == [16, 8, 4, 16]
