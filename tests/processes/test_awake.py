import asyncio
import time

import pytest

from watchkeep.processes.awake import awake_timeout
from watchkeep.processes.keeping.ladder import GAP, polls

LIMIT = 0.2
ASLEEP = LIMIT + GAP  # a blocked thread cannot tell that from being frozen


async def sleep_through(timeout):
    async with timeout(LIMIT):
        time.sleep(ASLEEP)
        await asyncio.sleep(LIMIT / 10)


async def test_time_asleep_fires_an_ordinary_timeout_but_not_this_one():
    await sleep_through(awake_timeout)
    with pytest.raises(TimeoutError):
        await sleep_through(asyncio.timeout)


@pytest.mark.parametrize("seconds", [0, 0.01])
async def test_time_awake_runs_out(seconds):
    with pytest.raises(TimeoutError):
        async with awake_timeout(seconds):
            await asyncio.Event().wait()


def test_a_grace_goes_on_after_a_sleep():
    grace = polls(LIMIT)
    next(grace), next(grace)
    time.sleep(ASLEEP)
    assert list(grace)
