"""What stands before the next run of a worker, a reviewer or a lead, once no Stop or person does."""

from dataclasses import dataclass, replace

from watchkeep.config.settings import Settings
from watchkeep.model.breaker import Breaker
from watchkeep.model.project import Project
from watchkeep.model.run import Role, counted_as
from watchkeep.model.run_spec import AgentSpec, Protocol
from watchkeep.model.sandbox import refusal_under
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.task import Task
from watchkeep.model.waiting import EndedBy, On, Waiting, on_person
from watchkeep.rules import breaker, budgets
from watchkeep.rules.actions import Go
from watchkeep.rules.children import is_brought_back
from watchkeep.rules.conditions import Conditions
from watchkeep.rules.pauses import Pauses
from watchkeep.rules.slots import Slots

UNSUPERVISED = on_person("No supervisor is working on this project", "watchkeep run")


@dataclass(frozen=True, slots=True)
class Opening:
    """A run that is wanted."""

    project: Project
    settings: Settings
    role: Role
    agent: str
    breakers: tuple[Breaker, ...]
    task: Task | None = None

    def breaker_of(self, agent: AgentSpec) -> Breaker:
        return breaker.breaker_of(
            self.breakers, counted_as(agent.name, self.role), self.settings.configuration_of(agent)
        )

    def has_given_up_on(self, agent: AgentSpec | None) -> bool:
        return agent is None or breaker.has_given_up(self.breaker_of(agent), self.settings.breaker)


@dataclass(frozen=True, slots=True)
class GivenUp:
    detail: str


class Starting:
    """One pass, in which slots and probes are each handed out once."""

    def __init__(self, snapshot: Snapshot, conditions: Conditions, now: float) -> None:
        self._snapshot = snapshot
        self._conditions = conditions
        self._now = now
        self._slots = Slots(snapshot, conditions, now)
        self._pauses = Pauses(snapshot, now)
        # A long queue asks for the same few agents again and again.
        self._agents: dict[tuple[int, str], AgentSpec | None] = {}

    def judge(self, opening: Opening) -> Waiting | GivenUp | Go:
        agent = self._choose_agent(opening)
        if isinstance(agent, Waiting):
            return agent
        held = self._unconfined(opening) or self._tripped(opening, agent) or self._short_of_means(opening)
        if not self._conditions.projects[opening.project.id].supervised:
            return held if isinstance(held, Waiting) else UNSUPERVISED
        if not held and opening.task:
            held = self._slots.take(opening.project.id, opening.settings.workers, anyway=is_brought_back(opening.task))
        if held:
            return held
        return Go(opening.role, agent, opening.settings.configuration_of(agent), self._pauses.take_probe(agent.launch))

    def _choose_agent(self, opening: Opening) -> AgentSpec | Waiting:
        """The one that is named, or while that is paused the first of its fallbacks that is not."""
        missing_agents = self._conditions.projects[opening.project.id].missing_agents
        if (wanted := (opening.project.id, opening.agent)) not in self._agents:
            self._agents[wanted] = opening.settings.agent_named(opening.agent)
        if (agent := self._agents[wanted]) is None:
            remedy = "Add it again, or use `watchkeep edit ID --agent NAME`"
            return Waiting(On.AGENT, EndedBy.PERSON, f"The settings have no agent {opening.agent!r}", remedy)
        if missing := missing_agents.get(agent.name):
            return Waiting(On.AGENT, EndedBy.PERSON, missing.message, missing.remedy)
        if (paused := self._pauses.wait_for(agent.launch)) is None:
            return agent
        for other in opening.settings.fallbacks_of(agent.name):
            fits = other.name not in missing_agents and (
                opening.role is not Role.LEAD or other.protocol is Protocol.ACP
            )
            # A stand-in that cannot do the task must not block it for its own agent.
            if not fits or opening.has_given_up_on(other):
                continue
            if (its := self._pauses.wait_for(other.launch)) is None:
                return other
            if its.until and paused.until and its.until < paused.until:
                paused = replace(paused, until=its.until)
        return paused

    def _unconfined(self, opening: Opening) -> Waiting | None:
        refused = refusal_under(opening.settings.sandbox, self._conditions.projects[opening.project.id].why_no_sandbox)
        return on_person(refused.message, refused.remedy) if refused else None

    def _tripped(self, opening: Opening, agent: AgentSpec) -> Waiting | GivenUp | None:
        if not opening.breakers:
            return None
        counted = opening.breaker_of(agent)
        if counted.tripped_at is None:
            return None
        detail = ("Its reviewer had " if opening.role is Role.REVIEWER else "") + breaker.describe(counted)
        if opening.has_given_up_on(agent):
            return GivenUp(detail)
        if until := breaker.holds_until(counted, opening.settings.breaker, self._now):
            remedy = f"watchkeep resume {opening.task.id}" if opening.task else "watchkeep resume"
            return Waiting(On.COOLDOWN, EndedBy.SUPERVISOR, detail, remedy, until)
        return None

    def _short_of_means(self, opening: Opening) -> Waiting | None:
        limits, project = opening.settings.limits, opening.project.id
        return (
            budgets.task_cap(opening.task, limits)
            or budgets.daily_cap(self._snapshot.spending.get(project), limits, self._now)
            or budgets.disk_floor(self._conditions.projects[project].free_disk, self._conditions.home.limits.min_disk)
        )
