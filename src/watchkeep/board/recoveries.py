"""Records a step of recovery before it is taken."""

from dataclasses import replace

from watchkeep.board import children
from watchkeep.board.history import record
from watchkeep.board.runs import gate_is_open
from watchkeep.board.strikes import strike
from watchkeep.config.settings import BreakerSettings
from watchkeep.model.run import Actor
from watchkeep.model.vitals import Step
from watchkeep.rules.actions import TakeStep
from watchkeep.store.transaction import Transaction


def record_step(tx: Transaction, action: TakeStep, settings: BreakerSettings) -> bool:
    """Says whether to take it: a Stop may have come since it was decided."""
    run = action.run
    if not gate_is_open(tx, run.id):
        return False
    record(tx, run, action.step.value, Actor.SUPERVISOR, action.reason, **action.evidence)
    if action.step in (Step.HAND_OVER, Step.RESTART_TURN) and run.task is not None:
        task = tx.tasks[run.task]
        breakers = strike(tx, task.breakers, run, "the agent did not take its children's results", settings)
        tx.tasks.put(replace(task, breakers=breakers))
    return True


def take_results(tx: Transaction, task_id: int) -> str:
    """For a prompt that is about to carry them."""
    own = tx.tasks.find(parent=task_id)
    children.collect(tx, tx.tasks[task_id], own)
    return children.describe(own)
