"""The one landing path: merge onto the tip, check exactly that tree, then move the branch."""

import asyncio
from collections.abc import Collection
from functools import partial
from itertools import count

from watchkeep.board import landings
from watchkeep.board.runs import still_stands
from watchkeep.config.settings import Settings
from watchkeep.git.landing import Candidate, Conflict, Empty, Markers, Protected, Tip
from watchkeep.git.program import DEADLINE as GIT_DEADLINE
from watchkeep.model import wording
from watchkeep.model.errors import WatchkeepError
from watchkeep.model.status import Status
from watchkeep.model.task import Hold, HoldKind, Task
from watchkeep.model.work import Outcome
from watchkeep.runner.checks import CheckSpec
from watchkeep.store.changes import Changes
from watchkeep.supervisor.branch import ProjectBranch
from watchkeep.supervisor.checking import run_check
from watchkeep.supervisor.context import Context
from watchkeep.supervisor.prompts import render
from watchkeep.supervisor.proposer import Proposer

# What holds a landing changes outside the board, so it has to be looked at again.
_LOOK_AGAIN = 1.0
_IDLE = 60.0


class Lander:
    """One for each project, so that a slow check holds up no other."""

    def __init__(self, context: Context, branch: ProjectBranch, attempted: Changes) -> None:
        self.wake = Changes()
        self._attempted = attempted
        self._context = context
        self._branch = branch
        self._proposer = Proposer(branch)
        self._project = branch.project
        self._allowed: list[Task] = []
        # One of each at most, unless a pass hung and what it had started has not ended yet.
        self._attempts: dict[asyncio.Task[None], int] = {}
        self._check_folders: set[str] = set()

    def allow(self, tasks: list[Task]) -> None:
        """The tasks that the rules let land now. An attempt at any other is given up."""
        if tasks != self._allowed:
            self._allowed = tasks
            self.wake.announce()
        self._cancel_attempts(set(self._attempts.values()) - {task.id for task in tasks})

    async def give_up(self, tasks: Collection[int]) -> None:
        """Returns once no check is running for any of `tasks`."""
        self._allowed = [task for task in self._allowed if task.id not in tasks]
        if attempts := self._cancel_attempts(tasks):
            await asyncio.wait(attempts)

    def time_needed(self) -> float:
        """The longest that a healthy pass takes: it may check the merged tree and then the tip, each after `setup`."""
        try:
            settings = self._context.surroundings.settings(self._project)
        except WatchkeepError:
            return GIT_DEADLINE
        commands = sum(map(bool, (settings.setup, settings.check))) if settings.check else 0
        return GIT_DEADLINE + 2 * commands * (settings.limits.check + settings.limits.grace)

    async def step(self) -> float:
        if not self._allowed:
            return _IDLE
        landing = await self._context.store.read(
            lambda tx: tx.tasks.find(status=Status.LANDING, project=self._project.id)
        )
        held_for = None
        for task in sorted(landing, key=_turn):
            if task.hold and task.hold.until:
                if task.hold.until > self._context.store.clock():
                    continue
            elif task.hold and task.hold.basis == (held_for := held_for or await self._basis_now()):
                continue
            if task.id in {allowed.id for allowed in self._allowed}:
                await self._attempt_once(task)
                self._attempted.announce()
                return 0
        return _LOOK_AGAIN

    def _cancel_attempts(self, tasks: Collection[int]) -> list[asyncio.Task[None]]:
        return [attempt for attempt, task in self._attempts.items() if task in tasks and attempt.cancel()]

    async def _attempt_once(self, task: Task) -> None:
        attempt = asyncio.create_task(self._land_or_count_fault(task))
        self._attempts[attempt] = task.id
        attempt.add_done_callback(self._attempts.pop)
        try:
            await asyncio.wait([attempt])
        finally:
            if attempt.cancel():
                await asyncio.wait([attempt])
        if not attempt.cancelled():
            attempt.result()

    async def _land_or_count_fault(self, task: Task) -> None:
        try:
            await self._land(task, self._context.surroundings.settings(self._project))
        except (WatchkeepError, OSError) as error:
            cause = f"{error.message} {error.remedy}" if isinstance(error, WatchkeepError) else str(error)
            await self._context.persist(partial(landings.count_fault, task=task, cause=cause))

    async def _land(self, task: Task, settings: Settings) -> None:
        tip = await self._branch.tip()
        if tip.hold:
            held = Hold(HoldKind.BRANCH, tip.hold, _basis(tip, settings))
            await self._context.persist(partial(landings.hold, task=task, held=held))
            return
        match await self._proposer.propose(task, tip.commit, settings):
            case Candidate() if not await self._still_stands(task):
                pass
            case Candidate() as candidate:
                async with self._proposer.working_ahead(self._next_after(task), candidate.commit, settings):
                    outcome = await self._check(candidate.commit, settings, (task.id,), candidate.tree)
                    if outcome is None or outcome.passed:
                        await self._branch.advance(tip, task, candidate)
                    else:
                        await self._after_failed_check(task, tip, outcome, settings)
            case Empty() if task.no_change:
                await self._context.persist(partial(landings.mark_unchanged, task=task))
            case Empty():
                await self._send_back(task, "the tip already holds all of its change", render("landing/empty"))
            case Conflict(files):
                reason = f"it conflicts with the tip in {wording.listed(files)}"
                await self._send_back(task, reason, render("landing/conflict"))
            case Markers(files):
                reason = f"conflict markers are left in {wording.listed(files)}"
                await self._send_back(task, reason, render("landing/conflict"))
            case Protected(files):
                reason = f"it changes what is protected: {wording.listed(files)}"
                await self._send_back(task, reason, render("landing/protected"))

    def _next_after(self, task: Task) -> Task | None:
        # The rules may not have seen the last landing yet.
        later = (other for other in self._allowed if _turn(other) > _turn(task) and not other.hold)
        return min(later, key=_turn, default=None)

    async def _after_failed_check(self, task: Task, tip: Tip, outcome: Outcome, settings: Settings) -> None:
        if not await self._still_stands(task):
            return
        basis = _basis(tip, settings)
        # The tip is checked afresh each time: what breaks or mends it can lie outside git.
        alone = await self._check(tip.commit, settings)
        if alone is None or alone.passed:
            evidence = render("landing/check", command=settings.check, output=outcome.output)
            await self._send_back(task, f"the check {outcome} on the merged tree", evidence)
            return
        detail = f"The check fails on {settings.branch} ({tip.commit[:10]}) by itself: it {alone}"
        held = Hold(HoldKind.FAILING_TIP, detail, basis)
        await self._context.persist(partial(landings.hold, task=task, held=held, output=alone.output))

    async def _still_stands(self, task: Task) -> bool:
        """The gate, read just before a check starts."""
        return await self._context.look(partial(still_stands, task=task, lock=False))

    async def _send_back(self, task: Task, reason: str, evidence: str) -> None:
        attempts = self._context.surroundings.settings(self._project).limits.landing_attempts
        await self._context.persist(
            partial(landings.send_back, task=task, reason=reason, evidence=evidence, attempts=attempts)
        )

    async def _check(
        self, commit: str, settings: Settings, tasks: tuple[int, ...] = (), tree: str | None = None
    ) -> Outcome | None:
        if settings.check is None:
            return None
        tree = tree or await (await self._branch.git()).tree_of(commit)
        names = (f"check-{self._project.id}-{number}" for number in count(1))
        folder = next(name for name in names if name not in self._check_folders)
        spec = CheckSpec(
            repository=self._project.root,
            folder=self._context.home.workspace(self._context.store.board, folder),
            commit=commit,
            setup=settings.setup,
            check=settings.check,
            timeout=settings.limits.check,
            grace=settings.limits.grace,
            resources=settings.resources.check.wanted,
            withheld=self._context.surroundings.withheld,
        )
        self._check_folders.add(folder)
        try:
            return await run_check(self._context, spec, project=self._project.id, tree=tree, tasks=tasks)
        finally:
            self._check_folders.remove(folder)

    async def _basis_now(self) -> str:
        try:
            return _basis(await self._branch.tip(), self._context.surroundings.settings(self._project))
        except WatchkeepError as error:
            return error.message


def _turn(task: Task) -> tuple[int, float, int]:
    return -task.priority, task.changed_at, task.id


def _basis(tip: Tip, settings: Settings) -> str:
    """All that a held landing depends on."""
    return repr((tip.commit, tip.hold, settings.setup, settings.check, settings.limits.check))
