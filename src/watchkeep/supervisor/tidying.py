"""Removes the workspaces of tasks that are done, apart from landing, which a large folder would hold up."""

import asyncio
from contextlib import suppress
from pathlib import Path

import structlog

from watchkeep.git.disk import on_disk
from watchkeep.git.workspace import remove_workspace
from watchkeep.model.errors import WatchkeepError
from watchkeep.model.status import Status
from watchkeep.store.changes import Changes
from watchkeep.store.transaction import Transaction
from watchkeep.supervisor.context import Context

log = structlog.get_logger()

_LONGEST_DELETION = 600.0
_LOOK_AGAIN = 60.0
_LAST_PASS = 5.0


class Tidying:
    """It starts from the folders that exist, so it does not matter who finished a task, or when."""

    def __init__(self, context: Context) -> None:
        self.wake = Changes()
        self._context = context
        self._one_pass = asyncio.Lock()

    async def step(self) -> float:
        home, store = self._context.home, self._context.store
        async with self._one_pass:
            present = await on_disk(_tasks_with_folders, home.workspaces / store.board)
            for task in await store.read(lambda tx: _done(tx, present)) if present else []:
                try:
                    await remove_workspace(home.workspace(store.board, task))
                except WatchkeepError as error:
                    log.warning("a workspace could not be removed", task=task, cause=error.message)
        return _LOOK_AGAIN

    def time_needed(self) -> float:
        return _LONGEST_DELETION

    async def last_pass(self) -> None:
        """What it does not get to is removed at the next start."""
        with suppress(TimeoutError, WatchkeepError):
            async with asyncio.timeout(_LAST_PASS):
                await self.step()


def _tasks_with_folders(workspaces: Path) -> set[int]:
    return {int(folder.stem) for folder in workspaces.glob("*") if folder.stem.isdecimal()}


def _done(tx: Transaction, tasks: set[int]) -> list[int]:
    in_use = {run.task for run in tx.runs.find(ended_at=None)}
    return [task.id for task in tx.tasks.among("id", tasks - in_use) if task.status is Status.DONE]
