"""The event loop of a process that hosts a supervisor."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")

_LAST_WAIT = 2.0


def run_to_the_end(main: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`, which would wait for ever for a task that ignores its cancellation."""
    loop = uvloop.new_event_loop()
    try:
        return loop.run_until_complete(main)
    finally:
        if left := asyncio.all_tasks(loop):
            for task in left:
                task.cancel()
            loop.run_until_complete(asyncio.wait(left, timeout=_LAST_WAIT))
        loop.close()
