"""How a run ends its own work: by claiming to have finished, or by asking a person."""

from dataclasses import replace

from watchkeep.board.callers import changeable_task
from watchkeep.board.runs import request_end
from watchkeep.board.tasks import block_task
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.model.run import Actor, Cause, Ending, Run
from watchkeep.model.status import Status
from watchkeep.model.task import Block, BlockKind, Task
from watchkeep.store.transaction import Transaction


def running_task(tx: Transaction, run: Run) -> Task:
    task = changeable_task(tx, run)
    if task.status is not Status.RUNNING:
        raise WatchkeepError(
            Code.INVALID_STATE, f"Task {task.id} is {task.status}.", "Wait for the answer to your open request first."
        )
    return task


def finish(tx: Transaction, run: Run, summary: str, no_change: bool) -> None:
    """Only a claim. The task goes to landing once the run's processes are gone and its work is saved."""
    tx.tasks.put(replace(running_task(tx, run), summary=summary, no_change=no_change))
    request_end(tx, run.id, Ending(Cause.FINISHED, Actor.AGENT, "the agent called `finish`"))


def ask(tx: Transaction, run: Run, question: str) -> None:
    block_task(tx, running_task(tx, run), Block(BlockKind.QUESTION, question), Actor.AGENT)
    request_end(tx, run.id, Ending(Cause.ASKED, Actor.AGENT, "the agent asked a question"))
