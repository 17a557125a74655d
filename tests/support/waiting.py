"""Tests wait on conditions. The timeout only bounds a failure, so it is generous."""

import asyncio
import inspect
import time

PATIENCE = 60
POLL = 0.02


def wait_for(condition, what="", timeout=PATIENCE):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(POLL)
    return value


async def eventually(condition, what="", timeout=PATIENCE):
    """`wait_for` inside an event loop. The condition may be a coroutine function."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        await asyncio.sleep(POLL)
