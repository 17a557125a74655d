from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Figure:
    """One measurement."""

    name: str
    unit: str
    value: float
    target: float | None = None  # the worst that is acceptable, in the same unit
    baseline: float | None = None  # what it is compared with, measured in the same run
    more_is_better: bool = False

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        return self.value >= self.target if self.more_is_better else self.value <= self.target
