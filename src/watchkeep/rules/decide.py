"""The one order of precedence among the rules. Stop is on top, for a run and for a task."""

from dataclasses import dataclass, field

from watchkeep.config.settings import Settings
from watchkeep.model.pause import day_of
from watchkeep.model.run import VOLUNTARY, Actor, Cause, Ending, Run
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.status import Status
from watchkeep.model.task import BlockKind, Task
from watchkeep.model.vitals import Standing, Vitals
from watchkeep.model.waiting import EndedBy, On, Waiting, on_person
from watchkeep.rules import budgets, liveness, pauses, people, watchdog
from watchkeep.rules.actions import Action, EndRun, LiftPause, RaiseAlert, RunAction, SignalEnd, TaskAction, Unblock
from watchkeep.rules.case import Case
from watchkeep.rules.ceilings import run_ceiling, task_ceiling
from watchkeep.rules.children import children_wait, moving_children
from watchkeep.rules.conditions import Conditions
from watchkeep.rules.dependencies import unmet_dependencies
from watchkeep.rules.jobs import judge_job
from watchkeep.rules.landing import landing_wait
from watchkeep.rules.starting import UNSUPERVISED, Starting, breaker_is_void
from watchkeep.rules.stop import may_act, stop_in_force

LEFT = Ending(Cause.INTERRUPTED, Actor.SUPERVISOR, "the supervisor was told to end")


@dataclass(frozen=True, slots=True)
class Decisions:
    actions: list[Action] = field(default_factory=list)
    waiting: dict[int, Waiting] = field(default_factory=dict)  # by task; a task that is working has none
    standing: dict[int, Standing] = field(default_factory=dict)  # by run
    landable: list[Task] = field(default_factory=list)
    moving: set[int] = field(default_factory=set)  # projects in which something can happen without a person


def decide(snapshot: Snapshot, conditions: Conditions, now: float) -> Decisions:
    return _Pass(snapshot, conditions, now).decide()


class _Pass:
    def __init__(self, snapshot: Snapshot, conditions: Conditions, now: float) -> None:
        self._snapshot = snapshot
        self._conditions = conditions
        self._now = now
        self._starting = Starting(snapshot, conditions, now)
        self._decisions = Decisions()

    def decide(self) -> Decisions:
        snapshot, decisions = self._snapshot, self._decisions
        for run in snapshot.runs:
            decisions.standing[run.id] = watchdog.standing_of(run, snapshot, self._vitals(run))
            if actions := self._judge_run(run):
                decisions.actions.extend(actions)
                decisions.moving.add(run.project)
        for job in snapshot.jobs:
            if action := judge_job(job, snapshot, may_start=not self._low_disk(job.project)):
                decisions.actions.append(action)
        for task in snapshot.queue:
            self._note(task, self._judge_task(task))
        return decisions

    def _judge_run(self, run: Run) -> list[RunAction]:
        task = None if run.task is None else self._snapshot.tasks[run.task]
        here = self._conditions.projects[run.project]
        if not may_act(self._snapshot.projects[run.project], task):
            return [SignalEnd(run, linger=0)]
        if not (here.supervised and here.settings):
            return [SignalEnd(run, linger=0) if run.ending else EndRun(run, LEFT)]
        if run.ending:
            return [SignalEnd(run, linger=here.settings.limits.grace if run.ending.cause in VOLUNTARY else 0)]
        return self._judge_working_run(run, task, here.settings)

    def _judge_working_run(self, run: Run, task: Task | None, settings: Settings) -> list[RunAction]:
        snapshot, vitals, limits = self._snapshot, self._vitals(run), settings.limits_of(run.agent)
        standing = self._decisions.standing[run.id]
        today = snapshot.spending.get(run.project)
        if cap := budgets.task_cap(task, limits) or budgets.daily_cap(today, limits, self._now):
            return [EndRun(run, Ending(Cause.BUDGET, Actor.SUPERVISOR, cap.detail[0].lower() + cap.detail[1:]))]
        must_stay = task is not None and bool(moving_children(task, snapshot))
        if life := liveness.judge_life(run, vitals, self._conditions.home.limits.stale, must_stay=must_stay):
            return [life]
        if run.probe and run.launch in snapshot.pauses and pauses.proves_agent_works(vitals, limits):
            return [LiftPause(run)]
        if standing is Standing.EXCUSED:
            return []
        if ending := task and run_ceiling(run, task, vitals, limits):
            return [EndRun(run, ending)]
        if standing is Standing.OWED_RESULTS and (
            recovery := watchdog.judge_delegation(run, snapshot, vitals, settings.delegation.interval)
        ):
            return [recovery]
        if liveness.is_silent(vitals, limits.silence) and (
            silent := pauses.provider_silence(run, snapshot, self._unexcused_vitals(), limits.silence)
        ):
            return [EndRun(one, pauses.silent_provider(limits.silence)) for one in silent]
        verdict = liveness.judge_silence(run, vitals, limits) or liveness.judge_progress(run, vitals, limits)
        return [verdict] if verdict else []

    def _judge_task(self, task: Task) -> Waiting | TaskAction | None:
        """None: a live run is working on it."""
        snapshot = self._snapshot
        project, here = snapshot.projects[task.project], self._conditions.projects[task.project]
        if stopped := stop_in_force(project, task):
            return stopped
        case = here.settings and Case(task, project, here.settings, snapshot, self._conditions, self._now)
        if task.block:
            void = task.block.kind is BlockKind.BREAKER and case and here.supervised and breaker_is_void(case)
            return Unblock(task) if void else people.blocked(task.id, task.block)
        if task.status is Status.BACKLOG:
            return people.in_backlog(task.id)
        if run := snapshot.run_of.get(task.id):
            return children_wait(task, snapshot) if run.waiting and moving_children(task, snapshot) else None
        if not case:
            return on_person(here.problem.message, here.problem.remedy) if here.problem else UNSUPERVISED
        if task.status is Status.LANDING:
            return self._judge_landing(case)
        verdict = unmet_dependencies(case) or children_wait(task, snapshot) or task_ceiling(case)
        if verdict and not (here.supervised or isinstance(verdict, Waiting)):
            return UNSUPERVISED
        return verdict or self._starting.judge(case)

    def _judge_landing(self, case: Case) -> Waiting:
        if not case.here.supervised:
            return landing_wait(case.task) if case.task.hold else UNSUPERVISED
        if low := self._low_disk(case.project.id):
            return low
        self._decisions.landable.append(case.task)
        return landing_wait(case.task)

    def _note(self, task: Task, verdict: Waiting | TaskAction | None) -> None:
        decisions = self._decisions
        if not isinstance(verdict, Waiting):
            decisions.actions.extend([verdict] if verdict else [])
            decisions.moving.add(task.project)
            return
        decisions.waiting[task.id] = verdict
        if verdict.ended_by is EndedBy.SUPERVISOR:
            decisions.moving.add(task.project)
        if verdict.on in (On.BUDGET, On.DISK) and self._conditions.projects[task.project].supervised:
            own = verdict.on is On.BUDGET and verdict.until is None
            key = f"{verdict.on} {task.id if own else day_of(self._now)}"
            text = f"{f'Task {task.id} waits' if own else 'Nothing starts'}. {verdict.detail}. {verdict.remedy}."
            decisions.actions.append(RaiseAlert(task.project, key, text))

    def _vitals(self, run: Run) -> Vitals:
        return self._conditions.vitals.get(run.id) or _NO_VITALS

    def _unexcused_vitals(self) -> dict[int, Vitals]:
        return {
            run.id: vitals
            for run in self._snapshot.runs
            if watchdog.standing_of(run, self._snapshot, vitals := self._vitals(run)) is not Standing.EXCUSED
        }

    def _low_disk(self, project: int) -> Waiting | None:
        return budgets.disk_floor(self._conditions.projects[project].free_disk, self._conditions.home.limits.min_disk)


_NO_VITALS = Vitals()
