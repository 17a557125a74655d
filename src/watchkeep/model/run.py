"""One life of an agent process, and the causes for which it ends."""

from dataclasses import dataclass
from enum import StrEnum

from watchkeep.model.work import Exit


class Actor(StrEnum):
    PERSON = "person"
    AGENT = "agent"
    SUPERVISOR = "supervisor"


class Cause(StrEnum):
    FINISHED = "finished"
    ASKED = "asked"
    WAITING = "waiting"  # for its children
    UNFINISHED = "unfinished"  # it ended its turn after every reminder
    CRASHED = "crashed"
    FAILED_TO_START = "failed_to_start"
    FAULT = "fault"
    OUT_OF_TIME = "out_of_time"
    STOPPED = "stopped"
    CANCELED = "canceled"
    INTERRUPTED = "interrupted"  # the supervisor ended, or left the project


# The agent chose to end, so it gets a moment to complete its turn and report its cost.
VOLUNTARY = frozenset({Cause.FINISHED, Cause.ASKED, Cause.WAITING})
# Not the task's fault: such a run counts toward none of its limits.
BLAMELESS = frozenset({Cause.STOPPED, Cause.CANCELED, Cause.INTERRUPTED})


@dataclass(frozen=True, slots=True)
class Ending:
    cause: Cause
    actor: Actor
    detail: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    id: int = 0
    project: int
    task: int | None
    agent: str
    token_hash: str
    started_at: float
    continuation: bool = False
    prepared: bool = False  # its workspace is there, so a job can run in it
    waiting: bool = False  # it has called `wait`, and not had the results yet
    reminders: int = 0
    turned_back: bool = False  # by `tracing_gap`

    # The first cause wins, and is stored before anything is signalled. From then on the run can change nothing.
    ending: Ending | None = None
    # Set only once its processes are gone and its work is saved.
    ended_at: float | None = None
    exit: Exit | None = None
    processes: int = 0
    worked: float = 0.0
    change: str | None = None
