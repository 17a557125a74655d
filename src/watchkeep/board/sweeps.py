"""What the supervisor tells a lead unasked: sweeps, and the tasks that need it."""

from dataclasses import replace

from watchkeep.board.history import alert, record
from watchkeep.board.leads import enqueue, live_run, lock_lead
from watchkeep.board.runs import gate_is_open, still_stands
from watchkeep.model import wording
from watchkeep.model.errors import WatchkeepError
from watchkeep.model.lead import Lead, MessageKind
from watchkeep.model.run import Actor, Run
from watchkeep.rules.actions import BriefLead, GiveUpBriefing, Sweep
from watchkeep.rules.goals import MOST_BRIEFINGS
from watchkeep.rules.stop import may_act
from watchkeep.store import queries
from watchkeep.store.transaction import Transaction

_REASONS = {MessageKind.IDLE_SWEEP: "nothing is in flight", MessageKind.FALLBACK_SWEEP: "it has been busy for long"}


def deliver_sweep(tx: Transaction, sweep: Sweep) -> None:
    """Only a prompt that is in a live lead's queue stamps the clock. Any other is tried again at the next pass."""
    project, lead = tx.projects[sweep.project], lock_lead(tx, sweep.project)
    if lead.asleep or not may_act(project, None):
        return
    run = live_run(tx, project.id)
    if run is None or run.ending:
        _failed(tx, lead, run, f"its run has ended{f' ({run.ending.detail})' if run and run.ending else ''}")
        return
    try:
        enqueue(tx, project.id, sweep.kind)
    except WatchkeepError as error:
        _failed(tx, lead, run, error.message)
        return
    if lead.sweep_failure:
        record(tx, run, "sweep_recovered", Actor.SUPERVISOR, f"Sweeps reach the lead ({run.agent}) again.")
    record(tx, run, "swept", Actor.SUPERVISOR, f"The lead is told to sweep the board, as {_REASONS[sweep.kind]}.")
    seen = queries.last_event_id(tx)
    tx.leads.put(replace(lead, swept_at=tx.now, swept_event=seen, sweep_failure=None, owes_closing_sweep=False))


def _failed(tx: Transaction, lead: Lead, run: Run | None, reason: str) -> None:
    if lead.sweep_failure is None:
        project = tx.projects[lead.project]
        whom = f"the lead of {project.path}" + (f" ({run.agent})" if run else "")
        record(tx, project, "sweep_failed", Actor.SUPERVISOR, f"A sweep did not reach {whom}: {reason.rstrip('.')}.")
        tx.leads.put(replace(lead, sweep_failure=reason))


def brief(tx: Transaction, action: BriefLead) -> None:
    needs = [(task, need) for task, need in action.needs if still_stands(tx, task)]
    if not needs or not gate_is_open(tx, action.run.id):
        return
    for task, _ in needs:
        tx.tasks.put(replace(task, briefings=task.briefings + 1))
    lines = (f"- Task {task.id} ({wording.shortened(task.title)}) {need}" for task, need in needs)
    enqueue(tx, action.run.project, MessageKind.NEEDS, "\n".join(lines))
    text = f"The lead is told that it is needed for {wording.tasks(task.id for task, _ in needs)}."
    record(tx, action.run, "briefed", Actor.SUPERVISOR, text)


def give_up_briefing(tx: Transaction, action: GiveUpBriefing) -> None:
    task = action.task
    if still_stands(tx, task):
        tx.tasks.put(replace(task, briefings=MOST_BRIEFINGS + 1))
        alert(tx, task, f"The lead was told {MOST_BRIEFINGS} times, and changed nothing. Task {task.id} {action.need}")
