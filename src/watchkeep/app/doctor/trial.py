"""One small turn of one agent, set up as a task's run is."""

import secrets
from dataclasses import dataclass, field, replace
from pathlib import Path

from jinja2 import Environment, PackageLoader

from watchkeep.app.doctor.bench import Bench, Contact
from watchkeep.board.runs import hash_token
from watchkeep.config.settings import Settings
from watchkeep.git.refs import saved_ref
from watchkeep.model.commands import End, Launch, Permit, Prompt
from watchkeep.model.observations import Ended, Observation, PermissionAsked, Prepared, Ready, TurnEnded, Usage
from watchkeep.model.run import Role, Run
from watchkeep.model.run_spec import AgentSpec, Protocol, WorkspaceSpec
from watchkeep.model.status import Status
from watchkeep.model.task import Task
from watchkeep.processes.awake import Countdown
from watchkeep.store.transaction import Transaction
from watchkeep.supervisor.assignment import Assignment
from watchkeep.supervisor.branch import ProjectBranch

# Left to itself, Claude Code retries a failed sign-in in silence for three minutes.
_IMPATIENT = {"claude": {"CLAUDE_CODE_MAX_RETRIES": "1"}}


@dataclass(slots=True)
class Trial:
    """What was seen. The runner bounds `setup` and the start, and `patience` the turn."""

    agent: AgentSpec
    contact: Contact
    prompt: str
    patience: float
    ready: bool = False
    timed_out: bool = False
    reported_cost: bool = False
    reported_tokens: bool = False
    turn: TurnEnded | None = None
    ended: Ended = field(default_factory=Ended)
    _countdown: Countdown | None = None

    def observe(self, observation: Observation) -> None:
        send = self.contact.commands.put_nowait
        match observation:
            case Prepared():
                send(Launch())
            case Ready():
                self.ready = True
                self._countdown = Countdown(self.patience, self._give_up)
                send(Prompt(self.prompt))
            case PermissionAsked(request):
                send(Permit(request, allow=False))
            case Usage(cost, tokens):
                self.reported_cost |= cost is not None
                self.reported_tokens |= tokens is not None
            case TurnEnded():
                self.turn = observation
                self._stop_counting()
                send(End())
            case Ended():
                self.ended = observation
                self._stop_counting()

    def _give_up(self) -> None:
        self.timed_out = True
        self.contact.commands.put_nowait(End())

    def _stop_counting(self) -> None:
        if self._countdown:
            self._countdown.cancel()


@dataclass(frozen=True)
class _Trying(Assignment):
    folder: Path
    commit: str

    async def workspace(self) -> WorkspaceSpec:
        never_written = saved_ref(self.context.store.board, 0)
        return WorkspaceSpec(self.branch.project.root, self.folder, never_written, self.commit, disposable=True)

    async def opening_prompt(self, conflicts: tuple[str, ...], *, resumed: bool) -> str:
        templates = Environment(loader=PackageLoader("watchkeep.app.doctor"), trim_blocks=True)
        return templates.get_template("trial.md").render(acp=self.agent.protocol is Protocol.ACP)

    def earlier_session(self) -> None:
        """Each trial begins afresh."""

    def remember_session(self, tx: Transaction, ready: Ready) -> None:
        """None is ever continued."""


async def try_agent(bench: Bench, settings: Settings, agent: AgentSpec, role: Role, commit: str) -> Trial:
    context, token = bench.context, secrets.token_urlsafe(32)

    def begin(tx: Transaction) -> Run:
        project, status = bench.project.id, Status.LANDING if role is Role.REVIEWER else Status.RUNNING
        task = tx.tasks.add(Task(project=project, title="A trial, with nothing to do", status=status))
        return tx.runs.add(
            Run(project=project, task=task.id, role=role, agent=agent.name, token_hash=hash_token(token))
        )

    run = await context.store.write(begin)
    contact = bench.listener.contacts[token] = Contact(run.id)
    agent = replace(agent, env={**agent.env, **_IMPATIENT.get(agent.preset or "", {})})
    branch, folder = ProjectBranch(context, bench.project), bench.folder / "workspaces" / str(run.id)
    assignment = _Trying(context, branch, settings, run, agent, token, folder, commit)
    spec = await assignment.spec()
    trial = Trial(agent, contact, await assignment.opening_prompt((), resumed=False), patience=spec.limits.start)
    await context.runner.run(spec, contact.commands, trial.observe)
    return trial
