"""When work was held up, and by what, as worked out from the board's events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from itertools import pairwise

from watchkeep.model.history import Event
from watchkeep.model.pause import end_of_day
from watchkeep.model.run import Actor, Run
from watchkeep.model.status import Status
from watchkeep.model.waiting import On
from watchkeep.report.night_tasks import TaskRecord
from watchkeep.report.spans import Span
from watchkeep.rules.pauses import LONGEST_STATED
from watchkeep.store import queries
from watchkeep.store.transaction import Transaction

_DAY = 24 * 3600


class Loss(StrEnum):
    """In order of precedence: a moment that has two causes is put down to the first."""

    STOP = "stop"
    BUDGET = "budget"
    PAUSE = "pause"
    PERSON = "person"
    FAILED_RUN = "failed_run"
    REFUSED_LANDING = "refused_landing"
    COOLDOWN = "cooldown"


@dataclass(frozen=True, slots=True)
class Delay:
    loss: Loss
    span: Span
    text: str
    task: int | None = None  # None: it held up the whole project
    detail: str | None = None  # a failed run's cause, or a paused agent's name


def project_waits(tx: Transaction, project: int, runs: Sequence[Run], window: Span) -> list[Delay]:
    return [*_stops(tx, project, window), *_daily_caps(tx, project, runs, window), *_pauses(tx, runs, window)]


def task_waits(record: TaskRecord, capped_at: float | None) -> Iterator[Delay]:
    task = record.task.id
    starts = [run.started_at for run in record.runs]
    for span in record.spans_in(Status.STOPPED):
        yield Delay(Loss.STOP, span, "A person stopped it.", task)
    for span in record.spans_in(Status.BLOCKED):
        yield Delay(Loss.PERSON, span, "It was blocked.", task)
    for held in record.events_of("landing_held"):
        moves = [move.at for move in record.moves if move.id > held.id]
        tried_again = [check.started_at for check in record.checks if check.started_at > held.at]
        yield Delay(Loss.PERSON, Span(held.at, record.now).cut_at([*moves, *tried_again]), held.text, task)
    final = [record.task.changed_at] if record.task.status.is_final else []
    if capped_at is not None:
        span = Span(capped_at, record.now).cut_at([*(at for at in starts if at > capped_at), *final])
        yield Delay(Loss.BUDGET, span, "Its cost had reached the cap.", task)
    cleared = [event.at for event in record.events_of("resumed", "progress", Status.BACKLOG)]
    for trip in record.events_of("tripped"):
        if cooldown := trip.evidence["cooldown"]:
            next_starts = [run.started_at for run in record.runs if run.id > (trip.run or 0)]
            span = Span(trip.at, trip.at + cooldown).cut_at([*next_starts, *cleared, *final])
            yield Delay(Loss.COOLDOWN, span, trip.text, task)


def task_caps(tx: Transaction, project: int, tasks: Sequence[int]) -> dict[int, float]:
    """When each of the tasks that have reached `task_cost` did so. Its alert is the only trace of that."""
    keys = {f"{On.BUDGET} {task}": task for task in tasks}
    return {keys[one.key]: one.at for one in tx.alerts.among("key", keys) if one.key and one.project == project}


def _stops(tx: Transaction, project: int, window: Span) -> Iterator[Delay]:
    events = queries.events_since(tx, ("project_stopped", "project_resumed"), window.start, project)
    # Stops and resumes take turns, so what comes first says how the window began.
    began_stopped = events[0].kind == "project_resumed" if events else tx.projects[project].stopped_at is not None
    stretches = list(pairwise([window.start, *(event.at for event in events), window.end]))
    for start, end in stretches[0 if began_stopped else 1 :: 2]:
        yield Delay(Loss.STOP, Span(start, end), "A person stopped the project.")


def _daily_caps(tx: Transaction, project: int, runs: Sequence[Run], window: Span) -> Iterator[Delay]:
    first = date.fromtimestamp(window.start)
    days = (first + timedelta(days=number) for number in range(int(window.seconds // _DAY) + 2))
    for alert in tx.alerts.among("key", [f"{On.BUDGET} {day}" for day in days]):
        if alert.project == project:
            span = Span(alert.at, end_of_day(alert.at)).cut_at(r.started_at for r in runs if r.started_at > alert.at)
            yield Delay(Loss.BUDGET, span, alert.text)


def _pauses(tx: Transaction, runs: Sequence[Run], window: Span) -> Iterator[Delay]:
    """A pause holds for all who launch the agent alike, so it may have begun or been lifted in another project."""
    events = queries.events_since(tx, ("agent_paused", "agent_resumed"), window.start - LONGEST_STATED)
    paused = [event for event in events if event.kind == "agent_paused"]
    met_by = {run.id: run for run in tx.runs.among("id", {event.run for event in paused})}
    launches = {run.launch for run in runs}
    for event in paused:
        if (run := met_by.get(event.run or 0)) and run.launch in launches:
            span = Span(event.at, event.evidence["until"]).cut_at(_lifted_after(event, events))
            yield Delay(Loss.PAUSE, span, event.text, detail=run.agent)


def _lifted_after(pause: Event, events: Sequence[Event]) -> Iterator[float]:
    return (event.at for event in events if event.id > pause.id and event.actor is Actor.PERSON)
