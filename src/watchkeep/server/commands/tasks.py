"""Commands that add tasks, change them and answer them."""

from functools import partial

from watchkeep.board import answers
from watchkeep.board.tasks import Edit, add_task, edit_task, require_task
from watchkeep.model.run import Actor
from watchkeep.model.status import Status
from watchkeep.model.task import Task
from watchkeep.report.views import Json
from watchkeep.server.arguments import Arguments, Flag, Id, Priority, Text, Title, Words
from watchkeep.server.backend import Backend
from watchkeep.server.commands.command import InProject, command, register_project
from watchkeep.server.commands.reading import OfTask, show


class Add(InProject):
    title: Title
    body: Text = ""
    after: tuple[Id, ...] = ()
    agent: Words | None = None
    priority: Priority = 0
    backlog: Flag = False
    goal: Flag = False
    key: Title | None = None


@command
async def add(backend: Backend, arguments: Add) -> Json:
    project = await register_project(backend, arguments.folder)
    if arguments.goal:
        backend.supervision.settings(project).require_lead()
    draft = Task(
        project=project.id,
        title=arguments.title,
        body=arguments.body,
        after=arguments.after,
        agent=arguments.agent and backend.supervision.settings(project).require_agent(arguments.agent).name,
        priority=arguments.priority,
        status=Status.BACKLOG if arguments.backlog else Status.PENDING,
        goal=arguments.goal,
        key=arguments.key,
    )
    task = await backend.store.write(partial(add_task, draft=draft, actor=Actor.PERSON))
    return {"task": task.id}


class EditTask(Arguments):
    task: Id
    title: Title | None = None
    body: Text | None = None
    after: tuple[Id, ...] | None = None
    agent: Words | None = None
    priority: Priority | None = None
    backlog: Flag | None = None


@command
async def edit(backend: Backend, arguments: EditTask) -> Json:
    changes = arguments.model_dump(exclude={"task"})
    if arguments.agent:
        project = await backend.store.read(lambda tx: tx.projects[require_task(tx, arguments.task).project])
        changes["agent"] = backend.supervision.settings(project).require_agent(arguments.agent).name
    await backend.store.write(partial(edit_task, task_id=arguments.task, edit=Edit(**changes), actor=Actor.PERSON))
    return await show(backend, OfTask(task=arguments.task))


class Answer(OfTask):
    text: Words


@command
async def answer(backend: Backend, arguments: Answer) -> Json:
    await backend.store.write(partial(answers.answer, task_id=arguments.task, text=arguments.text))
    return await show(backend, arguments)
