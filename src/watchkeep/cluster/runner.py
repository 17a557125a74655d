"""Runs on the nodes of a Ray cluster."""

import asyncio
from collections.abc import Callable

from watchkeep.cluster.leases import Leases
from watchkeep.cluster.link import Link
from watchkeep.cluster.remote_run import RemoteRun
from watchkeep.config.home_settings import HomeSettings
from watchkeep.config.settings import Limits
from watchkeep.model.commands import Command, End
from watchkeep.model.observations import Observation
from watchkeep.model.run_spec import RunSpec, WorkspaceSpec
from watchkeep.model.work import SavedWork
from watchkeep.processes.recovery import longest_ending
from watchkeep.processes.shielding import finish_anyway
from watchkeep.runner.protocol import Runner


class RayRunner:
    """`local` starts nothing here. It saves what runs on this machine have left in the home."""

    def __init__(self, link: Link, leases: Leases, local: Runner, settings: Callable[[], HomeSettings]) -> None:
        self._link = link
        self._leases = leases
        self._local = local
        self._settings = settings

    async def run(
        self, spec: RunSpec, commands: asyncio.Queue[Command], observe: Callable[[Observation], None]
    ) -> None:
        run = RemoteRun(spec, self._link, self._leases, self._local, self._settings().cluster, observe)
        task = asyncio.create_task(run.carry_out(commands))
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            commands.put_nowait(End())
            await finish_anyway(task)
            raise

    async def salvage(self, workspace: WorkspaceSpec) -> SavedWork | None:
        if workspace.folder.exists():
            return await self._local.salvage(workspace)
        # Without a note, the run may still be that of a supervisor with another home and the same database.
        settings = self._settings()
        return await self._leases.wait_out(workspace, settings.cluster.lease + longest_ending(Limits().grace))
