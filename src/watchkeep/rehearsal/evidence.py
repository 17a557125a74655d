"""What a night leaves to be judged. The board's word is here only to be held against the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from watchkeep.rehearsal.ledger import Entry

Files = Mapping[str, str]
Listing = list[dict[str, Any]]  # the tasks, as `list --json` gives them


@dataclass(frozen=True, slots=True)
class Landing:
    commit: str
    task: int | None  # by its trailer
    files: Files
    passes: bool


@dataclass(slots=True)
class Evidence:
    tasks: list[int]
    ledger: list[Entry] = field(default_factory=list)
    # From git.
    landings: list[Landing] = field(default_factory=list)
    saved: dict[int, Files] = field(default_factory=dict)  # of the tasks that did not land
    landed_during_stop: list[str] = field(default_factory=list)
    # From the process table, by pid.
    survivors: dict[int, str] = field(default_factory=dict)
    born_during_stop: dict[int, str] = field(default_factory=dict)
    # From the board.
    listed_during_stop: Listing = field(default_factory=list)
    listed_at_end: Listing = field(default_factory=list)
