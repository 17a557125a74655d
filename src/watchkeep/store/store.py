"""Runs functions in transactions, on threads of its own."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

from sqlalchemy import Connection, Executable, Row
from sqlalchemy.exc import DBAPIError

from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.store.changes import Changes
from watchkeep.store.migrate import migrate
from watchkeep.store.sqlite import Sqlite
from watchkeep.store.transaction import Transaction

T = TypeVar("T")
Clock = Callable[[], float]


class Store:
    """Use as `async with Store(...)`. Entering applies the migrations."""

    board: str  # the board's id

    def __init__(self, path: Path, clock: Clock = time.time) -> None:
        self.clock = clock
        self.changes = Changes()
        self._database = Sqlite(path)
        self._writer, self._reader = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    async def __aenter__(self) -> Self:
        try:
            self._writing, self._reading = self._database.connect(), self._database.connect()
            self._database.begin(self._writing, writes=True)
            self.board = migrate(self._writing)
            self._writing.commit()
        except DBAPIError as error:
            raise WatchkeepError(
                Code.UNAVAILABLE,
                f"The board {self._database.name} cannot be opened: {error.orig}.",
                "Check the file and the free space on its disk.",
            ) from error
        return self

    async def __aexit__(self, *_: object) -> None:
        for threads, connection in ((self._writer, self._writing), (self._reader, self._reading)):
            threads.shutdown()
            connection.close()

    async def read(self, function: Callable[[Transaction], T], deadline: float = 30) -> T:
        loop = asyncio.get_running_loop()
        result, _ = await loop.run_in_executor(self._reader, self._transact, self._reading, function, False)
        return result

    async def write(self, function: Callable[[Transaction], T], deadline: float = 30) -> T:
        loop = asyncio.get_running_loop()
        result, wakes = await loop.run_in_executor(self._writer, self._transact, self._writing, function, True)
        if wakes:
            self.changes.announce()
        return result

    def _transact(self, connection: Connection, function: Callable[[Transaction], T], writes: bool) -> tuple[T, bool]:
        def execute(statement: Executable, values: Mapping[str, Any] | None = None) -> Sequence[Row[Any]]:
            result = connection.execute(statement, values)
            return result.all() if result.returns_rows else ()

        with connection.begin():
            self._database.begin(connection, writes=writes)
            tx = Transaction(execute, self.clock())
            return function(tx), tx.wakes

    async def until(self, condition: Callable[[Transaction], T | None]) -> T:
        """Read again after each change, and return the first true answer."""
        while True:
            seen = self.changes.count
            if answer := await self.read(condition):
                return answer
            await self.changes.after(seen, timeout=5)
