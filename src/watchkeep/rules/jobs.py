"""When a job starts and when it is signalled."""

from watchkeep.model.job import Job, JobStatus
from watchkeep.model.snapshot import Snapshot
from watchkeep.rules.actions import BeginJob, SignalJob
from watchkeep.rules.stop import may_act


def judge_job(job: Job, snapshot: Snapshot, *, may_start: bool) -> BeginJob | SignalJob | None:
    """A run that ends takes its jobs with it, so a Stop needs no signal of its own here."""
    run = snapshot.run_of.get(job.task)
    if run is None or run.ending or not may_act(snapshot.projects[job.project], snapshot.tasks[job.task]):
        return None
    if job.status is JobStatus.QUEUED and run.prepared and may_start:
        return BeginJob(job, run)
    if job.status is JobStatus.RUNNING and job.cancel_cause:
        return SignalJob(job, run)
    return None
