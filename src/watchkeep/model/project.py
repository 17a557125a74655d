from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True, kw_only=True)
class Project:
    id: int = 0
    path: str
    base: str | None  # checked out at registration; used when the settings name none
    stopped_at: float | None = None

    @property
    def root(self) -> Path:
        return Path(self.path)
