"""How one of the supervisor's own loops is doing."""

from dataclasses import dataclass
from enum import StrEnum


class LoopState(StrEnum):
    RUNNING = "running"
    RESTARTING = "restarting"


@dataclass(frozen=True, slots=True)
class LoopHealth:
    """Kept in memory, so it starts afresh with each supervisor."""

    name: str
    restarts: int = 0
    last_error: str | None = None
    next_try: float | None = None  # set while it waits out its backoff

    @property
    def state(self) -> LoopState:
        return LoopState.RUNNING if self.next_try is None else LoopState.RESTARTING
