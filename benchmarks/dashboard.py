"""Each of the dashboard's pages with a long history, against the same page with a short one."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from benchmarks.figure import Figure
from tests.support.site import Site
from watchkeep.board.checks import begin_check
from watchkeep.config.home import Home
from watchkeep.model.sizes import TRANSCRIPT_BYTES
from watchkeep.store.store import Store
from watchkeep.store.transaction import Transaction
from watchkeep.store.transcripts import Transcript

SHORT, LONG = (100, 100_000), (10_000, TRANSCRIPT_BYTES)  # finished tasks, and the bytes of the first's transcript
ROUNDS = 31
# All of either history falls within the night that the timeline is asked for.
SECONDS_APART = 4
PAGES = {
    "board": "/",
    "timeline": "/timeline",
    "finished tasks": "/tasks",
    "a task": "/tasks/1",
    "its transcript": "/runs/1/transcript",
    "its diff": "/tasks/1/diff",
}


def measure(folder: Path) -> Iterator[Figure]:
    with ExitStack() as stack:
        short, long = (_serve(stack, folder / str(size[0]), *size) for size in (SHORT, LONG))
        for name, path in PAGES.items():
            # In turns, so that whatever else the machine does slows both alike.
            baseline, value = map(median, zip(*((short(path), long(path)) for _ in range(ROUNDS)), strict=True))
            yield Figure(f"Dashboard: {name}", "ms", value, 2 * baseline, baseline)


def _serve(stack: ExitStack, folder: Path, tasks: int, transcript_bytes: int) -> partial[float]:
    site = stack.enter_context(closing(Site(folder)))
    site.shell_agent("seq 200 > numbers.txt")
    site.configure(check="true")
    site.watchkeep("run", "Count to two hundred")
    asyncio.run(_lengthen_history(Home(site.home), tasks, transcript_bytes))
    site.supervise()
    connection = stack.enter_context(closing(HTTPConnection(urlsplit(site.supervisor()["url"]).netloc)))
    return partial(_milliseconds, connection, Home(site.home).operator_token())


async def _lengthen_history(home: Home, tasks: int, transcript_bytes: int) -> None:
    async with Store(home.board) as store:
        await store.write(partial(_copy_first_task, copies=tasks - 1), deadline=600)
    with closing(Transcript(home.transcript(store.board, 1))) as transcript:
        transcript.append("A line of what the agent has said.\n" * (transcript_bytes // 35))


def _copy_first_task(tx: Transaction, copies: int) -> None:
    """With its run, its check and its events."""
    task, run, check, events = tx.tasks[1], tx.runs[1], tx.checks[1], tx.events.find(task=1)
    for left in range(copies, 0, -1):
        start = task.created_at - left * SECONDS_APART
        end = start + 1
        copy = tx.tasks.add(replace(task, created_at=start, changed_at=end)).id
        tx.runs.add(replace(run, task=copy, token_hash=str(copy), started_at=start, ended_at=end))
        begin_check(tx, replace(check, tasks=(copy,), started_at=start, ended_at=end))
        for event in events:
            tx.events.add(replace(event, task=copy, at=end))


def _milliseconds(connection: HTTPConnection, token: str, path: str) -> float:
    began = time.perf_counter()
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    body = response.read()
    assert response.status == 200, body
    return (time.perf_counter() - began) * 1000
