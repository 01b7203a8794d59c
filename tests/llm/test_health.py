import asyncio
from contextlib import suppress

from reviewer.llm.dialect import Dialect
from reviewer.llm.failures import Throttled
from reviewer.llm.health import Health


async def width(health, calls, refusal=None):
    """Makes the calls together, and gives the most that were let in at once."""
    inside, widest = 0, 0

    async def call():
        nonlocal inside, widest
        with suppress(Throttled):
            async with health.attempt(silence=60):
                inside += 1
                widest = max(widest, inside)
                await asyncio.sleep(1)
                inside -= 1
                if refusal:
                    raise refusal

    await asyncio.gather(*(call() for _ in range(calls)))
    await asyncio.sleep(20)
    return widest


def test_a_burst_of_rate_limits_halves_the_concurrency_once_and_answers_win_it_back(fast_forward):
    async def run():
        health, limited = Health(Dialect(), patience=180), Throttled("rate limited")
        assert await width(health, 16, limited) == 16
        assert await width(health, 8, limited) == 8
        assert await width(health, 5) == 4
        await width(health, 150)
        assert await width(health, 40) == 16

    asyncio.run(run())
