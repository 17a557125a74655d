"""Closes a run that the board holds to be live and that nobody supervises."""

from dataclasses import replace
from functools import partial

from watchkeep.board.run_ends import close_run
from watchkeep.model.errors import WatchkeepError
from watchkeep.model.observations import Ended, Fault, FaultKind
from watchkeep.model.project import Project
from watchkeep.model.run import Run
from watchkeep.rules.runs import LOST
from watchkeep.supervisor.assignment import workspace_of
from watchkeep.supervisor.context import Context


async def recover_run(context: Context, project: Project, run: Run) -> None:
    """Its processes must be gone already."""
    try:
        ended = Ended(saved=await context.runner.salvage(workspace_of(context, project, run)))
    except WatchkeepError as error:
        ended = Ended(fault=Fault(FaultKind.WORKSPACE, error.message))
    if run.machine is not None:
        # What it did after its last save stayed on that machine.
        ended = replace(ended, fault=Fault(FaultKind.LOST, "its supervisor was lost before its work came back"))
    settings = context.surroundings.settings_or_defaults(project)
    await context.persist(partial(close_run, run_id=run.id, ended=ended, observed=LOST, worked=0.0, settings=settings))
