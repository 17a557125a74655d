import asyncio
from contextlib import suppress


class Changes:
    """A count of changes to wait on. Note `count` before looking, and no change after the look can be missed."""

    def __init__(self) -> None:
        self.count = 0
        self.is_closed = False
        self._next = asyncio.Event()

    def announce(self) -> None:
        self.count += 1
        self._next.set()
        self._next = asyncio.Event()

    def close(self) -> None:
        """Tells those who would follow the changes for ever to leave."""
        self.is_closed = True
        self.announce()

    async def after(self, seen: int, timeout: float) -> None:
        if self.count == seen:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._next.wait()
