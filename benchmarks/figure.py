from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Figure:
    """One measurement."""

    name: str
    unit: str
    value: float
    target: float  # the worst that is acceptable, in the same unit
    baseline: float | None = None  # the same work without Watchkeep, measured in the same run
    more_is_better: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.more_is_better else self.value <= self.target
