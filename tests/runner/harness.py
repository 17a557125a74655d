"""Plays the supervisor's part against any `Runner`."""

import asyncio
import json
import sys
from dataclasses import replace

import psutil

from tests.support.repositories import git, make_repository
from tests.support.waiting import PATIENCE, eventually
from watchkeep.model.commands import End, Launch, Prompt
from watchkeep.model.observations import Ended, Output, Placed, Prepared, Pulse, Queued, Ready, TurnEnded, Usage
from watchkeep.model.run_spec import AgentSpec, Protocol, RunLimits, RunSpec, WorkspaceSpec

# Longer than a test may take, so that a wait which should have been cut short fails the test.
FOR_EVER = 3600
LIMITS = RunLimits(start=FOR_EVER, setup=FOR_EVER, grace=FOR_EVER, heartbeat=5)
SHORT_GRACE = replace(LIMITS, grace=0.2)
# Ray gives a worker a minute to start, and only then tries another.
LONGEST_WAIT = 2.5 * PATIENCE
SAVED_REF = "refs/watchkeep/board/tasks/7"


def shell(script, *arguments, **settings):
    return AgentSpec("shell", Protocol.COMMAND, ("sh", "-c", script, "sh", *arguments), **settings)


def update(kind, **fields):
    """A step of the scripted agent."""
    return {"update": {"sessionUpdate": kind, **fields}}


def is_gone(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def written(file):
    await eventually(lambda: file.exists() and file.read_text(), f"{file} to be written")


class Bench:
    """A repository with one task's workspace, and the runs on it."""

    def __init__(self, runner, folder, url):
        self.runner = runner
        self.folder = folder
        self.url = url
        self.repository = folder / "the repository"
        make_repository(self.repository, {"README": "hello\n"})
        self.workspace = WorkspaceSpec(self.repository, folder / "the workspace", SAVED_REF, self.head())
        self.runs = []

    def head(self):
        return git(self.repository, "rev-parse", "HEAD").strip()

    def saved(self, path):
        return git(self.repository, "show", f"{SAVED_REF}:{path}").strip()

    def scripted(self, *turns, script=None, **settings):
        file = self.folder / "script.json"
        file.write_text(json.dumps({"state": "state", "rules": [{"when": "", "turns": turns}]} | (script or {})))
        command = (sys.executable, "-m", "watchkeep.rehearsal.scripted_agent", str(file))
        return AgentSpec("scripted", Protocol.ACP, command, **settings)

    def recorded(self, log):
        file = self.folder / "state" / f"{log}.jsonl"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def methods(self):
        return [request["method"] for request in self.recorded("requests")]

    def begin(self, agent, **changes):
        spec = RunSpec(len(self.runs) + 1, 7, agent, self.workspace, LIMITS, self.url, "the-token")
        self.runs.append(WatchedRun(self.runner, replace(spec, **changes)))
        return self.runs[-1]

    async def launch(self, agent, **changes):
        run = self.begin(agent, **changes)
        await run.next(Prepared)
        run.send(Launch())
        return run

    async def prompt(self, agent, text="Do it", **changes):
        run = await self.launch(agent, **changes)
        run.ready = await run.next(Ready)
        run.send(Prompt(text))
        return run

    async def one_turn(self, agent, text="Do it", **changes):
        run = await self.prompt(agent, text, **changes)
        run.turn = await run.next(TurnEnded)
        await run.end()
        return run

    async def close(self):
        for run in self.runs:
            run.task.cancel()
            await asyncio.wait([run.task])


class WatchedRun:
    def __init__(self, runner, spec):
        self.observations = []
        self._unread = asyncio.Queue()
        self._commands = asyncio.Queue()
        self.send = self._commands.put_nowait
        self.task = asyncio.create_task(runner.run(spec, self._commands, self._observe))

    @property
    def transcript(self):
        return "".join(observation.text for observation in self.all(Output))

    def all(self, kind):
        return [observation for observation in self.observations if isinstance(observation, kind)]

    async def next(self, kind):
        """The next observation, placing, output, pulses and usage aside, which must be of this kind."""
        observation = await asyncio.wait_for(self._unread.get(), LONGEST_WAIT)
        assert isinstance(observation, kind), (observation, self.transcript[-2000:])
        return observation

    async def shows(self, text):
        await eventually(lambda: text in self.transcript, f"{text!r} in the transcript")

    async def pulse(self, condition=lambda _: True):
        """The first pulse from now on that meets the condition."""
        seen = len(self.all(Pulse))
        return await eventually(lambda: next(filter(condition, self.all(Pulse)[seen:]), None), "a pulse")

    async def end(self):
        self.send(End())
        return await self.ended()

    async def ended(self):
        await asyncio.wait([self.task], timeout=PATIENCE)
        assert self.task.cancelled() or self.task.result() is None
        [ended] = self.all(Ended)
        assert self.observations[-1] is ended
        return ended

    def _observe(self, observation):
        self.observations.append(observation)
        if not isinstance(observation, Queued | Placed | Output | Pulse | Usage):
            self._unread.put_nowait(observation)
