"""What becomes of a task when its run is over."""

from dataclasses import replace

from watchkeep.board.history import move, record
from watchkeep.board.jobs import end_jobs_of
from watchkeep.board.tasks import hand_over
from watchkeep.model.observations import Ended, FaultKind
from watchkeep.model.run import BLAMELESS, VOLUNTARY, Actor, Cause, Ending, Run
from watchkeep.model.status import Status
from watchkeep.model.task import HandoverKind, Task
from watchkeep.rules.endings import WAITS
from watchkeep.store.transaction import Transaction

_EMPTY = (
    "Your last run claimed to be finished but changed nothing. Make the change. If none is needed, "
    "call `finish` with `no_change` set to true and say why."
)


def close_run(tx: Transaction, run_id: int, ended: Ended, observed: Ending, worked: float) -> None:
    """`observed` is the cause as the process showed it. One that is stored already came first, and stands."""
    run = tx.runs.get(run_id, lock=True)
    if run is None or run.ended_at is not None:
        return
    children = [] if run.task is None else tx.tasks.find(parent=run.task)
    has_open_children = any(not child.status.is_final for child in children)
    ending = run.ending or (WAITS if observed.cause is Cause.FINISHED and has_open_children else observed)
    if ending.cause is Cause.FINISHED and ended.fault and ended.fault.kind is FaultKind.WORKSPACE:
        ending = Ending(Cause.FAULT, Actor.SUPERVISOR, ended.fault.detail)
    run = tx.runs.put(
        replace(
            run,
            ending=ending,
            ended_at=tx.now,
            exit=ended.exit,
            processes=ended.processes,
            worked=worked,
            change=ended.saved.change if ended.saved else None,
        )
    )
    failed = ending.cause not in VOLUNTARY | BLAMELESS
    evidence = {"output": ended.last_output} if failed and ended.last_output else {}
    text = f"Run {run.id} ended: {ending.detail.rstrip('.')}."
    record(tx, run, "run_ended", ending.actor, text, cause=ending.cause.value, **evidence)
    end_jobs_of(tx, run)
    if run.task is not None:
        task = _book(tx.tasks[run.task], run, ending, ended)
        if task.status is Status.RUNNING:
            _go_on(tx, task, run, ending, children)
        else:
            tx.tasks.put(task)


def _book(task: Task, run: Run, ending: Ending, ended: Ended) -> Task:
    if ended.saved:
        task = replace(task, saved=ended.saved.ref, work=ended.saved.commit)
    if ending.cause not in BLAMELESS and not run.continuation:
        spent = replace(task.spent, runs=task.spent.runs + 1, seconds=task.spent.seconds + run.worked)
        task = replace(task, spent=spent)
    if ending.cause in VOLUNTARY:
        return replace(task, handover=tuple(item for item in task.handover if item.kind is not HandoverKind.LAST_RUN))
    text = f"Your last run ended early: {ending.detail.rstrip('.')}. Its work is in your workspace."
    if ending.cause in BLAMELESS:
        return hand_over(task, HandoverKind.LAST_RUN, text)
    if ended.last_output:
        text += f" Its last output:\n\n{ended.last_output}"
    # The session may be what failed.
    return hand_over(replace(task, session=None), HandoverKind.LAST_RUN, text)


def _go_on(tx: Transaction, task: Task, run: Run, ending: Ending, children: list[Task]) -> None:
    if any(child.commit for child in children):
        task = replace(task, no_change=True)  # its children's work is enough
    if ending.cause is Cause.WAITING or any(not child.status.is_final and not child.collected for child in children):
        tx.tasks.put(task)  # it stays running, without a run, until they settle
    elif ending.cause is not Cause.FINISHED:
        move(tx, task, Status.PENDING, Actor.SUPERVISOR, "Queued again, to go on from its saved work.")
    elif task.work and (run.change or task.no_change):
        move(tx, task, Status.LANDING, Actor.AGENT, "The agent claims to have finished. Landing its work.")
    else:
        task = hand_over(task, HandoverKind.LAST_RUN, _EMPTY)
        move(tx, task, Status.PENDING, Actor.SUPERVISOR, "The agent changed nothing, which is not a finish.")
