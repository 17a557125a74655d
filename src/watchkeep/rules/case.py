"""One task with all that a rule may ask about it."""

from dataclasses import dataclass

from watchkeep.config.settings import Settings
from watchkeep.model.project import Project
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.task import Task
from watchkeep.rules.conditions import Conditions, ProjectConditions


@dataclass(frozen=True, slots=True)
class Case:
    task: Task
    project: Project
    settings: Settings
    snapshot: Snapshot
    conditions: Conditions
    now: float

    @property
    def here(self) -> ProjectConditions:
        return self.conditions.projects[self.project.id]

    @property
    def agent_name(self) -> str:
        return self.task.agent or self.settings.default_agent
