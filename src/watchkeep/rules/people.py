"""What a task that needs a person asks of them."""

from watchkeep.model.job import Job
from watchkeep.model.task import Block, BlockKind
from watchkeep.model.waiting import EndedBy, On, Waiting, on_person


def blocked(task: int, block: Block) -> Waiting:
    match block.kind:
        case BlockKind.QUESTION:
            return on_person(f"The agent asks: {block.detail}", f'watchkeep answer {task} "..."')
        case BlockKind.PERMISSION:
            return on_person(f"The agent asks for permission: {block.detail}", f"watchkeep answer {task} yes (or no)")
        case BlockKind.APPROVAL:
            remedy = f"watchkeep approve {block.job}, or to go on without it: watchkeep resume {task}"
            return Waiting(On.JOB, EndedBy.PERSON, block.detail, remedy)
        case BlockKind.DEPENDENCY:
            return on_person(block.detail, f"watchkeep resume {task} (go on without it), or watchkeep cancel {task}")
        case _:
            return on_person(block.detail, f"watchkeep resume {task}")


def in_backlog(task: int) -> Waiting:
    return on_person("It is in the backlog", f"watchkeep edit {task} --no-backlog")


def unresolved_job(job: Job) -> Waiting:
    detail = (
        f"Job {job.id} ({job.name}) of task {job.task} was interrupted ({job.cancel_cause}), so its effect is unknown"
    )
    return Waiting(On.JOB, EndedBy.PERSON, detail, f"watchkeep resolve {job.id} --ran (or --did-not-run)")
