"""How many runs may work at once, in a project and in the home."""

from collections import Counter

from watchkeep.model import wording
from watchkeep.model.run import Run
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.status import Status
from watchkeep.model.waiting import EndedBy, On, Waiting
from watchkeep.rules.children import moving_children
from watchkeep.rules.conditions import Conditions


class Slots:
    """Handed out in the order of the queue, within one pass."""

    def __init__(self, snapshot: Snapshot, conditions: Conditions, now: float) -> None:
        self._most = conditions.home.workers
        self._taken = Counter(run.project for run in snapshot.runs if _holds_a_slot(run, snapshot, conditions, now))

    def take(self, project: int, workers: int, *, anyway: bool) -> Waiting | None:
        for taken, most, whose in (
            (self._taken[project], workers, "project"),
            (self._taken.total(), self._most, "home"),
        ):
            if taken >= most and not anyway:
                detail = f"The {whose} has {wording.count(most, 'worker')}, and none is free"
                return Waiting(On.SLOT, EndedBy.SUPERVISOR, detail)
        self._taken[project] += 1
        return None


def _holds_a_slot(run: Run, snapshot: Snapshot, conditions: Conditions, now: float) -> bool:
    if run.task is None or (task := snapshot.tasks[run.task]).status is Status.BLOCKED:
        return False
    settings = conditions.projects[run.project].settings
    if not (settings and (children := moving_children(task, snapshot))):
        return True
    # A parent may wait in its own way, such as by polling. With one worker, its children would then never start.
    return not run.waiting and now - children[0].created_at < settings.delegation.interval
