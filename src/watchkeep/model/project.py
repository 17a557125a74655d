from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Push:
    """The last try at pushing the landing branch."""

    remote: str
    branch: str
    commit: str
    problem: str | None = None
    failures: int = 0  # in a row; a push that gets through resets it
    next_try: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Project:
    id: int = 0
    path: str
    base: str | None  # checked out at registration; used when the settings name none
    stopped_at: float | None = None
    push: Push | None = None

    @property
    def root(self) -> Path:
        return Path(self.path)
