"""The idle sweep: when a lead is told, unasked, to look over the board."""

from watchkeep.config.settings import LeadSettings
from watchkeep.model.lead import MessageKind
from watchkeep.model.run import Role
from watchkeep.model.snapshot import Snapshot
from watchkeep.model.status import Status
from watchkeep.rules.stop import may_act


def is_live(project: int, snapshot: Snapshot) -> bool:
    run = snapshot.lead_runs.get(project)
    return run is not None and run.ending is None


def is_between_turns(project: int, snapshot: Snapshot) -> bool:
    return is_live(project, snapshot) and not snapshot.lead_runs[project].in_turn and not snapshot.queue_of(project)


def is_idle(project: int, snapshot: Snapshot) -> bool:
    has_own_task = any(
        task.goal and task.status is Status.RUNNING and not snapshot.children_of(task.id)
        for task in snapshot.queue
        if task.project == project
    )
    has_worker = any(run.project == project and run.role is not Role.LEAD for run in snapshot.runs)
    return is_between_turns(project, snapshot) and not has_own_task and not has_worker


def has_changed(project: int, snapshot: Snapshot) -> bool:
    """Since the last sweep, other than by the lead's own writes."""
    lead = snapshot.lead_of(project)
    return lead.swept_at is None or snapshot.last_changes.get(project, 0) > lead.swept_event


def due_sweep(project: int, snapshot: Snapshot, settings: LeadSettings, now: float) -> MessageKind | None:
    """A clock that has gone backwards gives negative ages, and so sweeps no one."""
    lead = snapshot.lead_of(project)
    if not may_act(snapshot.projects[project], None) or lead.asleep or project not in snapshot.lead_runs:
        return None
    if not (has_changed(project, snapshot) or any(task.project == project for task in snapshot.queue)):
        return None
    if is_idle(project, snapshot):
        return MessageKind.IDLE_SWEEP if lead.swept_at is None or now - lead.swept_at >= settings.sweep_gap else None
    since = lead.live_since if lead.swept_at is None else lead.swept_at
    return MessageKind.FALLBACK_SWEEP if since is not None and now - since >= settings.sweep_fallback else None


def pass_is_due(last_pass: float, interval: float, now: float) -> bool:
    return now - last_pass >= interval
