"""Who is calling a verb, and what that run may touch."""

from watchkeep.board.runs import hash_token
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.model.run import Role, Run
from watchkeep.model.task import Task
from watchkeep.store.transaction import Transaction


def identify(tx: Transaction, token: str) -> Run:
    if run := tx.runs.first(token_hash=hash_token(token)):
        return run
    raise WatchkeepError(
        Code.UNAUTHENTICATED,
        "The token is missing, or belongs to no run of this board.",
        "Send the run's WATCHKEEP_TOKEN as `Authorization: Bearer TOKEN`.",
    )


def fence(run: Run, *, writes: bool) -> None:
    """A run whose end is decided can still read. Once it is over, it can do nothing."""
    if run.ending and (writes or run.ended_at is not None):
        raise WatchkeepError(
            Code.RUN_ENDED, f"Run {run.id} has ended: {run.ending.detail}.", "Do nothing more, and end your turn."
        )


def visible_task(tx: Transaction, run: Run, task_id: int | None, *, lock: bool = False) -> Task:
    """`task_id`, or else the run's own. Other projects' tasks do not exist for it."""
    wanted = run.task if task_id is None else task_id
    if wanted is None:
        raise WatchkeepError(Code.INVALID_INPUT, "This run has no task of its own.", "Name one with `task`.", ("task",))
    task = tx.tasks.get(wanted, lock=lock)
    if task is None or task.project != run.project:
        raise WatchkeepError(Code.NOT_FOUND, f"This project has no task {wanted}.", "`list_tasks` gives the ids.")
    return task


def changeable_task(tx: Transaction, run: Run, task_id: int | None = None) -> Task:
    task = visible_task(tx, run, task_id, lock=True)
    if run.role is not Role.LEAD and run.task not in (task.id, task.parent):
        raise WatchkeepError(
            Code.FORBIDDEN,
            f"Task {task.id} is neither this run's task nor a child of it.",
            "Leave `task` out to mean your own.",
        )
    return task
