"""The limits that hold whatever the progress."""

from watchkeep.config.settings import Limits
from watchkeep.model import wording
from watchkeep.model.run import Actor, Cause, Ending, Role, Run
from watchkeep.model.task import Block, BlockKind, Task
from watchkeep.model.vitals import Vitals
from watchkeep.rules.actions import BlockTask
from watchkeep.rules.case import Case
from watchkeep.rules.children import is_brought_back


def task_ceiling(case: Case) -> BlockTask | None:
    spent, limits = case.task.spent, case.settings.limits
    if case.task.continuation or is_brought_back(case.task):
        return None
    if spent.runs >= limits.task_runs:
        detail = f"It has had {wording.count(spent.runs, 'run')}, the most that `task_runs` allows"
    elif spent.seconds >= limits.task_time:
        detail = f"It has run for {wording.duration(spent.seconds)}, the most that `task_time` allows"
    else:
        return None
    return BlockTask(case.task, Block(BlockKind.LIMIT, detail))


def run_ceiling(run: Run, task: Task, vitals: Vitals, limits: Limits) -> Ending | None:
    if vitals.worked >= limits.run:
        detail = f"it reached the `run` limit of {wording.duration(limits.run)}"
    elif run.role is Role.WORKER and not run.continuation and task.spent.seconds + vitals.worked >= limits.task_time:
        detail = f"the task reached the `task_time` limit of {wording.duration(limits.task_time)}"
    else:
        return None
    return Ending(Cause.OUT_OF_TIME, Actor.SUPERVISOR, detail)
