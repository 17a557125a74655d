"""Makes each project's sweep pass, once a `sweep_interval`."""

from watchkeep.model.snapshot import Snapshot
from watchkeep.rules.actions import Sweep
from watchkeep.rules.conditions import Conditions
from watchkeep.rules.sweep import due_sweep, pass_is_due


class Sweeper:
    def __init__(self) -> None:
        self._last_pass: dict[int, float] = {}

    def due(self, snapshot: Snapshot, conditions: Conditions, now: float) -> list[Sweep]:
        before, self._last_pass, sweeps = self._last_pass, {}, []
        for project, here in conditions.projects.items():
            if not (here.supervised and here.settings and (settings := here.settings.lead)):
                continue
            # The first pass comes after a full interval, as does the next after the clock has gone backwards.
            last = min(before.get(project, now), now)
            is_due = pass_is_due(last, settings.sweep_interval, now)
            self._last_pass[project] = now if is_due else last
            if is_due and (kind := due_sweep(project, snapshot, settings, now)):
                sweeps.append(Sweep(project, kind))
        return sweeps
