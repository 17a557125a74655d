"""What a task that needs a person asks of them."""

from watchkeep.model.task import Block, BlockKind
from watchkeep.model.waiting import Waiting, on_person


def blocked(task: int, block: Block) -> Waiting:
    match block.kind:
        case BlockKind.QUESTION:
            return on_person(f"The agent asks: {block.detail}", f'watchkeep answer {task} "..."')
        case BlockKind.PERMISSION:
            return on_person(f"The agent asks for permission: {block.detail}", f"watchkeep answer {task} yes (or no)")
        case BlockKind.DEPENDENCY:
            return on_person(block.detail, f"watchkeep resume {task} (go on without it), or watchkeep cancel {task}")
        case _:
            return on_person(block.detail, f"watchkeep resume {task}")


def in_backlog(task: int) -> Waiting:
    return on_person("It is in the backlog", f"watchkeep edit {task} --no-backlog")
