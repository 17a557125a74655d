"""A tree's file in the records folder: enough to end the tree when its supervisor and its keeper are both gone.

The supervisor writes the first line before the tree starts. The keeper keeps the members it knows on the second.
Nothing is synced, because no process survives the loss of power.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from watchkeep.processes.keeping.messages import decode, encode
from watchkeep.processes.systems.system import Identity


class Record(NamedTuple):
    portable: bool
    marker: str  # the name of an environment variable that only this tree has
    grace: float
    supervisor: Identity
    forker: Identity
    keeper: Identity

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(*self))


def read_record(path: Path) -> Record | None:
    try:
        return Record(*decode(path.read_bytes().splitlines(keepends=True)[0]))
    except (OSError, ValueError, TypeError, IndexError):
        return None


def write_members(path: Path, members: Mapping[int, str]) -> None:
    # A full disk must not stop a keeper. The marker still finds most members.
    with suppress(OSError), path.open("r+b") as file:
        file.seek(len(file.readline()))
        file.write(encode(*members.items()))
        file.truncate()


def read_members(path: Path) -> dict[int, str]:
    try:
        return dict(decode(path.read_bytes().splitlines(keepends=True)[1]))
    except (OSError, ValueError, TypeError, IndexError):
        return {}
