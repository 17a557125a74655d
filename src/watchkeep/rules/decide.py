"""The one order of precedence among the rules. Stop is on top."""

from dataclasses import dataclass, field

from watchkeep.model.job import JobStatus
from watchkeep.model.run import VOLUNTARY, Actor, Cause, Ending, Run
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.status import Status
from watchkeep.model.task import Task
from watchkeep.model.vitals import Vitals
from watchkeep.model.waiting import EndedBy, On, Waiting, on_person
from watchkeep.rules import people
from watchkeep.rules.actions import Action, EndRun, RunAction, SignalEnd, StartRun, TaskAction
from watchkeep.rules.case import Case
from watchkeep.rules.ceilings import run_ceiling, task_ceiling
from watchkeep.rules.children import children_wait, moving_children
from watchkeep.rules.conditions import Conditions
from watchkeep.rules.dependencies import unmet_dependencies
from watchkeep.rules.jobs import judge_job
from watchkeep.rules.landing import landing_wait
from watchkeep.rules.slots import Slots
from watchkeep.rules.stop import may_act, stop_in_force

UNSUPERVISED = on_person("No supervisor is working on this project", "watchkeep run")
LEFT = Ending(Cause.INTERRUPTED, Actor.SUPERVISOR, "the supervisor was told to end")


@dataclass(frozen=True, slots=True)
class Decisions:
    actions: list[Action] = field(default_factory=list)
    waiting: dict[int, Waiting] = field(default_factory=dict)  # by task; a task that is working has none
    landable: list[Task] = field(default_factory=list)
    excused: set[int] = field(default_factory=set)  # runs whose time does not count, as they wait
    moving: set[int] = field(default_factory=set)  # projects in which something can happen without a person


def decide(snapshot: Snapshot, conditions: Conditions, now: float) -> Decisions:
    decisions = Decisions()
    for run in snapshot.runs:
        if action := _judge_run(run, snapshot, conditions):
            decisions.actions.append(action)
            decisions.moving.add(run.project)
        if _is_excused(run, snapshot):
            decisions.excused.add(run.id)
    decisions.actions.extend(filter(None, (judge_job(job, snapshot) for job in snapshot.jobs)))
    slots = Slots(snapshot, conditions, now)
    for task in snapshot.queue:
        verdict = _judge_task(task, snapshot, conditions, slots, now)
        if isinstance(verdict, Waiting):
            decisions.waiting[task.id] = verdict
        elif verdict:
            decisions.actions.append(verdict)
        if not isinstance(verdict, Waiting) or verdict.ended_by is EndedBy.SUPERVISOR:
            decisions.moving.add(task.project)
        if _may_land(task, snapshot, conditions):
            decisions.landable.append(task)
    return decisions


def _judge_run(run: Run, snapshot: Snapshot, conditions: Conditions) -> RunAction | None:
    task = None if run.task is None else snapshot.tasks[run.task]
    here = conditions.projects[run.project]
    if not may_act(snapshot.projects[run.project], task):
        return SignalEnd(run, linger=0)
    if not (here.supervised and here.settings):
        return SignalEnd(run, linger=0) if run.ending else EndRun(run, LEFT)
    if run.ending:
        return SignalEnd(run, linger=here.settings.limits.grace if run.ending.cause in VOLUNTARY else 0)
    vitals = conditions.vitals.get(run.id, Vitals())
    ending = task and run_ceiling(run, task, vitals, here.settings)
    return EndRun(run, ending) if ending else None


def _is_excused(run: Run, snapshot: Snapshot) -> bool:
    """It waits for a person, a child or a job. Each of those has bounds of its own."""
    task = None if run.task is None else snapshot.tasks[run.task]
    return task is not None and (
        task.status is Status.BLOCKED
        or bool(moving_children(task, snapshot))
        or any(job.run == run.id and job.status is JobStatus.RUNNING for job in snapshot.jobs)
    )


def _judge_task(
    task: Task, snapshot: Snapshot, conditions: Conditions, slots: Slots, now: float
) -> Waiting | TaskAction | None:
    """None: a live run is working on it."""
    project, here = snapshot.projects[task.project], conditions.projects[task.project]
    if stopped := stop_in_force(project, task):
        return stopped
    if task.block:
        return people.blocked(task.id, task.block)
    if task.status is Status.BACKLOG:
        return people.in_backlog(task.id)
    if run := snapshot.run_of.get(task.id):
        return children_wait(task, snapshot) if run.waiting and moving_children(task, snapshot) else None
    if here.settings is None:
        return on_person(here.problem.message, here.problem.remedy) if here.problem else UNSUPERVISED
    if task.status is Status.LANDING:
        return landing_wait(task) if here.supervised or task.hold else UNSUPERVISED
    case = Case(task, project, here.settings, snapshot, conditions, now)
    verdict = unmet_dependencies(case) or children_wait(task, snapshot) or task_ceiling(case) or _start(case, slots)
    return verdict if here.supervised or isinstance(verdict, Waiting) else UNSUPERVISED


def _start(case: Case, slots: Slots) -> Waiting | StartRun:
    here = case.conditions.projects[case.project.id]
    agent = case.settings.agent_named(case.agent_name)
    if agent is None:
        remedy = f"Add it again, or: watchkeep edit {case.task.id} --agent NAME"
        return Waiting(On.AGENT, EndedBy.PERSON, f"The settings have no agent {case.agent_name!r}", remedy)
    if missing := here.missing_agents.get(agent.name):
        return Waiting(On.AGENT, EndedBy.PERSON, missing.message, missing.remedy)
    if not here.supervised:
        return UNSUPERVISED
    return slots.take(case) or StartRun(case.task, agent)


def _may_land(task: Task, snapshot: Snapshot, conditions: Conditions) -> bool:
    here = conditions.projects[task.project]
    return (
        task.status is Status.LANDING
        and may_act(snapshot.projects[task.project], task)
        and here.supervised
        and here.settings is not None
        and task.id not in snapshot.run_of
    )
