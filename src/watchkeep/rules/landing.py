"""What finished work waits for, and how often its landing is tried."""

from watchkeep.config.settings import Settings
from watchkeep.model.task import HoldKind, Task
from watchkeep.model.waiting import EndedBy, On, Waiting, on_person

MOST_FAULTS = 5
IN_REVIEW = Waiting(On.LANDING, EndedBy.SUPERVISOR, "It is being reviewed")


def needs_review(task: Task, settings: Settings) -> bool:
    """An approval is of one change. Any other, such as the fix for a conflict, is reviewed again."""
    return settings.review is not None and task.change not in (None, task.approved)


def fault_backoff(faults: int) -> float:
    """Seconds before the next try: 1, 3, 9, 27."""
    return float(3 ** (faults - 1))


def landing_wait(task: Task) -> Waiting:
    if task.hold is None:
        return Waiting(On.LANDING, EndedBy.SUPERVISOR, "It is being merged and checked")
    if task.hold.kind is HoldKind.FAULT:
        return Waiting(On.LANDING, EndedBy.SUPERVISOR, task.hold.detail, f"watchkeep resume {task.id}", task.hold.until)
    if task.hold.kind is HoldKind.FAILING_TIP:
        fix = "Commit a fix to the base branch, or add a task that fixes it"
        return on_person(task.hold.detail, f"{fix}. If it failed by chance: watchkeep resume {task.id}")
    return on_person(task.hold.detail, None)
