"""What a runner tells the supervisor, in the order in which it happened. `Ended` comes exactly once, and last."""

from dataclasses import dataclass
from enum import StrEnum

from watchkeep.model.work import Exit, Outcome, SavedWork


class FaultKind(StrEnum):
    WORKSPACE = "workspace"  # it could not be made, merged or saved
    SETUP = "setup"
    START = "start"  # the agent is not installed, or did not get ready
    TURN = "turn"  # the agent answered a prompt with an error, or broke the protocol


@dataclass(frozen=True, slots=True)
class Fault:
    kind: FaultKind
    detail: str


@dataclass(frozen=True, slots=True)
class Prepared:
    """The workspace is there and `setup` has run. The runner now waits for `Launch`."""

    conflicts: tuple[str, ...] = ()  # files that hold markers from merging the tip


@dataclass(frozen=True, slots=True)
class Ready:
    """The agent can take a prompt."""

    session: str | None = None  # set when a later run could continue it
    resumed: bool = False


@dataclass(frozen=True, slots=True)
class Output:
    """The next piece of the transcript, ready to read. Untrusted text."""

    text: str


@dataclass(frozen=True, slots=True)
class PermissionAsked:
    """With `permissions = "ask"`, the agent waits for a `Permit`."""

    request: int
    title: str


@dataclass(frozen=True, slots=True)
class TurnEnded:
    """An ACP turn is over and the agent is still there."""

    reason: str
    fault: Fault | None = None


@dataclass(frozen=True, slots=True)
class JobEnded:
    """No process of the job is left."""

    job: int
    outcome: Outcome | None  # None: unknown
    never_started: bool = False


@dataclass(frozen=True, slots=True)
class Ended:
    """No process of the run is left."""

    exit: Exit | None = None  # None: the agent was never started
    fault: Fault | None = None
    saved: SavedWork | None = None  # None: there was no workspace, or `fault` says why it was not saved
    last_output: str = ""
    processes: int = 0  # how many had to be signalled


Observation = Prepared | Ready | Output | PermissionAsked | TurnEnded | JobEnded | Ended
