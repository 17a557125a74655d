from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.report.views import Json
from watchkeep.server.backend import Backend
from watchkeep.server.commands.command import command, find_project
from watchkeep.server.commands.reading import Where
from watchkeep.server.credentials import Credentials


@command
async def open_(backend: Backend, arguments: Where) -> Json:
    """A link that signs a browser in to the dashboard."""
    if backend.url is None:
        raise WatchkeepError(
            Code.UNAVAILABLE,
            "No supervisor is up to serve the dashboard.",
            "Start `watchkeep serve` or `watchkeep run`. For a page without one: watchkeep report --format html",
        )
    project = await find_project(backend, arguments.folder) if arguments.folder else None
    ticket = Credentials(backend.home.operator_token()).ticket(backend.store.clock())
    return {"url": f"{backend.url}/sign-in?ticket={ticket}" + (f"&project={project.id}" if project else "")}
