"""The event loop of a process that hosts a supervisor."""

import asyncio
import gc
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")

_LAST_WAIT = 2.0
# At Python's own threshold, collections take a third of a busy server's time: the objects of a few dozen calls in
# flight outlive the young collections, and set off full ones.
_YOUNG_OBJECTS = 50_000


def run_to_the_end(main: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`, which would wait for ever for a task that ignores its cancellation."""
    gc.freeze()  # no collection need look at what was imported
    gc.set_threshold(_YOUNG_OBJECTS)
    loop = uvloop.new_event_loop()
    try:
        return loop.run_until_complete(main)
    finally:
        if left := asyncio.all_tasks(loop):
            for task in left:
                task.cancel()
            loop.run_until_complete(asyncio.wait(left, timeout=_LAST_WAIT))
        loop.close()
