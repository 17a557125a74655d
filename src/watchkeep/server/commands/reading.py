"""Commands that read the board."""

import os
from pathlib import Path

from watchkeep.board.tasks import require_task
from watchkeep.git.repository import Repository
from watchkeep.model.run import Run
from watchkeep.model.status import Status
from watchkeep.report.overview import Overview
from watchkeep.report.tasks import Listing, Story
from watchkeep.report.views import Json, loop_view, pause_view, run_view
from watchkeep.rules.decide import decide
from watchkeep.server.arguments import Arguments, Id, Words
from watchkeep.server.backend import Backend
from watchkeep.server.commands.command import InProject, command, find_project


class OfTask(Arguments):
    task: Id


@command
async def show(backend: Backend, arguments: OfTask) -> Json:
    story = await backend.store.read(lambda tx: Story.read(tx, require_task(tx, arguments.task)))
    return story.view(backend.supervision.judge)


class List(InProject):
    status: Status | None = None


@command
async def list_(backend: Backend, arguments: List) -> Json:
    if (project := await find_project(backend, arguments.folder)) is None:
        await Repository.open(Path(arguments.folder))
        return {"tasks": []}
    listing = await backend.store.read(lambda tx: Listing.read(tx, project.id, arguments.status))
    return listing.view(backend.supervision.judge)


class Where(Arguments):
    folder: Words | None = None
    """Inside a project, only that project is shown."""


@command
async def status(backend: Backend, arguments: Where) -> Json:
    only = await find_project(backend, arguments.folder) if arguments.folder else None
    overview = await backend.store.read(Overview.read)
    conditions = backend.supervision.conditions(overview.snapshot)
    decisions = decide(overview.snapshot, conditions, backend.store.clock())
    projects = [project for project in overview.snapshot.projects.values() if only is None or project.id == only.id]
    problem = backend.supervision.home_problem
    return {
        "supervisor": backend.url and {"pid": os.getpid(), "url": backend.url},
        "loops": [loop_view(loop) for loop in backend.supervision.loops()],
        "board": backend.store.board,
        "settings_problem": problem and problem.message,
        "pauses": [pause_view(pause) for pause in overview.snapshot.pauses.values()],
        "projects": [overview.project_view(project, conditions, decisions) for project in projects],
    }


@command
async def logs(backend: Backend, arguments: OfTask) -> Json:
    task, runs = await backend.store.read(
        lambda tx: (require_task(tx, arguments.task), tx.runs.find(task=arguments.task))
    )
    return {"status": task.status, "runs": transcripts(backend, runs)}


def transcripts(backend: Backend, runs: list[Run]) -> list[Json]:
    """Where they are. The caller reads them itself, as they can be large."""
    return [run_view(run) | {"transcript": str(backend.home.transcript(backend.store.board, run.id))} for run in runs]
