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
    return widest


def test_a_burst_of_rate_limits_halves_the_concurrency_once_and_answers_win_it_back():
    async def run():
        throttle, limited = Throttle(), Throttled("rate limited", 0.001)
        widths = [await width(throttle, 16, limited), await width(throttle, 8, limited), await width(throttle, 5)]
        await width(throttle, 150)
        return [*widths, await width(throttle, 40)]

    assert asyncio.run(run()) == [16, 8, 4, 16]


def test_a_rate_limit_holds_back_calls_that_have_not_started():
    async def run():
        throttle = Throttle()
        await width(throttle, 1, Throttled("rate limited", 60))
        waiting = asyncio.create_task(width(throttle, 1))
        done, _ = await asyncio.wait([waiting], timeout=0.1)
        return done

    assert not asyncio.run(run())
