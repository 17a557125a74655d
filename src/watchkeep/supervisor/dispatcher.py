"""The main pass: read the board, ask the rules, and have their decisions carried out."""

import asyncio

from watchkeep.model.vitals import Standing
from watchkeep.rules.actions import Sweep
from watchkeep.supervisor.acting import Acting
from watchkeep.supervisor.context import Context
from watchkeep.supervisor.landers import Landers
from watchkeep.supervisor.live_runs import LiveRuns
from watchkeep.supervisor.outlook import Outlook
from watchkeep.supervisor.sleep import SleepDetector
from watchkeep.supervisor.sweeper import Sweeper

# Settings files and installed programs change without waking anyone.
_LOOK_AGAIN = 1.0
# A pass that comes later than this is taken to follow a sleep, which only ever makes the rules more lenient.
_LONGEST_LAG = 5.0


class Dispatcher:
    def __init__(self, context: Context, live: LiveRuns, landers: Landers) -> None:
        self._context = context
        self._live = live
        self._landers = landers
        self._outlook = Outlook(context.store)
        self._sleep = SleepDetector(context.store.clock)
        self._standing: dict[int, Standing] = {}
        self._sweeper = Sweeper()
        self._acting = Acting(context, live, landers)

    async def step(self) -> float:
        store = self._context.store
        # Taken before the read, so that a run which closes meanwhile is not taken for an orphan.
        known = self._live.known()
        snapshot = await self._outlook.snapshot()
        for run in snapshot.runs:
            if run.id not in known:
                self._live.recover(snapshot.projects[run.project], run)
        # Nothing is awaited from here to the decision, so no run is judged on what a sleep made of it.
        limits = self._context.surroundings.home_settings.limits
        pace = min(_LOOK_AGAIN, limits.heartbeat / 2)
        self._live.age(self._sleep.elapsed(at_most=pace + min(_LONGEST_LAG, limits.stale / 2)), self._standing)
        conditions = self._context.surroundings.conditions(snapshot, self._live.vitals())
        now = store.clock()
        judgement = self._outlook.judge(snapshot, conditions, now)
        decisions = judgement.decisions
        sweeps = (
            []
            if any(isinstance(action, Sweep) for action in decisions.actions)
            else self._sweeper.due(snapshot, conditions, now)
        )
        self._standing = decisions.standing
        self._landers.allow(decisions.landable, snapshot)
        async with asyncio.TaskGroup() as group:
            for action in (*decisions.actions, *sweeps):
                group.create_task(self._acting.carry_out(action, snapshot))
        return min(pace, judgement.ends_at - now)
