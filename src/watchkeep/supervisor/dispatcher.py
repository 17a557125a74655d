"""The main pass: read the board, ask the rules, commit each intent, then act on it."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import structlog

from watchkeep.board import pauses, runs
from watchkeep.board.history import alert
from watchkeep.board.recoveries import record_step
from watchkeep.model.commands import CancelJob
from watchkeep.model.errors import WatchkeepError
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.vitals import Standing
from watchkeep.rules.actions import (
    Action,
    BeginJob,
    BlockTask,
    EndRun,
    LiftPause,
    RaiseAlert,
    SignalEnd,
    SignalJob,
    StartRun,
    TakeStep,
    Unblock,
)
from watchkeep.rules.conditions import Conditions
from watchkeep.rules.decide import decide
from watchkeep.store import queries
from watchkeep.store.transaction import Transaction
from watchkeep.supervisor.assignment import Assignment
from watchkeep.supervisor.context import Context
from watchkeep.supervisor.landers import Landers
from watchkeep.supervisor.live_runs import LiveRuns
from watchkeep.supervisor.sleep import SleepDetector

T = TypeVar("T")
log = structlog.get_logger()

# Short, so that one task whose row is locked holds up the others only briefly.
_ACTION_DEADLINE = 5.0
# Settings files and installed programs change without waking anyone.
_LOOK_AGAIN = 1.0
# A pass that comes later than this is taken to follow a sleep, which only ever makes the rules more lenient.
_LONGEST_LAG = 5.0


class Dispatcher:
    def __init__(self, context: Context, live: LiveRuns, landers: Landers) -> None:
        self._context = context
        self._live = live
        self._landers = landers
        self._sleep = SleepDetector(context.store.clock)
        self._standing: dict[int, Standing] = {}
        self._alerted: set[tuple[int, str]] = set()

    async def step(self) -> float:
        store = self._context.store
        # Taken before the read, so that a run which closes meanwhile is not taken for an orphan.
        known = self._live.known()
        snapshot = await store.read(queries.snapshot)
        for run in snapshot.runs:
            if run.id not in known:
                self._live.recover(snapshot.projects[run.project], run)
        # Nothing is awaited from here to the decision, so no run is judged on what a sleep made of it.
        limits = self._context.surroundings.home_settings.limits
        pace = min(_LOOK_AGAIN, limits.heartbeat / 2)
        self._live.age(self._sleep.elapsed(at_most=pace + min(_LONGEST_LAG, limits.stale / 2)), self._standing)
        conditions = self._context.surroundings.conditions(snapshot, self._live.vitals())
        now = store.clock()
        decisions = decide(snapshot, conditions, now)
        self._standing = decisions.standing
        self._landers.allow(decisions.landable, snapshot)
        async with asyncio.TaskGroup() as group:
            for action in decisions.actions:
                group.create_task(self._try(action, snapshot, conditions))
        return min(
            [pace, *(wait.until - now for wait in decisions.waiting.values() if wait.until and wait.until > now)]
        )

    async def _try(self, action: Action, snapshot: Snapshot, conditions: Conditions) -> None:
        try:
            await self._apply(action, snapshot, conditions)
        except WatchkeepError as error:
            log.warning("an action is left to the next pass", action=type(action).__name__, cause=error.message)

    async def _write(self, function: Callable[[Transaction], T]) -> T:
        return await self._context.store.write(function, _ACTION_DEADLINE)

    async def _apply(self, action: Action, snapshot: Snapshot, conditions: Conditions) -> None:
        write = self._write
        match action:
            case StartRun(task, agent):
                token = secrets.token_urlsafe(32)
                if started := await write(partial(runs.start_run, action=action, token=token)):
                    run, task = started
                    settings = conditions.projects[task.project].settings
                    assert settings
                    branch = self._landers.branch(snapshot.projects[task.project])
                    self._live.start(run, Assignment(self._context, branch, settings, task, agent, token))
            case BlockTask():
                await write(partial(runs.apply_block, action=action))
            case Unblock():
                await write(partial(runs.apply_unblock, action=action))
            case EndRun(run, ending):
                await write(partial(runs.request_end, run_id=run.id, ending=ending))
            case TakeStep(run, step):
                breaker = self._context.surroundings.settings(snapshot.projects[run.project]).breaker
                if await write(partial(record_step, action=action, settings=breaker)) and (
                    live := self._live.get(run.id)
                ):
                    live.take(step)
            case LiftPause(probe):
                await write(partial(pauses.lift_after_probe, run=probe))
            case RaiseAlert(project, key, text) if (project, key) not in self._alerted:
                self._alerted.add((project, key))
                await self._context.persist(partial(alert, subject=snapshot.projects[project], text=text, key=key))
            case SignalEnd(run, linger):
                if live := self._live.get(run.id):
                    live.end(linger)
            case BeginJob(job, run):
                if live := self._live.get(run.id):
                    live.begin_job(job)
            case SignalJob(job, run):
                if live := self._live.get(run.id):
                    live.send(CancelJob(job.id))
