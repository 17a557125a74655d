"""How a command is defined, and how it finds its project."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

from watchkeep.board import projects
from watchkeep.config.files import read_settings
from watchkeep.config.home import SETTINGS_FILE
from watchkeep.config.settings import Settings
from watchkeep.git.repository import Repository
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.model.project import Project
from watchkeep.report.views import Json
from watchkeep.server.arguments import A, Arguments, Words
from watchkeep.server.backend import Backend

COMMANDS: dict[str, tuple[type[Arguments], Callable[[Backend, Any], Awaitable[Json]]]] = {}
Handler = Callable[[Backend, A], Awaitable[Json]]


def command(handle: Handler[A]) -> Handler[A]:
    COMMANDS[handle.__name__.rstrip("_")] = get_type_hints(handle)["arguments"], handle
    return handle


class InProject(Arguments):
    folder: Words
    """An absolute path anywhere inside the project."""


async def find_project(backend: Backend, folder: str) -> Project | None:
    path = Path(folder)
    # A mistyped folder must not stand for the project around it. One that is gone can still be forgotten.
    around = (path, *path.parents) if path.is_dir() else ()
    root = next((parent for parent in around if (parent / ".git").exists()), path)
    return await backend.store.read(lambda tx: tx.projects.first(path=str(root)))


async def require_project(backend: Backend, folder: str) -> Project:
    if project := await find_project(backend, folder):
        return project
    root = (await Repository.open(Path(folder))).root
    raise WatchkeepError(
        Code.NOT_FOUND, f"{root} is not a project of this home.", "Run `watchkeep init` there, or name one with -C."
    )


async def register_project(backend: Backend, folder: str) -> Project:
    """Refuses broken settings even while a supervisor works on with the last good ones."""
    if project := await find_project(backend, folder):
        read_settings(project.root / SETTINGS_FILE, Settings)
        return project
    backend.home.refuse_workspace(Path(folder))
    repository = await Repository.open(Path(folder))
    settings = read_settings(repository.root / SETTINGS_FILE, Settings)
    base = await repository.current_branch()
    for other in await backend.store.read(lambda tx: tx.projects.find()):
        if await _lands_from_another_base(other, repository, settings.branch, settings.base or base):
            raise WatchkeepError(
                Code.INVALID_INPUT,
                f"{other.path} is a worktree of the same repository, and lands on {settings.branch} from another base.",
                f"Set another `branch` in this {SETTINGS_FILE}, or the two bases would be merged there.",
            )
    return await backend.store.write(partial(projects.register, path=str(repository.root), base=base))


async def _lands_from_another_base(other: Project, repository: Repository, branch: str, base: str | None) -> bool:
    try:
        theirs = read_settings(other.root / SETTINGS_FILE, Settings)
        clashes = theirs.branch == branch and (theirs.base or other.base) != base
        return clashes and (await Repository.open(other.root)).common_dir == repository.common_dir
    except WatchkeepError:
        return False  # it lands nothing as it is
