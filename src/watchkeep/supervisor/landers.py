"""A branch and a lander for each project that needs them."""

from collections.abc import Collection

from watchkeep.model.project import Project
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.task import Task
from watchkeep.supervisor.branch import ProjectBranch
from watchkeep.supervisor.context import Context
from watchkeep.supervisor.lander import Lander
from watchkeep.supervisor.loops import Loops
from watchkeep.supervisor.tidying import Tidying


class Landers:
    def __init__(self, context: Context, loops: Loops) -> None:
        self.tidying = Tidying(context)
        self._context = context
        self._loops = loops
        self._branches: dict[int, ProjectBranch] = {}
        self._landers: dict[int, Lander] = {}

    def branch(self, project: Project) -> ProjectBranch:
        if project.id not in self._branches:
            self._branches[project.id] = ProjectBranch(self._context, project)
        return self._branches[project.id]

    def allow(self, landable: list[Task], snapshot: Snapshot) -> None:
        for project in {task.project for task in landable} - self._landers.keys():
            branch = self.branch(snapshot.projects[project])
            lander = self._landers[project] = Lander(self._context, branch, self.tidying.wake)
            self._loops.start(f"landing in project {project}", lander.step, lander.wake, lander.time_needed)
        for project, lander in self._landers.items():
            lander.allow([task for task in landable if task.project == project])

    async def give_up(self, project: int, tasks: Collection[int]) -> None:
        if lander := self._landers.get(project):
            await lander.give_up(tasks)
