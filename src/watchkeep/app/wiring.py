"""Builds a supervisor and the backend that stands on it. The caller holds the home's lock."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from watchkeep.app.database_lock import database_lock
from watchkeep.config.home import Home
from watchkeep.processes.keepers import Keepers
from watchkeep.processes.sandbox import why_no_sandbox
from watchkeep.runner.checks import LocalChecker
from watchkeep.runner.local import LocalRunner
from watchkeep.server.backend import Backend
from watchkeep.store.store import Store
from watchkeep.supervisor.context import Context
from watchkeep.supervisor.supervisor import Supervisor
from watchkeep.supervisor.surroundings import Surroundings


@asynccontextmanager
async def assemble(home: Home, url: str | None, *, all_projects: bool) -> AsyncIterator[tuple[Supervisor, Backend]]:
    location = os.environ.get("WATCHKEEP_DATABASE") or home.board
    async with Store(location) as store, database_lock(location), Keepers(home.keeper_records) as keepers:
        surroundings = Surroundings(home, all_projects=all_projects, why_no_sandbox=await why_no_sandbox())
        context = Context(home, store, surroundings, LocalRunner(keepers), LocalChecker(keepers), url or "")
        supervisor = Supervisor(context, keepers.recover)
        yield supervisor, Backend(home, store, supervisor, url)
