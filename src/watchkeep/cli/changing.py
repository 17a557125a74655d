"""Commands that change tasks."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from watchkeep.cli import render
from watchkeep.cli.client import Json, SupervisorSilentError, call_verb
from watchkeep.cli.parameters import AsJson, FreeText, Here, Switch, TaskId
from watchkeep.cli.terminal import say, say_json, warn
from watchkeep.config.text_files import read_text
from watchkeep.model.errors import MEANINGS, Code, WatchkeepError
from watchkeep.model.sizes import REQUEST_BYTES, TEXT_BYTES

Text = Annotated[str | None, FreeText]
BodyFile = Annotated[Path | None, FreeText]


def add(
    title: Annotated[str, FreeText],
    /,
    *,
    body: Text = None,
    body_file: BodyFile = None,
    after: Annotated[list[int] | None, Parameter(negative=())] = None,
    agent: str | None = None,
    priority: int = 0,
    backlog: Switch = False,
    goal: Switch = False,
    key: str | None = None,
    client: Here,
) -> None:
    """Queue a task, and print its id.

    Parameters
    ----------
    title
        What to do, in a line. Put -- before one that reads as an option.
    body
        The details.
    body_file
        A file that holds the details; - for standard input.
    after
        A task that must be done first. Repeat it for several.
    agent
        An agent other than the project's default.
    priority
        Higher goes first. Default: 0.
    backlog
        Do not start it yet.
    goal
        For the lead to plan into tasks.
    key
        A name of your own, unique in the project.
    """
    fields = {"after": after or [], "agent": agent, "priority": priority, "backlog": backlog, "goal": goal, "key": key}
    say(str(client.ask_here("add", title=title, body=_body(body, body_file) or "", **fields)["task"]))


def edit(
    task: TaskId,
    /,
    *,
    title: Text = None,
    body: Text = None,
    body_file: BodyFile = None,
    after: Annotated[list[int] | None, Parameter(negative="--no-after")] = None,
    agent: str | None = None,
    priority: int | None = None,
    backlog: bool | None = None,
    client: Here,
) -> None:
    """Change a task, or move it in or out of the backlog. A live run keeps the text that it was given.

    Parameters
    ----------
    title
        What to do, in a line.
    body
        The details.
    body_file
        A file that holds the details; - for standard input.
    after
        Replaces the tasks that must be done first.
    agent
        The agent for its next run; "" for the project's default.
    priority
        Higher goes first.
    backlog
        Move it to the backlog, or out of it.
    """
    fields = {"title": title, "after": after, "agent": agent, "priority": priority, "backlog": backlog}
    fields["body"] = _body(body, body_file)
    if all(value is None for value in fields.values()):
        raise WatchkeepError(Code.INVALID_INPUT, "Nothing to change was named.", "See `watchkeep edit --help`.")
    _say_how_it_stands(client.ask("edit", task=task, **fields))


def cancel(task: TaskId, /, *, client: Here) -> None:
    """Give up a task and its descendants for good. Their saved work is kept."""
    data = client.ask("cancel", task=task)
    say(f"Canceled {render.covered(data, task)}.", *render.receipt(data))


def stop(
    task: Annotated[int | None, Parameter(name="ID")] = None,
    /,
    *,
    force: Switch = False,
    json: AsJson = False,
    client: Here,
) -> None:
    """Stop a task and its descendants, or the whole project. Nothing but `resume` undoes it.

    Parameters
    ----------
    task
        The task's id. Default: the project.
    force
        If the supervisor does not answer, end it.
    """
    try:
        data = client.ask_here("stop", task=task)
    except SupervisorSilentError as silent:
        if not force:
            raise
        from watchkeep.app.force import end_supervisor

        warn(f"The supervisor (pid {silent.record.pid}) does not answer. Ending it.")
        data = end_supervisor(client.home, silent.record, {"folder": str(client.folder), "task": task})
    if json:
        say_json(data)
        return
    what = f"the project {data['project']}" if task is None else render.covered(data, task)
    say(f"Stopped {what}.", *render.receipt(data), f"To go on: watchkeep resume {task or ''}".rstrip())


def resume(task: Annotated[int | None, Parameter(name="ID")] = None, /, *, client: Here) -> None:
    """Lift a task's Stop, block or cooldown; or the project's Stop and the agents' pauses.

    Parameters
    ----------
    task
        The task's id. Default: the project.
    """
    data = client.ask_here("resume", task=task)
    if task is not None:
        _say_how_it_stands(data)
        return
    lifted = ["Resumed the project."] * data["was_stopped"] + [
        f"Lifted the pause of {name}." for name in data["agents"]
    ]
    lifted += ["Cleared the lead's breaker."] * data["lead"]
    say(*lifted or ["The project was not stopped, and no agent was paused. For a task, give its id."])


def answer(task: TaskId, text: Annotated[str, FreeText], /, *, client: Here) -> None:
    """Answer an agent's question, or its request for permission.

    Parameters
    ----------
    text
        Your answer; yes or no for a permission.
    """
    _say_how_it_stands(client.ask("answer", task=task, text=text))


def forget(*, client: Here) -> None:
    """Remove this project and its history from the board. Its saved work stays in the repository."""
    data = client.ask_here("forget")
    say(f"Forgot {data['path']}. Its saved work is still under {data['saved']}.")


def call(verb: str, arguments: Annotated[str, FreeText] = "{}", /) -> None:
    """Call a verb from inside a run, and print the reply.

    Parameters
    ----------
    verb
        The verb's name.
    arguments
        A JSON object; - for standard input.
    """
    reply = call_verb(verb, read_text(Path("-"), REQUEST_BYTES) if arguments == "-" else arguments)
    say_json(reply)
    if not reply["ok"]:
        warn(f"watchkeep: {reply['message']}", reply["next"])
        sys.exit(2 if MEANINGS[Code(reply["error"])].http_status in (404, 413, 422) else 1)


def _body(body: str | None, file: Path | None) -> str | None:
    if file is None:
        return body
    if body is not None:
        raise WatchkeepError(Code.INVALID_INPUT, "Both --body and --body-file are given.", "Give one of them.")
    return read_text(file, TEXT_BYTES)


def _say_how_it_stands(task: Json) -> None:
    say(f"Task {task['id']} is {task['status']}.", *render.what_it_waits_for(task))
