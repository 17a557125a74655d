"""Wait for whichever of several things happens first, and leave no task behind."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from watchkeep.processes.shielding import finish_anyway


async def first_of(*rivals: Coroutine[Any, Any, object]) -> None:
    """Return or raise as the first to end does, once the others are cancelled. Argument order settles a tie."""
    tasks = [asyncio.create_task(rival) for rival in rivals]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await finish_anyway(asyncio.gather(*tasks, return_exceptions=True))
    next(task for task in tasks if task in done).result()
