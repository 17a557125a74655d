"""Small transactions for tests of the store itself, which use notes as their only kind of write."""

from dataclasses import replace

from watchkeep.model.errors import WatchkeepError
from watchkeep.model.history import Note, NoteKind
from watchkeep.model.project import Project
from watchkeep.model.status import Status
from watchkeep.model.task import Task


def two_tasks(tx):
    project = tx.projects.add(Project(path="/project", base=None))
    for title in ("One", "Two"):
        tx.tasks.add(Task(project=project.id, title=title, status=Status.PENDING, created_at=0, changed_at=0))


def noting(text, then=lambda: None, task=1):
    def note(tx):
        tx.tasks.get(task, lock=True)
        tx.notes.add(Note(task=task, run=1, at=tx.now, kind=NoteKind.PROGRESS, text=text))
        tx.wakes = True
        then()
        return text

    return note


def notes(tx):
    return [note.text for note in tx.notes.find()]


def raise_priority(tx):
    task = tx.tasks[1]
    tx.tasks.put(replace(task, priority=task.priority + 1))


async def outcome(call):
    """What a call returned, or the code of its error."""
    try:
        return await call
    except WatchkeepError as error:
        return error.code
