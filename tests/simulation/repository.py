"""A model of the repository: commits, the landing branch, workspaces and the check."""

import asyncio
from dataclasses import dataclass, field

from tests.simulation.world import Process
from watchkeep.git.landing import Candidate, Conflict, Empty, Markers, Tip
from watchkeep.git.program import GitError
from watchkeep.model.run_spec import fingerprint
from watchkeep.model.work import Exit, Outcome, SavedWork

BROKEN, MARKERS = "broken", "<<<<<<<"


@dataclass
class Commit:
    id: str
    files: dict
    parent: str | None = None
    task: int | None = None
    edits: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.id} of task {self.task}"


@dataclass
class Workspace:
    base: Commit
    edits: dict = field(default_factory=dict)
    saved: dict = field(default_factory=dict)


def _conflicts(edits, base, onto):
    return tuple(name for name, text in edits.items() if onto.files.get(name) not in (base.files.get(name), text))


class Repository:
    """Has the methods of `LandingBranch`, and is the `Checker`."""

    def __init__(self, world):
        self._world = world
        self.commits = {}
        self.tip = self._commit({})
        self.landings = {}  # by task
        self.passed = set()
        self.workspaces = {}  # by task
        self.is_checked_out = False
        self.at_landing = asyncio.Event()
        self._unreadable_until = 0.0

    def _commit(self, files, parent=None, task=None, edits=None):
        commit = Commit(f"c{len(self.commits)}", files, parent, task, dict(edits or {}))
        self.commits[commit.id] = commit
        return commit

    def commit_to_base(self, text):
        self.tip = self._commit(self.tip.files | {"base": text}, self.tip.id)

    def prepare(self, task, spec):
        tip = self.commits[spec.tip]
        workspace = self.workspaces.setdefault(task, Workspace(tip))
        if not spec.merge_tip:
            return ()
        conflicts = _conflicts(workspace.edits, workspace.base, tip)
        workspace.edits |= dict.fromkeys(conflicts, MARKERS)
        workspace.base = tip
        return conflicts

    def save(self, spec):
        if spec.disposable or (workspace := self.workspaces.get(task := int(spec.folder.name))) is None:
            return None
        workspace.saved = dict(workspace.edits)
        commit = self._commit(workspace.base.files | workspace.edits, workspace.base.id, task, workspace.edits)
        return SavedWork(spec.saved_ref, commit.id, fingerprint(sorted(commit.edits.items())) if commit.edits else None)

    async def remove_workspace(self, folder):
        await self._world.take_time("git", 0.1)
        self._world.tell("removal", int(folder.name))
        del self.workspaces[int(folder.name)]

    async def _run_git(self):
        await self._world.take_time("git", 0.1)
        if self._world.strikes("git", "git fails", 0.02):
            self._fail("Git could not lock a file.")

    def _fail(self, message):
        self._world.read_failed_at = self._world.now
        raise GitError.of(message)

    async def refresh(self):
        await self._run_git()
        return Tip(self.tip.id, "The branch is checked out." if self.is_checked_out else None)

    async def propose(self, onto, task, work, title, summary, protect):
        await self._run_git()
        onto, work = self.commits[onto], self.commits[work]
        if conflicts := _conflicts(work.edits, self.commits[work.parent], onto):
            return Conflict(conflicts)
        if marked := tuple(name for name, text in work.edits.items() if text == MARKERS):
            return Markers(marked)
        if (files := onto.files | work.edits) == onto.files:
            return Empty()
        commit = self._commit(files, onto.id, task, work.edits)
        return Candidate(commit.id, f"tree of {commit.id}")

    async def advance(self, tip, landed):
        await self._run_git()
        if tip != self.tip.id or self.is_checked_out:
            return False
        self._world.tell("landing", [commit for _, commit in landed])
        for task, commit in landed:
            self.tip = self.landings[task] = self.commits[commit]
        self.at_landing.set()
        self._world.may_kill(0.1)
        if self._world.strikes("git", "git dies as it lands", 0.1):
            self._unreadable_until = self._world.now + 1
        await self.landed(None)
        return True

    async def landed(self, task):
        await self._run_git()
        if self._world.now < self._unreadable_until:
            self._fail("Git could not read its refs.")
        return self.landings[task].id if task in self.landings else None

    async def tree_of(self, commit):
        return f"tree of {commit}"

    async def check(self, spec):
        world, commit = self._world, self.commits[spec.commit]
        process = world.start(Process("check", commit.id, self._unlanded_tasks(commit)))
        try:
            if world.strikes("git", "check hangs", 0.04):
                await asyncio.sleep(spec.timeout)
                return Outcome(Exit(signal=15), "", timed_out=True)
            await world.take_time("checks", 2)
        finally:
            world.end(process)
        if BROKEN in commit.files.values():
            return Outcome(Exit(1), "A test failed.")
        self.passed.add(commit.id)
        return Outcome(Exit(0), "")

    def _unlanded_tasks(self, commit):
        if commit.task is None or commit.task in self.landings:
            return ()
        return (*self._unlanded_tasks(self.commits[commit.parent]), commit.task)
