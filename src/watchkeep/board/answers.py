"""A person's reply to an agent's question or request for permission."""

from dataclasses import replace

from watchkeep.board.history import move
from watchkeep.board.stops import after_permission
from watchkeep.board.tasks import hand_over, lock_open_task, refuse_if_stopped
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.model.run import Actor
from watchkeep.model.status import Status
from watchkeep.model.task import BlockKind, HandoverKind, Task
from watchkeep.store.transaction import Transaction

_ALLOWS = dict.fromkeys(("yes", "y", "allow", "approve", "ok"), True) | dict.fromkeys(
    ("no", "n", "deny", "reject"), False
)


def answer(tx: Transaction, task_id: int, text: str) -> None:
    task = lock_open_task(tx, task_id)
    refuse_if_stopped(task)
    if task.block is None or task.block.kind not in (BlockKind.QUESTION, BlockKind.PERMISSION):
        raise WatchkeepError(
            Code.INVALID_STATE,
            f"Task {task.id} has asked nothing.",
            f"`watchkeep show {task.id}` says what it waits for.",
        )
    if task.block.kind is BlockKind.PERMISSION:
        _answer_permission(tx, task, task.block.detail, text)
        return
    task = hand_over(task, HandoverKind.ANSWER, f"You asked: {task.block.detail}\n\nA person answered: {text}")
    move(tx, replace(task, continuation=True), Status.PENDING, Actor.PERSON, f"A person answered: {text}")


def _answer_permission(tx: Transaction, task: Task, request: str, text: str) -> None:
    allowed = _ALLOWS.get(text.strip(" .!\n").lower())
    if allowed is None:
        raise WatchkeepError(Code.INVALID_INPUT, f"Task {task.id} asks for a permission.", "Answer yes or no.")
    verdict = f"A person {'allowed' if allowed else 'refused'} the request: {request}"
    task = replace(task, permitted=request if allowed else None)
    to = after_permission(tx, task)
    if to is Status.PENDING:
        task = hand_over(replace(task, continuation=True), HandoverKind.ANSWER, verdict)
    move(tx, task, to, Actor.PERSON, verdict)
