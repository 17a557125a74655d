"""The latest snapshot and what the rules made of it, each used again for as long as nothing can have changed it."""

from dataclasses import dataclass, replace

from watchkeep.model.pause import day_of
from watchkeep.model.snapshot import Snapshot
from watchkeep.rules.actions import RaiseAlert
from watchkeep.rules.budgets import disk_floor
from watchkeep.rules.conditions import Conditions
from watchkeep.rules.decide import Decisions, decide
from watchkeep.store import queries
from watchkeep.store.store import Store
from watchkeep.store.transaction import Transaction

# A change that leaves none of the traces that are looked for is only delayed, by this much at most.
_TRUSTED_FOR = 30.0


@dataclass(frozen=True, slots=True)
class _Reading:
    snapshot: Snapshot
    traces: object
    at: float


@dataclass(frozen=True, slots=True)
class Judgement:
    snapshot: Snapshot
    conditions: Conditions
    at: float
    decisions: Decisions
    ends_at: float  # when the first wait with a deadline is over

    def still_holds(self, snapshot: Snapshot, conditions: Conditions, now: float) -> bool:
        """Never while a run is live, as time alone can change what is due for it."""
        return (
            snapshot is self.snapshot
            and not snapshot.runs
            and self.at <= now < self.ends_at
            and all(isinstance(action, RaiseAlert) for action in self.decisions.actions)
            and _gist(conditions) == _gist(self.conditions)
        )


class Outlook:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reading: _Reading | None = None
        self._judgement: Judgement | None = None

    async def snapshot(self) -> Snapshot:
        last, written = self._reading, (self._store.writes, self._store.changes.count)

        def read(tx: Transaction) -> _Reading:
            traces = written, queries.last_event_id(tx), day_of(tx.now)
            if last and last.traces == traces and 0 <= tx.now - last.at < _TRUSTED_FOR:
                return last
            return _Reading(queries.snapshot(tx), traces, tx.now)

        self._reading = await self._store.read(read)
        return self._reading.snapshot

    def judge(self, snapshot: Snapshot, conditions: Conditions, now: float) -> Judgement:
        if not (self._judgement and self._judgement.still_holds(snapshot, conditions, now)):
            decisions = decide(snapshot, conditions, now)
            waits = [*decisions.waiting.values(), *(lead.waiting for lead in decisions.leads.values() if lead.waiting)]
            ends_at = min((wait.until for wait in waits if wait.until and wait.until > now), default=float("inf"))
            self._judgement = Judgement(snapshot, conditions, now, decisions, ends_at)
        return self._judgement


def _gist(conditions: Conditions) -> object:
    """Free space changes all the time, and matters only as it crosses the floor."""
    floor = conditions.home.limits.min_disk
    return conditions.home, {
        project: (replace(here, free_disk=None), disk_floor(here.free_disk, floor))
        for project, here in conditions.projects.items()
    }
