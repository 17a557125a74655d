"""One task with all that a rule may ask about it."""

from dataclasses import dataclass

from watchkeep.config.settings import Settings
from watchkeep.model.project import Project
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.task import Task


@dataclass(frozen=True, slots=True)
class Case:
    task: Task
    project: Project
    settings: Settings
    snapshot: Snapshot
