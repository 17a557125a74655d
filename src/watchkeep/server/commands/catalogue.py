from watchkeep.config.spelling import suggestion
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.report.views import Json
from watchkeep.server.arguments import parse
from watchkeep.server.backend import Backend
from watchkeep.server.commands import following, jobs, lead, projects, reading, signing_in, stopping, tasks
from watchkeep.server.commands.command import COMMANDS

# Importing a module defines its commands.
COMMAND_MODULES = (following, jobs, lead, projects, reading, signing_in, stopping, tasks)


async def execute(backend: Backend, name: str, given: object) -> Json:
    if name not in COMMANDS:
        raise WatchkeepError(Code.NOT_FOUND, f"There is no command {name!r}.", suggestion(name, COMMANDS))
    kind, handle = COMMANDS[name]
    return await handle(backend, parse(kind, given))
