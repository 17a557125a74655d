"""Runs a check, and sees that the board knows when it began and how it ended."""

from functools import partial

import structlog

from watchkeep.board.checks import begin_check, end_check
from watchkeep.model.check import Check
from watchkeep.model.errors import WatchkeepError
from watchkeep.model.work import Outcome
from watchkeep.processes.shielding import finish_anyway
from watchkeep.runner.checks import CheckSpec
from watchkeep.supervisor.context import Context

log = structlog.get_logger()

# A Stop waits for this write.
_DEADLINE = 2.0


async def run_check(context: Context, spec: CheckSpec, *, project: int, tree: str, tasks: tuple[int, ...]) -> Outcome:
    now = context.store.clock()
    draft = Check(project=project, tasks=tasks, commit=spec.commit, tree=tree, command=spec.check, started_at=now)
    try:
        await context.persist(partial(begin_check, draft=draft))
        outcome = await context.checker.check(spec)
        await context.persist(partial(end_check, draft=draft, outcome=outcome))
    except BaseException:
        await finish_anyway(_record_interruption(context, draft))
        raise
    return outcome


async def _record_interruption(context: Context, draft: Check) -> None:
    try:
        await context.store.write(partial(end_check, draft=draft, outcome=None), _DEADLINE)
    except WatchkeepError as error:
        log.warning("the next start will record this check as interrupted", cause=error.message)
