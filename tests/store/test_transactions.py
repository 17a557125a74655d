import asyncio
import threading
from dataclasses import replace

import pytest
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from tests.support.rows import notes, noting, outcome, raise_priority
from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.model.project import Project
from watchkeep.store.connection import Connection
from watchkeep.store.store import Store

both = pytest.mark.both_databases


def refuse():
    raise WatchkeepError(Code.INVALID_STATE, "No.", "Do not.")


@both
async def test_a_refusal_undoes_its_own_writes_and_no_others(store):
    calls = [store.write(noting(str(n), refuse) if n % 3 == 0 else noting(str(n))) for n in range(30)]
    outcomes = await asyncio.gather(*map(outcome, calls))

    assert outcomes == [Code.INVALID_STATE if n % 3 == 0 else str(n) for n in range(30)]
    assert set(await store.read(notes)) == {str(n) for n in range(30) if n % 3}


@both
async def test_concurrent_writes_act_as_if_one_followed_another(store):
    before = await store.read(lambda tx: tx.tasks[1].priority)
    await asyncio.gather(*(store.write(raise_priority) for _ in range(40)))
    assert await store.read(lambda tx: tx.tasks[1].priority) == before + 40


@both
async def test_of_those_who_race_to_add_one_row_all_get_the_same(store):
    def register(tx):
        return (tx.projects.first(path="/new") or tx.projects.add(Project(path="/new", base=None))).id

    assert len(set(await asyncio.gather(*(store.write(register) for _ in range(16))))) == 1


@both
async def test_a_mistake_reaches_its_caller_and_the_store_carries_on(store):
    with pytest.raises(IntegrityError):
        await store.write(lambda tx: tx.projects.add(Project(path="/project", base=None)))
    with pytest.raises(ZeroDivisionError):
        await store.write(noting("lost", lambda: 1 / 0))
    with pytest.raises(WatchkeepError, match=r"read-?only"):
        await store.read(noting("written by a read"))

    await store.write(noting("kept"))
    assert await store.read(notes) == ["kept"]


@both
async def test_text_that_no_database_takes_is_stored_with_replacements(store):
    await store.write(noting("a\0b \ud800 100% 'c' :d ☃"))
    assert await store.read(notes) == ["a\ufffdb ? 100% 'c' :d ☃"]


@both
async def test_a_read_sees_one_moment(store, hang):
    def twice(tx):
        first = notes(tx)
        hang()
        return first, notes(tx)

    reading = asyncio.create_task(store.read(twice))
    await hang.reached()
    await store.write(noting("later"))
    hang.release()
    assert await reading == ([], [])


@both
async def test_a_commit_wakes_waiters_though_its_caller_was_cancelled(store, hang):
    writing = asyncio.create_task(store.write(noting("made", hang)))
    await hang.reached()
    writing.cancel()
    seen = store.changes.count
    hang.release()

    await store.changes.after(seen, timeout=60)
    assert store.changes.count > seen
    assert await store.read(notes) == ["made"]


async def test_writes_that_wait_share_one_commit_and_hear_nothing_before_it(store, hang, monkeypatch):
    commits, commit = [], Connection.commit

    def held_commit(connection):
        commits.append(connection)
        hang()
        commit(connection)

    monkeypatch.setattr("watchkeep.store.transactor._GATHER_SECONDS", 60)
    monkeypatch.setattr(Connection, "commit", held_commit)
    queued = threading.Event()
    functions = [noting("a", queued.wait), noting("b", refuse), noting("c")]
    calls = [asyncio.create_task(outcome(store.write(function))) for function in functions]
    asyncio.get_running_loop().call_soon(queued.set)
    await hang.reached()

    assert await store.read(notes) == []
    assert not any(call.done() for call in calls)
    hang.release()
    assert await asyncio.gather(*calls) == ["a", Code.INVALID_STATE, "c"]
    assert len(commits) == 1


async def test_a_full_disk_refuses_the_write_and_loses_nothing(store):
    def too_much(tx):
        tx.execute(text("PRAGMA max_page_count = 1"))  # as full as it is now, for this connection
        noting("x" * 100_000)(tx)

    calls = [store.write(function) for function in (noting("before"), too_much, noting("after"))]
    assert await asyncio.gather(*map(outcome, calls)) == ["before", Code.UNAVAILABLE, "after"]
    assert await store.read(notes) == ["before", "after"]


@both
async def test_threads_start_when_needed_and_end_with_the_store(location):
    before = set(threading.enumerate())
    async with Store(location) as store:
        assert set(threading.enumerate()) <= before
        await store.write(lambda tx: tx.projects.add(Project(path="/project", base=None)))
        await store.write(lambda tx: tx.projects.put(replace(tx.projects[1], base="main")))
        assert len(set(threading.enumerate()) - before) == 1
    assert set(threading.enumerate()) <= before
