"""Reports how the agent's process is doing, and thaws it when told to."""

import time
from collections.abc import Callable
from contextlib import suppress

from watchkeep.agents.activity import Activity
from watchkeep.agents.process import AgentProcess
from watchkeep.model.observations import Observation, Pulse
from watchkeep.processes.awake import awake_timeout
from watchkeep.processes.tree import Tree
from watchkeep.runner.scans import Scans

LEEWAY = 1.2  # a beat always takes a little more than `heartbeat`, and should not cause two pulses


class Pulses:
    def __init__(
        self, process: AgentProcess, activity: Activity, scans: Scans, observe: Callable[[Observation], None]
    ) -> None:
        self._process = process
        self._activity = activity
        self._scans = scans
        self._observe = observe
        self._tree: Tree | None = None
        self._thaws = 0

    async def keep_reporting(self, heartbeat: float) -> None:
        tree = self._tree = await self._process.started()
        patience = heartbeat * LEEWAY
        while True:
            self._observe(await self._take(tree))
            try:
                async with awake_timeout(patience):
                    await tree.next_beat()
                patience = heartbeat * LEEWAY
            except TimeoutError:
                patience = heartbeat

    def thaw(self) -> None:
        if self._tree:
            with suppress(OSError):  # the next probe tells whether it worked
                self._tree.thaw()
        self._thaws += 1

    async def _take(self, tree: Tree) -> Pulse:
        return Pulse(
            beat_age=time.monotonic() - tree.beat.at,
            frozen=tree.beat.frozen,
            thaws=self._thaws,
            probe=await tree.probe(),
            cpu=tree.beat.cpu,
            outputs=self._activity.outputs,
            tool_calls=self._activity.tool_calls,
            open_tool=self._activity.open_tool,
            repeats=self._activity.repeats,
            file_changes=self._scans.file_changes,
            tree_changes=self._scans.tree_changes,
        )
