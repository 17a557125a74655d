"""A run's life on the board, from before its process starts until after it is gone."""

import hashlib
from dataclasses import replace

from watchkeep.board.children import collect
from watchkeep.board.history import move, record
from watchkeep.board.strikes import heal
from watchkeep.board.tasks import block_task
from watchkeep.model.job import JobStatus
from watchkeep.model.observations import Ready, TurnEnded
from watchkeep.model.run import Actor, Ending, Run
from watchkeep.model.status import Status
from watchkeep.model.task import Block, BlockKind, Session, Task
from watchkeep.rules.actions import BlockTask, StartRun, Unblock
from watchkeep.rules.children import is_brought_back
from watchkeep.rules.endings import ending_of_turn
from watchkeep.rules.stop import may_act
from watchkeep.store.transaction import Transaction


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def still_stands(tx: Transaction, task: Task, *, lock: bool = True) -> bool:
    """Whether a decision about `task` holds: the task is as it was seen, and no Stop has come since."""
    return tx.tasks.get(task.id, lock=lock) == task and may_act(tx.projects[task.project], task)


def gate_is_open(tx: Transaction, run_id: int) -> bool:
    """Read just before a spawn or a prompt."""
    run = tx.runs[run_id]
    task = None if run.task is None else tx.tasks[run.task]
    return run.ending is None and may_act(tx.projects[run.project], task)


def apply_block(tx: Transaction, action: BlockTask) -> None:
    if still_stands(tx, action.task):
        block_task(tx, action.task, action.block)


def apply_unblock(tx: Transaction, action: Unblock) -> None:
    if still_stands(tx, action.task):
        task = replace(action.task, spent=replace(action.task.spent, runs=0))
        move(tx, task, Status.PENDING, Actor.SUPERVISOR, "A change to the settings clears the breaker.")


def start_run(tx: Transaction, action: StartRun, token: str) -> tuple[Run, Task] | None:
    task, agent = action.task, action.agent.name
    if not still_stands(tx, task) or tx.runs.first(task=task.id, ended_at=None):
        return None
    if not action.probe and tx.pauses.first(launch=action.agent.launch):
        return None
    brought_back = is_brought_back(task)
    run = tx.runs.add(
        Run(
            project=task.project,
            task=task.id,
            agent=agent,
            launch=action.agent.launch,
            configuration=action.configuration,
            probe=action.probe,
            token_hash=hash_token(token),
            started_at=tx.now,
            continuation=task.continuation or brought_back,
        )
    )
    task = collect(tx, task, tx.tasks.find(parent=task.id))
    task = replace(task, breakers=heal(tx, task.breakers, run), continuation=False, summary=None, no_change=False)
    if brought_back:
        record(
            tx, run, "brought_back", Actor.SUPERVISOR, f"Its children have settled. Run {run.id} started, with {agent}."
        )
        return run, tx.tasks.put(task)
    return run, move(tx, task, Status.RUNNING, Actor.SUPERVISOR, f"Run {run.id} started, with {agent}.", run=run.id)


def mark_prepared(tx: Transaction, run: Run) -> bool:
    """The tip is in the workspace now. Says whether an approved job is to run there before the agent."""
    tx.runs.put(replace(tx.runs[run.id], prepared=True))
    if run.task is not None and (task := tx.tasks[run.task]).merge_tip:
        tx.tasks.put(replace(task, merge_tip=False))
    approved = has_job_under_way(tx, run)
    tx.wakes |= approved
    return approved


def has_job_under_way(tx: Transaction, run: Run) -> bool:
    return tx.jobs.first(task=run.task, status=(JobStatus.QUEUED, JobStatus.RUNNING)) is not None


def mark_ready(tx: Transaction, run: Run, ready: Ready) -> bool:
    """Remembers the session. Says whether the agent may be prompted."""
    if run.task is not None:
        session = Session(run.agent, ready.session) if ready.session else None
        if not ready.resumed and (task := tx.tasks[run.task]).session != session:
            tx.tasks.put(replace(task, session=session))
    if ready.resumed:
        record(tx, run, "session_resumed", Actor.SUPERVISOR, "The agent took up its earlier session.")
    return gate_is_open(tx, run.id)


def request_end(tx: Transaction, run_id: int, ending: Ending) -> None:
    run = tx.runs.get(run_id, lock=True)
    if run and run.ending is None:
        tx.runs.put(replace(run, ending=ending))
        tx.wakes = True


def end_turn(tx: Transaction, run_id: int, turn: TurnEnded) -> bool:
    """Says whether the agent is to be reminded."""
    if not gate_is_open(tx, run_id):
        return False
    run = tx.runs[run_id]
    if ending := ending_of_turn(run, turn, awaits_children=awaits_children(tx, run)):
        request_end(tx, run_id, ending)
        return False
    tx.runs.put(replace(run, reminders=run.reminders + 1))
    record(tx, run, "reminded", Actor.SUPERVISOR, "The agent ended its turn without finishing, and was reminded.")
    return True


def awaits_children(tx: Transaction, run: Run) -> bool:
    """Some are open, or have results or landed work that the run has not had."""
    if run.task is None or not (children := tx.tasks.find(parent=run.task)):
        return False
    return tx.tasks[run.task].merge_tip or not all(child.collected and child.status.is_final for child in children)


def ask_permission(tx: Transaction, run: Run, title: str) -> bool | None:
    """The answer, when there is one already. Otherwise the task is blocked until a person gives it."""
    if run.task is None or not gate_is_open(tx, run.id):
        return False
    task = tx.tasks[run.task]
    if task.permitted == title:
        tx.tasks.put(replace(task, permitted=None))
        return True
    if task.status is not Status.RUNNING:
        return False
    block_task(tx, replace(task, permitted=None), Block(BlockKind.PERMISSION, title), Actor.AGENT)
    return None


def collect_permission(tx: Transaction, run: Run, title: str) -> bool | None:
    """A person's answer to the request that the run waits on. None: not yet."""
    if run.task is None or not gate_is_open(tx, run.id):
        return False
    task = tx.tasks[run.task]
    if task.status is Status.BLOCKED:
        return None
    tx.tasks.put(replace(task, permitted=None))
    return task.permitted == title
