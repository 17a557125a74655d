"""A job's life on the board."""

from dataclasses import replace

from watchkeep.board.history import alert, record
from watchkeep.model.job import UNFINISHED, Job, JobStatus
from watchkeep.model.run import Actor, Run
from watchkeep.model.work import Outcome
from watchkeep.rules.people import unresolved_job
from watchkeep.rules.reconciliation import status_after
from watchkeep.rules.stop import may_act
from watchkeep.store.transaction import Transaction


def record_job(tx: Transaction, job: Job, kind: str, actor: Actor, text: str, **evidence: object) -> None:
    record(tx, tx.tasks[job.task], kind, actor, f"Job {job.id} ({job.name}) {text}.", job=job.id, **evidence)


def begin_job(tx: Transaction, job_id: int, run_id: int) -> bool:
    """Recorded as running before its process starts, so that a crash in between errs on the side of doubt."""
    job, run = tx.jobs.get(job_id, lock=True), tx.runs[run_id]
    if job and job.status is JobStatus.RUNNING:
        return True  # an earlier try committed, and its answer was lost
    if job is None or job.status is not JobStatus.QUEUED or run.ending:
        return False
    if not may_act(tx.projects[job.project], tx.tasks[job.task]):
        return False
    if not job.repeatable and (doubtful := tx.jobs.first(unresolved=True, project=job.project, name=job.name)):
        cancel_job(tx, job.id, f"job {doubtful.id}, of the same name, was interrupted and is not resolved")
        return False
    tx.jobs.put(replace(job, status=JobStatus.RUNNING, run=run.id, started_at=tx.now))
    record_job(tx, job, "job_started", Actor.SUPERVISOR, "started")
    return True


def cancel_job(tx: Transaction, job_id: int, cause: str) -> None:
    """Harmless on a finished job. A running one is only marked: its end is written once it has drained."""
    job = tx.jobs.get(job_id, lock=True)
    if job is None or job.status not in UNFINISHED or job.cancel_cause:
        return
    tx.jobs.put(replace(job, cancel_cause=cause))
    tx.wakes = True
    if job.started_at is None:
        end_job(tx, job.id, None)


def end_job(tx: Transaction, job_id: int, outcome: Outcome | None, *, never_started: bool = False) -> None:
    """The one write that makes a job final."""
    job = tx.jobs.get(job_id, lock=True)
    if job is None or job.status not in UNFINISHED:
        return
    status = status_after(outcome)
    started_at = None if never_started else job.started_at
    job = replace(
        job,
        status=status,
        started_at=started_at,
        ended_at=tx.now,
        exit_code=outcome.exit.code if outcome else None,
        output=outcome.output if outcome else "",
        cancel_cause=job.cancel_cause or _cause_from_run(tx, job) if status is JobStatus.CANCELED else None,
        unresolved=status is JobStatus.CANCELED and started_at is not None and not job.repeatable,
    )
    tx.jobs.put(job)
    if status is JobStatus.CANCELED:
        text = f"was canceled{'' if started_at else ' before it started'}: {job.cancel_cause}"
    else:
        text = f"is {status}: it {outcome}"
    record_job(tx, job, "job_ended", Actor.SUPERVISOR, text, status=status.value, output=job.output)
    if job.unresolved:
        waiting = unresolved_job(job)
        alert(tx, tx.tasks[job.task], f"{waiting.detail}. Look at what it did, then: {waiting.remedy}")


def end_jobs_of(tx: Transaction, run: Run) -> None:
    """The run is over, and has not reported these. Their processes went with it."""
    for job in tx.jobs.find(status=(JobStatus.QUEUED, JobStatus.RUNNING), run=run.id):
        end_job(tx, job.id, None)


def _cause_from_run(tx: Transaction, job: Job) -> str:
    ending = None if job.run is None else tx.runs[job.run].ending
    return ending.detail.rstrip(".") if ending else "its run ended"
