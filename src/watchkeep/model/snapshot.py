"""The open part of the board at one moment. Its size does not grow with history."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from watchkeep.model.project import Project
from watchkeep.model.run import Run
from watchkeep.model.task import Task


@dataclass(frozen=True)
class Snapshot:
    projects: Mapping[int, Project] = field(default_factory=dict)
    # The open tasks, and the final ones that they or a live run refer to.
    tasks: Mapping[int, Task] = field(default_factory=dict)
    runs: tuple[Run, ...] = ()  # live

    @cached_property
    def queue(self) -> list[Task]:
        """The open tasks, in the order in which they are served."""
        return sorted((t for t in self.tasks.values() if not t.status.is_final), key=lambda t: (-t.priority, t.id))

    @cached_property
    def run_of(self) -> dict[int, Run]:
        return {run.task: run for run in self.runs if run.task is not None}
