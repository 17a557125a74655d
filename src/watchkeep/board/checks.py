"""Records each check: before it starts, and again when it is over."""

from dataclasses import replace

from watchkeep.model.check import Check, CheckResult, TaskCheck
from watchkeep.model.work import Outcome
from watchkeep.store.transaction import Transaction


def begin_check(tx: Transaction, draft: Check) -> None:
    """Safe to repeat with the same draft."""
    if _under_way(tx, draft):
        return
    check = tx.checks.add(draft)
    for task in check.tasks:
        tx.task_checks.add(TaskCheck(task=task, check=check.id))
    tx.wakes = True


def end_check(tx: Transaction, draft: Check, outcome: Outcome | None) -> None:
    """Without an outcome, it was given up or could not be run."""
    if (check := _under_way(tx, draft)) is None:
        return
    if outcome:
        check = replace(check, exit_code=outcome.exit.code, output=outcome.output)
    tx.checks.put(replace(check, ended_at=tx.now, result=_result(outcome)))
    tx.wakes = True


def end_abandoned_checks(tx: Transaction) -> None:
    """Those of a supervisor that died. When it died is not known, so they are given no length."""
    for check in tx.checks.find(ended_at=None, lock=True):
        tx.checks.put(replace(check, ended_at=check.started_at, result=CheckResult.INTERRUPTED))


def _under_way(tx: Transaction, draft: Check) -> Check | None:
    """Not by its id, which a caller that was cancelled during `begin_check` never learns."""
    return tx.checks.first(ended_at=None, project=draft.project, commit=draft.commit, started_at=draft.started_at)


def _result(outcome: Outcome | None) -> CheckResult:
    if outcome is None:
        return CheckResult.INTERRUPTED
    if outcome.timed_out:
        return CheckResult.TIMED_OUT
    return CheckResult.PASSED if outcome.passed else CheckResult.FAILED
