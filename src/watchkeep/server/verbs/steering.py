"""Verbs that change a task other than the caller's own."""

from watchkeep.board import stops
from watchkeep.board.callers import changeable_task
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.model.run import Actor, Run
from watchkeep.server.arguments import Arguments, Flag, Id
from watchkeep.server.reply import Reply
from watchkeep.server.verbs.call import Call
from watchkeep.server.verbs.verb import verb
from watchkeep.store.queries import family
from watchkeep.store.transaction import Transaction


class UpdateTask(Arguments):
    task: Id
    cancel: Flag = False
    """Give the task and its descendants up for good."""


@verb()
async def update_task(call: Call, arguments: UpdateTask) -> Reply:
    """Cancel one of your child tasks."""

    def update(tx: Transaction, run: Run) -> Reply:
        task = changeable_task(tx, run, arguments.task)
        if task.id == run.task or not arguments.cancel:
            raise WatchkeepError(Code.FORBIDDEN, "A worker can only cancel its children.", "Set `cancel`, on a child.")
        # Canceling it and delegating the same again would undo the Stop.
        if stopped := next((member for member in family(tx, task) if member.stop), None):
            raise WatchkeepError(Code.FORBIDDEN, f"A person stopped task {stopped.id}.", "Leave it to them.")
        stops.cancel_task(tx, task.id, Actor.AGENT)
        return Reply(message=f"Task {task.id} is canceled.", data={"task": task.id})

    async with call.backend.supervision.between_landings(await call.project()):
        return await call.write(update)
