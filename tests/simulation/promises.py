"""The seven promises, each held against the world. A method `on_X` is called whenever the world tells of an X."""

from collections import Counter

from tests.simulation import settings
from tests.simulation.agents import Worker
from tests.simulation.database import COMMAND
from tests.simulation.repository import BROKEN
from tests.simulation.settings import SLACK
from watchkeep.model.run import BLAMELESS, VOLUNTARY, Cause
from watchkeep.model.status import Status
from watchkeep.model.waiting import EndedBy, On


class Broken(AssertionError):
    def __init__(self, promise, how):
        super().__init__(f"{promise.__name__}: {how}")
        self.promise = promise


class Promise:
    def __init__(self, night):
        self.night, self.world, self.repository = night, night.world, night.repository

    @property
    def board(self):
        return self.night.database.snapshot

    def broken(self, how):
        self.world.fail(Broken(type(self), how))

    def closed_runs(self, before):
        live = {run.id for run in self.board.runs}
        gone = [run.id for run in before.runs if run.id not in live]
        return [self.night.database.read(lambda tx, run=run: tx.runs[run]) for run in gone]

    def settled_tasks(self, before):
        still_open = {task.id for task in self.board.queue}
        gone = [task.id for task in before.queue if task.id not in still_open]
        return [self.night.database.read(lambda tx, task=task: tx.tasks[task]) for task in gone]


class NothingWaitsUnexplained(Promise):
    """A reason counts only if it is true: what it names is there, and ends the wait in time."""

    def __init__(self, night):
        super().__init__(night)
        self._doubts = {}

    def on_tick(self, _):
        doubts = {*self._of_tasks(), *self._of_runs(), *self._of_the_lead()}
        self._doubts = {doubt: self._doubts.get(doubt, self.world.now) for doubt in sorted(doubts)}
        for (text, limit), since in self._doubts.items():
            if self.world.calm_since(since) > limit + SLACK:
                self.broken(f"for {self.world.now - since:.0f} s, {text}")
        for agent in self.world.agents.values():
            for verb, since in agent.calls.values():
                if self.world.now - since > settings.WAIT + 4 * settings.VERB + SLACK:
                    self.broken(f"`{verb}` by {agent} is never answered")

    def _of_tasks(self):
        board, waiting = self.board, self.night.supervisor.judge(self.board).waiting
        for task in (task for task in board.queue if task.id not in board.run_of):
            if (wait := waiting.get(task.id)) is None:
                yield f"task {task.id} has neither a run nor a reason, since {task.changed_at}", 0
            elif wait.ended_by is EndedBy.TASK:
                others = (*(board.tasks[other] for other in task.after), *board.children_of(task.id))
                if all(other.status.is_final for other in others):
                    yield f"task {task.id} waits for tasks that have settled", 0
            elif wait.ended_by is EndedBy.SUPERVISOR and (wait.until or 0) < self.world.clock.wall():
                kind = "check" if wait.on is On.LANDING else "agent"
                if not any(process.kind in (kind, "job") for process in self.world.processes):
                    yield f"nothing runs for task {task.id} (at step {len(self.world.agents)}): {wait.detail}", 2

    def _of_runs(self):
        for run in self.board.runs:
            agent = self.world.agents.get(run.id)
            children = self.board.children_of(run.task)
            if not any(process.run == run.id for process in self.world.processes):
                yield f"run {run.id} is live on the board, and has no process", 0
            elif agent.ailment and all(child.status.is_final for child in children):
                is_in_job = any(job.run == run.id and not job.ended_at for job in self.board.jobs)
                if not is_in_job:
                    yield f"{agent} has been {agent.ailment.name} since {agent.ailment.since:.1f}", agent.ailment.limit

    def _of_the_lead(self):
        board = self.board
        if board.queue and [run.task for run in board.runs] == [None] and not board.runs[0].in_turn:
            limit = settings.SWEEP_GAP + settings.SWEEP_INTERVAL + self.world.clock.set_back
            spoke_at = self.world.agents[board.runs[0].id].spoke_at
            yield f"tasks are open, and the lead has been idle since {spoke_at:.1f}", limit


class NothingLoops(Promise):
    MOST_RUNS = 40

    def __init__(self, night):
        super().__init__(night)
        self._failures = Counter()  # in a row and without progress
        self._runs = Counter()
        self._work = {}

    def on_commit(self, before):
        name, resumed = COMMAND.get() or (None, None)
        if name == "resume":
            self._forget(resumed)
        for task in self.settled_tasks(before):
            self._forget(task.parent)
        for run in self.closed_runs(before):
            self._count(run, self.world.agents.get(run.id))

    def _count(self, run, agent):
        self._runs[run.task] += 1
        if run.task and self._runs[run.task] > self.MOST_RUNS:
            self.broken(f"task {run.task} has had {self._runs[run.task]} runs")
        workspace = self.repository.workspaces.get(run.task)
        if (work := workspace.saved if workspace else {}) != self._work.get(
            run.task, {}
        ) or run.ending.cause in VOLUNTARY:
            self._work[run.task] = work
            self._forget(run.task)
        elif run.task and agent and agent.gave_up and run.ending.cause not in BLAMELESS:
            self._failures[run.task, run.counted_as] += 1
            if (failures := self._failures[run.task, run.counted_as]) > settings.STRIKES * settings.TRIPS:
                self.broken(f"task {run.task} has crashed {failures} times in a row without progress")

    def _forget(self, task):
        self._failures = Counter({key: count for key, count in self._failures.items() if key[0] != task})


class StopIsFinal(Promise):
    """What passed the gate just before a Stop may still begin, but is gone by the receipt. A landing never may."""

    def __init__(self, night):
        super().__init__(night)
        self._stops = {}  # since when, by task; None is the project
        self._receipted = set()

    def on_commit(self, before):
        stopped = {task.id for task in self.board.queue if task.status is Status.STOPPED}
        stopped |= {None for project in self.board.projects.values() if project.stopped_at is not None}
        name, _ = COMMAND.get() or (None, None)
        if (lifted := self._stops.keys() - stopped) and name not in ("resume", "cancel"):
            self.broken(f"the Stop on {lifted} was lifted, and not by a person")
        self._stops = {task: self._stops.get(task, self.world.now) for task in stopped}
        self._receipted &= stopped
        for run in self.board.runs:
            if run.id not in {old.id for old in before.runs} and self._covering([run.task]):
                self.broken(f"run {run.id} was started under a Stop")

    def on_receipt(self, tasks):
        self._receipted |= set(tasks) & self._stops.keys()
        self.on_tick(None)

    def on_tick(self, _):
        for process in self.world.processes:
            self.on_start(process)

    def on_start(self, process):
        self._refuse(process.tasks, f"{process} is running")

    def on_prompt(self, agent):
        self._refuse([agent.task], f"{agent} was prompted")

    def on_landing(self, commits):
        if self._covering([self.repository.commits[commit].task for commit in commits]):
            self.broken(f"{commits} landed under a Stop")

    def _covering(self, tasks):
        return self._stops.keys() & {None, *tasks}

    def _refuse(self, tasks, what):
        for stop in self._covering(tasks):
            if stop in self._receipted or self.world.calm_since(self._stops[stop]) > SLACK:
                self.broken(f"{what} under a Stop")


class DoneMeansLanded(Promise):
    def __init__(self, night):
        super().__init__(night)
        self._landed_at = {}

    def on_landing(self, commits):
        repository = self.repository
        last = repository.commits[commits[-1]]
        if last.id not in repository.passed or BROKEN in last.files.values():
            self.broken(f"the branch moved to {last}, which has not passed the check")
        for commit in map(repository.commits.get, commits):
            self._landed_at[commit.task] = self.world.now
            if commit.task in repository.landings:
                self.broken(f"task {commit.task} landed twice")
            elif commit.edits != repository.workspaces[commit.task].edits:
                self.broken(f"{commit} is not the work that its agent finished")
            elif commit.task not in {task.id for task in self.board.queue if task.status is Status.LANDING}:
                self.broken(f"{commit} landed, though its task is not landing")

    def on_commit(self, before):
        landings = self.repository.landings
        for task in self.settled_tasks(before):
            workspace, landed = self.repository.workspaces.get(task.id), landings.get(task.id)
            if landed and task.status is Status.CANCELED and self.world.read_failed_at >= self._landed_at[task.id]:
                continue  # a cancel is obeyed even when the landing cannot be read back
            if task.commit != (landed and landed.id):
                self.broken(f"task {task.id} is {task.status} with commit {task.commit}, and git has {landed}")
            elif task.status is Status.DONE and not landed and workspace and workspace.edits:
                self.broken(f"task {task.id} is done, and its work has not landed")
        for task in self.board.queue:
            if task.id in landings and task.status in (Status.PENDING, Status.RUNNING):
                self.broken(f"task {task.id} has landed, and is {task.status} again")


class NothingIsLostOrLeftBehind(Promise):
    def on_commit(self, before):
        for run in self.closed_runs(before):
            workspace, agent = self.repository.workspaces.get(run.task), self.world.agents.get(run.id)
            if left := [str(process) for process in self.world.processes if process.run == run.id]:
                self.broken(f"{left} outlived run {run.id}")
            could_save = isinstance(agent, Worker) and not agent.lost_its_save
            if could_save and workspace and workspace.edits != workspace.saved:
                self.broken(f"run {run.id} was closed before its work was saved")

    def on_start(self, process):
        if process.run and process.run not in {run.id for run in self.board.runs}:
            self.broken(f"{process} started after its run")
        if process.kind == "agent" and any(
            other.kind == "agent" and other.tasks == process.tasks for other in self.world.processes
        ):
            self.broken(f"{process} started beside another on the same task")

    def on_removal(self, task):
        workspace = self.repository.workspaces[task]
        if workspace.edits != workspace.saved:
            self.broken(f"the workspace of task {task} was removed with unsaved work")

    def on_shut_down(self, _):
        if self.world.processes:
            self.broken(f"{self.world.processes[0]} outlived the supervisor")


class NothingIsRepeatedBlindly(Promise):
    def __init__(self, night):
        super().__init__(night)
        self._given_up = {}

    def on_job(self, execution):
        if execution.job in self.world.executions:
            self.broken(f"{execution} was started twice")
        for earlier in self.world.executions.values():
            if earlier.name != execution.name or earlier.name == "build" or earlier.was_looked_at:
                continue
            # Two tasks may run one job side by side, so another's counts from when its end can be known.
            if earlier.task == execution.task or (earlier.is_in_doubt and self.world.calm_since(earlier.ended_at) > 2):
                self.broken(f"{execution} started, and nobody has looked at {earlier}")

    def on_told(self, task):
        for execution in self.world.executions.values():
            if execution.task == task and execution.ended_at and not execution.is_in_doubt:
                execution.was_looked_at = True

    def on_call_cancelled(self, agent):
        running = [one for one in self.world.executions.values() if one.task == agent.task and not one.ended_at]
        self._given_up |= dict.fromkeys(running, self.world.now)

    def on_tick(self, _):
        for execution, since in list(self._given_up.items()):
            if since <= self.world.disturbed_at and self.world.now <= since + settings.VERB:
                del self._given_up[execution]  # the board was away just then, so the job ends with its run
            elif not execution.ended_at and self.world.calm_since(since) > SLACK:
                self.broken(f"{execution} runs on, though its call was cancelled")

    def on_commit(self, before):
        titles = Counter(task.title for task in self.board.tasks.values())
        if twice := [title for title, times in titles.items() if times > 1]:
            self.broken(f"a repeated call made {twice} again")
        for run in self.board.runs:
            if run.tokens and run.tokens > self.world.agents[run.id].tokens:
                self.broken(f"the usage of run {run.id} was booked twice")


class AHealthyAgentIsLeftAlone(Promise):
    EXCUSES = VOLUNTARY | {Cause.STOPPED, Cause.CANCELED, Cause.INTERRUPTED}

    def on_turn_cancelled(self, agent):
        if agent.is_healthy:
            self.broken(f"the turn of {agent} was cancelled")

    def on_commit(self, before):
        undecided = {run.id for run in before.runs if run.ending is None}
        for run in (*self.board.runs, *self.closed_runs(before)):
            agent = self.world.agents.get(run.id)
            if (
                run.ending
                and run.id in undecided
                and agent
                and agent.is_healthy
                and run.ending.cause not in self.EXCUSES
            ):
                self.broken(f"{agent} was ended: {run.ending.detail}")


PROMISES = (
    NothingWaitsUnexplained,
    NothingLoops,
    StopIsFinal,
    DoneMeansLanded,
    NothingIsLostOrLeftBehind,
    NothingIsRepeatedBlindly,
    AHealthyAgentIsLeftAlone,
)
