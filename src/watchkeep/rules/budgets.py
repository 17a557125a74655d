"""The caps on cost and tokens, and the floor under free disk space."""

from watchkeep.config.settings import Limits
from watchkeep.model.pause import Spending, end_of_day
from watchkeep.model.sizes import MEGABYTE
from watchkeep.model.task import Task
from watchkeep.model.waiting import EndedBy, On, Waiting


def daily_cap(today: Spending | None, limits: Limits, now: float) -> Waiting | None:
    if today and limits.daily_cost is not None and (today.cost or 0) >= limits.daily_cost:
        key, detail = "daily_cost", f"Today's cost of ${today.cost:.2f} has reached the cap of ${limits.daily_cost:.2f}"
    elif today and limits.daily_tokens is not None and (today.tokens or 0) >= limits.daily_tokens:
        key, detail = "daily_tokens", f"Today's {today.tokens:,} tokens have reached the cap of {limits.daily_tokens:,}"
    else:
        return None
    return Waiting(On.BUDGET, EndedBy.SUPERVISOR, detail, f"Raise `{key}` in watchkeep.toml", end_of_day(now))


def task_cap(task: Task | None, limits: Limits) -> Waiting | None:
    if task is None or limits.task_cost is None or (task.cost or 0) < limits.task_cost:
        return None
    detail = f"The task's cost of ${task.cost:.2f} has reached the cap of ${limits.task_cost:.2f}"
    return Waiting(On.BUDGET, EndedBy.PERSON, detail, "Raise `task_cost` in watchkeep.toml")


def disk_floor(free: int | None, floor: int) -> Waiting | None:
    """None for `free` is unknown, and holds nothing."""
    if free is None or free >= floor:
        return None
    detail = f"Less than {floor // MEGABYTE:,} MB of disk is free"
    return Waiting(On.DISK, EndedBy.PERSON, detail, "Free some space, or lower `min_disk` in the home's config.toml")
