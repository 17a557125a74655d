from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Breaker:
    """Counts one agent's runs without progress on one piece of work.

    Stored with the task. Progress resets it; so do `resume ID` and a change to the task's text or the agent's settings.
    """

    agent: str
    configuration: str  # a digest of the settings that it counts against
    strikes: int = 0
    trips: int = 0  # in a row
    tripped_at: float | None = None
    forgiven: int = 0
    last: str = ""  # how the latest of those runs ended
