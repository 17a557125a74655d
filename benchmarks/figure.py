from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Figure:
    """One measurement, where less is better."""

    name: str
    unit: str
    value: float
    target: float  # the most that is acceptable, in the same unit
    baseline: float | None = None  # the same work without Watchkeep, measured in the same run

    @property
    def met(self) -> bool:
        return self.value <= self.target
