"""Merges the next task while the one before it is being checked, on the guess that that one will land."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from watchkeep.config.settings import Settings
from watchkeep.git.landing import Proposal
from watchkeep.model.errors import WatchkeepError
from watchkeep.model.task import Task
from watchkeep.supervisor.branch import ProjectBranch


class _Request(NamedTuple):
    """All that a proposal depends on, so a wrong guess is never used."""

    onto: str
    task: int
    work: str
    title: str
    summary: str | None
    protect: tuple[str, ...]

    @classmethod
    def of(cls, task: Task, onto: str, settings: Settings) -> "_Request":
        assert task.work, "only saved work goes to landing"
        return cls(onto, task.id, task.work, task.title, task.summary, settings.protect)


class Proposer:
    def __init__(self, branch: ProjectBranch) -> None:
        self._branch = branch
        self._ready: dict[_Request, Proposal] = {}

    async def propose(self, task: Task, onto: str, settings: Settings) -> Proposal:
        request = _Request.of(task, onto, settings)
        ready, self._ready = self._ready, {}
        return ready.get(request) or await self._ask_git(request)

    @asynccontextmanager
    async def working_ahead(self, task: Task | None, onto: str, settings: Settings) -> AsyncIterator[None]:
        ahead = asyncio.create_task(self._get_ready(task, onto, settings))
        try:
            yield
            await ahead
        finally:
            if ahead.cancel():
                await asyncio.wait([ahead])

    async def _get_ready(self, task: Task | None, onto: str, settings: Settings) -> None:
        if task:
            request = _Request.of(task, onto, settings)
            with suppress(WatchkeepError):  # it comes again in the task's own turn, and counts against that task
                self._ready[request] = await self._ask_git(request)

    async def _ask_git(self, request: _Request) -> Proposal:
        return await (await self._branch.git()).propose(*request)
