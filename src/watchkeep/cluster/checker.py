"""Checks on the nodes of a Ray cluster."""

from collections.abc import Callable

import structlog

from watchkeep.cluster.host import Host
from watchkeep.cluster.link import Link
from watchkeep.cluster.mirror import Source
from watchkeep.cluster.remote import Remote
from watchkeep.cluster.wire import Lost
from watchkeep.config.home_settings import HomeSettings
from watchkeep.git.repository import Repository
from watchkeep.model.work import Outcome
from watchkeep.processes.shielding import finish_anyway
from watchkeep.runner.checks import CheckSpec

log = structlog.get_logger()


class RayChecker:
    def __init__(self, link: Link, settings: Callable[[], HomeSettings]) -> None:
        self._link = link
        self._settings = settings

    async def check(self, spec: CheckSpec) -> Outcome:
        repository = await Repository.open(spec.repository)
        source = await Source.of(repository, spec.commit)
        while True:
            remote = Remote(self._link, self._settings().cluster.lease, spec.grace)
            try:
                await remote.place(spec.resources, source, repository, spec.folder)
                return await _check_on(remote, spec)
            except Lost as cause:
                log.warning("a check's machine was lost, so it runs again", machine=remote.machine, cause=str(cause))
            finally:
                remote.kill()


async def _check_on(remote: Remote, spec: CheckSpec) -> Outcome:
    outcome = None

    async def leave() -> None:
        if not await remote.close() and outcome is None:
            await remote.wait_out()

    try:
        outcome = await remote.while_leased(remote.call(Host.check, spec))
    finally:
        await finish_anyway(leave())
    return outcome
