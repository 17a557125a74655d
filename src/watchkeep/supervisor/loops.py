"""The supervisor's own loops, each named and each restarted when it fails."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog

from watchkeep.store.changes import Changes

log = structlog.get_logger()

FIRST_BACKOFF = 1.0
LONGEST_BACKOFF = 60.0

# Does one pass, and returns the seconds after which the next is due even if nothing wakes it.
Step = Callable[[], Awaitable[float]]


class Loops:
    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def start(self, name: str, step: Step, wake: Changes) -> None:
        """Starting a loop twice starts one."""
        if name not in self._tasks:
            self._tasks[name] = asyncio.create_task(self._keep(name, step, wake), name=name)

    async def end(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _keep(self, name: str, step: Step, wake: Changes) -> None:
        backoff = FIRST_BACKOFF
        while True:
            seen = wake.count
            try:
                delay = await step()
            except Exception:
                log.exception("a loop failed", loop=name, restart_in=backoff)
                await asyncio.sleep(backoff)
                backoff = min(backoff * 2, LONGEST_BACKOFF)
            else:
                backoff = FIRST_BACKOFF
                await wake.after(seen, delay)
