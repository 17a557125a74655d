"""An agent's side of a job: asking for one, and being told its result."""

from dataclasses import replace

from watchkeep.board.claims import running_task
from watchkeep.board.jobs import record_job
from watchkeep.board.runs import request_end
from watchkeep.board.tasks import block_task
from watchkeep.config.settings import Settings
from watchkeep.config.spelling import suggestion
from watchkeep.model import wording
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.model.job import TRUSTED, Job, JobStatus
from watchkeep.model.run import Actor, Cause, Ending, Run
from watchkeep.model.task import Block, BlockKind
from watchkeep.rules.reconciliation import job_in_the_way
from watchkeep.store.transaction import Transaction


def request_job(tx: Transaction, run: Run, name: str, settings: Settings) -> Job:
    task = running_task(tx, run)
    if (configured := settings.jobs.get(name)) is None:
        remedy = suggestion(name, settings.jobs) if settings.jobs else "This project has no jobs."
        raise WatchkeepError(Code.NOT_FOUND, f"There is no job {wording.shortened(name, 60)!r}.", remedy)
    own = tx.jobs.find(task=task.id)
    # A run that follows an approval may well ask again. What it means is the job that was approved.
    for job in own:
        if job.name == name and job.approved and not job.told and job.status is not JobStatus.CANCELED:
            return job
    if not configured.repeatable:
        unresolved = tx.jobs.find(unresolved=True, project=task.project)
        if earlier := job_in_the_way(name, task.id, [*own, *unresolved]):
            raise _reconciliation_required(earlier)
    job = tx.jobs.add(
        Job(
            project=task.project,
            task=task.id,
            run=None if configured.approve else run.id,
            name=name,
            command=configured.command,
            timeout=configured.timeout,
            repeatable=configured.repeatable,
            status=JobStatus.PAUSED if configured.approve else JobStatus.QUEUED,
            created_at=tx.now,
        )
    )
    record_job(tx, job, "job_requested", Actor.AGENT, "was asked for")
    if configured.approve:
        detail = f"Job {job.id} ({name}) needs approval. It runs: {job.command}"
        block_task(tx, task, Block(BlockKind.APPROVAL, detail, job.id), Actor.AGENT)
        request_end(tx, run.id, Ending(Cause.ASKED, Actor.AGENT, f"job {job.id} waits for approval"))
    return job


def visible_job(tx: Transaction, run: Run, job_id: int) -> Job:
    job = tx.jobs.get(job_id)
    if job is None or job.project != run.project:
        raise WatchkeepError(Code.NOT_FOUND, f"This project has no job {job_id}.", "`get_task` lists your task's jobs.")
    return job


def is_news_for(run: Run, job: Job) -> bool:
    return job.task == run.task and job.status in TRUSTED and not job.told


def mark_told(tx: Transaction, run: Run, job_id: int) -> None:
    if is_news_for(run, job := tx.jobs[job_id]):
        tx.jobs.put(replace(job, told=True))


def _reconciliation_required(job: Job) -> WatchkeepError:
    if job.unresolved:
        cause = "was interrupted, and nobody knows how much of it took effect"
        remedy = f"`get_job` with job {job.id} shows what is known. Only a person can resolve it: report it with `ask`."
    else:
        cause = "has an outcome that you have not seen"
        remedy = f"Call `get_job` with job {job.id} until its status is final."
    return WatchkeepError(Code.RECONCILIATION_REQUIRED, f"Job {job.id} ({job.name}) {cause}.", remedy)
