"""The names of Watchkeep's refs, and how refs are moved."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from watchkeep.git.disk import on_disk
from watchkeep.git.program import LOCK_PATIENCE, GitError
from watchkeep.git.repository import Repository
from watchkeep.processes.shielding import finish_anyway

NAMESPACE = "refs/watchkeep"


def saved_ref(board: str, task: int) -> str:
    return f"{NAMESPACE}/{board}/tasks/{task}"


def landed_ref(board: str, task: int) -> str:
    return f"{NAMESPACE}/{board}/landed/{task}"


def seen_ref(board: str, branch: str) -> str:
    """Where the landing branch was when every landing on it had its ref. It outlives the branch."""
    return f"{NAMESPACE}/{board}/seen/{quote(branch, safe='')}"


def followed_ref(board: str, branch: str) -> str:
    """The last commit of the base that the landing branch took in."""
    return f"{NAMESPACE}/{board}/followed/{quote(branch, safe='')}"


@dataclass(frozen=True, slots=True)
class Move:
    ref: str
    to: str | None  # None deletes the ref
    expected: str = ""  # where it must be now; empty for anywhere

    @classmethod
    def create(cls, ref: str, commit: str) -> "Move":
        return cls(ref, commit, expected="0" * len(commit))

    def __str__(self) -> str:
        if self.to is None:
            return f"delete {self.ref}\0{self.expected}\0"
        return f"update {self.ref}\0{self.to}\0{self.expected}\0"


async def move_refs(repository: Repository, moves: Sequence[Move], reason: str) -> None:
    """All of the moves or none, unless git is killed: it locks every ref first, then writes them in this order."""
    command = ("update-ref", "--no-deref", "--create-reflog", "-m", f"watchkeep: {reason}", "-z", "--stdin")
    script = "".join(map(str, moves))
    try:
        await finish_anyway(repository.git.run(*command, stdin=script))
    except GitError:
        locks = [repository.common_dir / f"{move.ref}.lock" for move in moves if move.ref.startswith(f"{NAMESPACE}/")]
        if not await on_disk(_clear_abandoned, locks):
            raise
        await finish_anyway(repository.git.run(*command, stdin=script))


def _clear_abandoned(locks: Sequence[Path]) -> bool:
    """Each of our refs has one writer, so a lock that outlasts git's patience was left by a crash."""
    cleared = False
    for lock in locks:
        with suppress(FileNotFoundError, NotADirectoryError):
            if time.time() - lock.stat().st_mtime >= LOCK_PATIENCE:
                lock.unlink()
                cleared = True
    return cleared
