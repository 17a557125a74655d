"""Clean-up that runs to its end, however often its caller is cancelled."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


async def finish_anyway(awaitable: Awaitable[T]) -> T:
    """Wait for `awaitable`, which must bound its own time, and only then raise a cancellation that came meanwhile."""
    # A task of its own is outside the caller's anyio cancel scopes, which would cancel each of its awaits.
    work = asyncio.ensure_future(awaitable)
    cancellation = None
    while not work.done():
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError as error:
            cancellation = cancellation or error
    if cancellation is None:
        return work.result()
    raise cancellation from None if work.cancelled() else work.exception()
