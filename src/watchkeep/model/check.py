"""One execution of a project's check, on one tree."""

from dataclasses import dataclass
from enum import StrEnum


class CheckResult(StrEnum):
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    INTERRUPTED = "interrupted"  # it gave no verdict


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    id: int = 0
    project: int
    tasks: tuple[int, ...]  # those whose work the tree holds; none for the tip by itself
    commit: str
    tree: str
    command: str
    started_at: float
    ended_at: float | None = None
    result: CheckResult = CheckResult.RUNNING
    exit_code: int | None = None
    output: str = ""  # the end of it


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskCheck:
    """Leads from a task to a check that it was in."""

    id: int = 0
    task: int
    check: int
