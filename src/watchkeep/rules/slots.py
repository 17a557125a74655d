"""How many runs may work at once, in a project and in the home."""

from collections import Counter

from watchkeep.model import wording
from watchkeep.model.run import Run
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.status import Status
from watchkeep.model.waiting import EndedBy, On, Waiting
from watchkeep.rules.case import Case


class Slots:
    """Handed out in the order of the queue, within one pass."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._taken = Counter(run.project for run in snapshot.runs if _holds_a_slot(run, snapshot))

    def take(self, case: Case) -> Waiting | None:
        for taken, workers, whose in (
            (self._taken[case.project.id], case.settings.workers, "project"),
            (self._taken.total(), case.conditions.home.workers, "home"),
        ):
            if taken >= workers:
                detail = f"The {whose} has {wording.count(workers, 'worker')}, and none is free"
                return Waiting(On.SLOT, EndedBy.SUPERVISOR, detail)
        self._taken[case.project.id] += 1
        return None


def _holds_a_slot(run: Run, snapshot: Snapshot) -> bool:
    return run.task is not None and snapshot.tasks[run.task].status is not Status.BLOCKED
