import importlib
import pkgutil

from watchkeep.config.spelling import suggestion
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.report.views import Json
from watchkeep.server import commands
from watchkeep.server.arguments import parse
from watchkeep.server.backend import Backend
from watchkeep.server.commands.command import COMMANDS

for _module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    importlib.import_module(_module.name)  # which defines its commands


async def execute(backend: Backend, name: str, given: object) -> Json:
    if name not in COMMANDS:
        raise WatchkeepError(Code.NOT_FOUND, f"There is no command {name!r}.", suggestion(name, COMMANDS))
    kind, handle = COMMANDS[name]
    return await handle(backend, parse(kind, given))
