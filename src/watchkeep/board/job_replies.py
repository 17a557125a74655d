"""A person's side of a job: approving one, and saying what an interrupted one did."""

from dataclasses import replace

from watchkeep.board.history import move
from watchkeep.board.jobs import record_job
from watchkeep.board.tasks import hand_over, lock_open_task, refuse_if_stopped
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.model.job import Finding, Job, JobStatus
from watchkeep.model.run import Actor
from watchkeep.model.status import Status
from watchkeep.model.task import HandoverKind
from watchkeep.store.transaction import Transaction


def approve(tx: Transaction, job_id: int) -> Job:
    job = _require_job(tx, job_id)
    if job.status is not JobStatus.PAUSED:
        raise WatchkeepError(
            Code.INVALID_STATE, f"Job {job.id} is {job.status}, and awaits no approval.", "See `watchkeep status`."
        )
    task = lock_open_task(tx, job.task)
    refuse_if_stopped(task)
    if not job.repeatable and (doubtful := tx.jobs.first(unresolved=True, project=job.project, name=job.name)):
        raise WatchkeepError(
            Code.RECONCILIATION_REQUIRED,
            f"Job {doubtful.id}, an earlier {job.name}, was interrupted and is not resolved.",
            f"First: watchkeep resolve {doubtful.id} --ran (or --did-not-run)",
        )
    text = f"A person approved job {job.id} ({job.name})."
    told = f"{text} Do not run it again: call `get_job` with job {job.id} for its result."
    move(tx, hand_over(replace(task, continuation=True), HandoverKind.ANSWER, told), Status.PENDING, Actor.PERSON, text)
    return tx.jobs.put(replace(job, status=JobStatus.QUEUED, approved=True))


def resolve(tx: Transaction, job_id: int, finding: Finding) -> Job:
    job = _require_job(tx, job_id)
    if not job.unresolved:
        state = f"was resolved already, as {job.finding}" if job.finding else f"is {job.status}, and needs no resolving"
        raise WatchkeepError(Code.INVALID_STATE, f"Job {job.id} {state}.", "`watchkeep status` lists what needs you.")
    found = "it did run" if finding is Finding.RAN else "it did not run"
    record_job(tx, job, "job_resolved", Actor.PERSON, f"is resolved: a person found that {found}")
    if not (task := tx.tasks[job.task]).status.is_final:
        advice = "Do not run it again." if finding is Finding.RAN else "Run it again if it is still needed."
        text = f"Job {job.id} ({job.name}) was interrupted. A person looked, and found that {found}. {advice}"
        tx.tasks.put(hand_over(task, HandoverKind.ANSWER, text))
    return tx.jobs.put(replace(job, unresolved=False, finding=finding))


def _require_job(tx: Transaction, job_id: int) -> Job:
    if job := tx.jobs.get(job_id, lock=True):
        return job
    raise WatchkeepError(Code.NOT_FOUND, f"There is no job {job_id}.", "`watchkeep status` lists those that need you.")
