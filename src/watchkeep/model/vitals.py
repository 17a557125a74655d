from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Vitals:
    """How a live run is doing. Ages are summed from short steps, so no jump of the clock can inflate one."""

    worked: float = 0.0  # seconds, less those spent waiting or asleep
