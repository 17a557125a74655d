"""A home's lock covers a board in that home. One on PostgreSQL can be reached from others too."""

import os
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path

import structlog

log = structlog.get_logger()


def database_lock(location: Path | str) -> AbstractAsyncContextManager[object]:
    if isinstance(location, Path):
        return nullcontext()
    from watchkeep.store.supervisor_lock import SupervisorLock

    return SupervisorLock(location, _give_way)


def _give_way(holder: str) -> None:
    """At once: an orderly end would write to a board that is another's now. The keepers end the runs."""
    log.error("another supervisor took the board while the database was away; ending", holder=holder)
    os._exit(1)
