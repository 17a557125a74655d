"""When a job's result can be believed, and when another job may run."""

from collections.abc import Iterable

from watchkeep.model.job import TRUSTED, Job, JobStatus
from watchkeep.model.work import Outcome


def status_after(outcome: Outcome | None) -> JobStatus:
    """None: nobody saw how it ended."""
    if outcome is None:
        return JobStatus.CANCELED
    if outcome.timed_out:
        return JobStatus.TIMED_OUT
    if outcome.exit.code == 0:
        return JobStatus.COMPLETED
    # A deploy that dies of our own signal has not failed: it got somewhere, and nobody knows where.
    if outcome.interrupted or outcome.exit.code is outcome.exit.signal is None:
        return JobStatus.CANCELED
    return JobStatus.FAILED if outcome.exit.signal is None else JobStatus.TERMINATED


def is_unreconciled(job: Job) -> bool:
    if job.repeatable:
        return False
    if job.status is JobStatus.CANCELED:
        return job.unresolved
    return not (job.status in TRUSTED and job.told)


def job_in_the_way(name: str, task: int, jobs: Iterable[Job]) -> Job | None:
    """What keeps `task` from running the job `name`, which is not repeatable. `jobs` are of one project."""
    for job in jobs:
        if (job.task == task and is_unreconciled(job)) or (job.name == name and job.unresolved):
            return job
    return None
