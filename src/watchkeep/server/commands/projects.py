"""Commands on whole projects."""

from functools import partial

from watchkeep.board.projects import forget as forget_project
from watchkeep.board.projects import refuse_if_in_use
from watchkeep.git.refs import saved_ref
from watchkeep.report.views import Json
from watchkeep.server.arguments import Arguments
from watchkeep.server.backend import Backend
from watchkeep.server.commands.command import InProject, command, register_project, require_project
from watchkeep.store import queries
from watchkeep.store.transaction import Transaction


@command
async def register(backend: Backend, arguments: InProject) -> Json:
    project = await register_project(backend, arguments.folder)
    return {"project": project.id, "path": project.path}


@command
async def projects(backend: Backend, arguments: Arguments) -> Json:
    def read(tx: Transaction) -> Json:
        counts = queries.status_counts(tx)
        views = [
            {"id": one.id, "path": one.path, "stopped": one.stopped_at is not None, "counts": counts.get(one.id, {})}
            for one in tx.projects.find()
        ]
        return {"projects": views}

    return await backend.store.read(read)


@command
async def forget(backend: Backend, arguments: InProject) -> Json:
    project = await require_project(backend, arguments.folder)
    await backend.store.read(partial(refuse_if_in_use, project=project))
    await backend.supervision.clear_out(project)
    await backend.store.write(partial(forget_project, project=project))
    return {"path": project.path, "saved": saved_ref(backend.store.board, 0).rpartition("/")[0]}
