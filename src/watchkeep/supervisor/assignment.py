"""What a run is given: its workspace, its agent, its token and its first prompt."""

from dataclasses import dataclass, field

from watchkeep.config.settings import Settings
from watchkeep.git.refs import saved_ref
from watchkeep.model.project import Project
from watchkeep.model.run import Run
from watchkeep.model.run_spec import AgentSpec, Protocol, RunLimits, RunSpec, WorkspaceSpec
from watchkeep.model.task import Task
from watchkeep.supervisor.branch import ProjectBranch
from watchkeep.supervisor.context import Context
from watchkeep.supervisor.prompts import render


def workspace_of(
    context: Context, project: Project, task: int, tip: str = "", merge_tip: bool = False
) -> WorkspaceSpec:
    board = context.store.board
    return WorkspaceSpec(project.root, context.home.workspace(board, task), saved_ref(board, task), tip, merge_tip)


@dataclass(frozen=True, slots=True)
class Assignment:
    context: Context
    branch: ProjectBranch
    settings: Settings
    task: Task
    agent: AgentSpec
    token: str = field(repr=False)

    async def spec(self, run: Run) -> RunSpec:
        tip = await self.branch.tip()
        limits, session = self.settings.limits_of(self.agent.name), self.task.session
        session = session if session and session.agent == self.agent.name else None
        heartbeat = self.context.surroundings.home_settings.limits.heartbeat
        return RunSpec(
            run=run.id,
            task=self.task.id,
            agent=self.agent,
            workspace=workspace_of(self.context, self.branch.project, self.task.id, tip.commit, self.task.merge_tip),
            limits=RunLimits(
                start=limits.start,
                setup=limits.check,
                grace=limits.grace,
                heartbeat=heartbeat,
                scan=min(limits.silence, limits.progress) / 4,
            ),
            url=self.context.url,
            token=self.token,
            setup=self.settings.setup,
            session=session.id if session else None,
            session_cost=session.cost if session else 0.0,
            withheld=self.settings.withheld,
        )

    def opening_prompt(self, conflicts: tuple[str, ...], *, resumed: bool) -> str:
        acp = self.agent.protocol is Protocol.ACP
        return render("task", task=self.task, settings=self.settings, conflicts=conflicts, resumed=resumed, acp=acp)
