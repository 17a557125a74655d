"""What stands between a task and its next run, once no Stop or person does."""

from watchkeep.model.run_spec import AgentSpec
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.task import Block, BlockKind
from watchkeep.model.waiting import EndedBy, On, Waiting, on_person
from watchkeep.rules import breaker, budgets
from watchkeep.rules.actions import BlockTask, StartRun
from watchkeep.rules.case import Case
from watchkeep.rules.conditions import Conditions
from watchkeep.rules.pauses import Pauses
from watchkeep.rules.slots import Slots

UNSUPERVISED = on_person("No supervisor is working on this project", "watchkeep run")


class Starting:
    """One pass over the queue, in which slots and probes are each handed out once."""

    def __init__(self, snapshot: Snapshot, conditions: Conditions, now: float) -> None:
        self._slots = Slots(snapshot, conditions, now)
        self._pauses = Pauses(snapshot, now)

    def judge(self, case: Case) -> Waiting | BlockTask | StartRun:
        agent = self._choose_agent(case)
        if isinstance(agent, Waiting):
            return agent
        configuration = case.settings.configuration_of(agent)
        held = _tripped(case, agent, configuration) or _short_of_means(case)
        if not case.here.supervised:
            return held if isinstance(held, Waiting) else UNSUPERVISED
        if held := held or self._slots.take(case):
            return held
        return StartRun(case.task, agent, configuration, probe=self._pauses.take_probe(agent.launch))

    def _choose_agent(self, case: Case) -> AgentSpec | Waiting:
        """The task's own, or while that is paused the first of its fallbacks that is not."""
        agent = case.settings.agent_named(case.agent_name)
        if agent is None:
            remedy = f"Add it again, or: watchkeep edit {case.task.id} --agent NAME"
            return Waiting(On.AGENT, EndedBy.PERSON, f"The settings have no agent {case.agent_name!r}", remedy)
        if missing := case.here.missing_agents.get(agent.name):
            return Waiting(On.AGENT, EndedBy.PERSON, missing.message, missing.remedy)
        if (paused := self._pauses.wait_for(agent.launch)) is None:
            return agent
        for other in case.settings.fallbacks_of(agent.name):
            if other.name not in case.here.missing_agents and not self._pauses.wait_for(other.launch):
                counted = breaker.breaker_of(case.task.breakers, other.name, case.settings.configuration_of(other))
                # A stand-in that cannot do the task must not block it for its own agent.
                if not breaker.has_given_up(counted, case.settings.breaker):
                    return other
        return paused


def _tripped(case: Case, agent: AgentSpec, configuration: str) -> Waiting | BlockTask | None:
    counted = breaker.breaker_of(case.task.breakers, agent.name, configuration)
    if breaker.has_given_up(counted, case.settings.breaker):
        return BlockTask(case.task, Block(BlockKind.BREAKER, breaker.describe(counted)))
    if until := breaker.holds_until(counted, case.settings.breaker, case.now):
        return Waiting(
            On.COOLDOWN, EndedBy.SUPERVISOR, breaker.describe(counted), f"watchkeep resume {case.task.id}", until
        )
    return None


def _short_of_means(case: Case) -> Waiting | None:
    limits = case.settings.limits
    return (
        budgets.task_cap(case.task, limits)
        or budgets.daily_cap(case.snapshot.spending.get(case.project.id), limits, case.now)
        or budgets.disk_floor(case.here.free_disk, case.conditions.home.limits.min_disk)
    )


def breaker_is_void(case: Case) -> bool:
    """Of a task that the breaker blocked: whether its text, its agent or the settings have changed since."""
    agent = case.settings.agent_named(case.agent_name)
    if agent is None:
        return False
    counted = breaker.breaker_of(case.task.breakers, agent.name, case.settings.configuration_of(agent))
    return not breaker.has_given_up(counted, case.settings.breaker)
