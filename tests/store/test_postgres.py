import asyncio
import threading
from dataclasses import replace

import psycopg
import pytest

from tests.support.locks import backends
from tests.support.rows import notes, noting, outcome
from tests.support.waiting import PATIENCE, eventually
from watchkeep.model.errors import Code
from watchkeep.store.connection import Connection
from watchkeep.store.postgres import Postgres

pytestmark = pytest.mark.needs("PostgreSQL")


@pytest.fixture
def database():
    return "postgres"


async def test_those_who_wait_for_a_held_task_leave_threads_for_other_tasks(store, hang):
    holder = asyncio.create_task(store.write(noting("holder", hang), PATIENCE))
    await hang.reached()
    waiters = [asyncio.create_task(store.write(noting("waiter"), PATIENCE)) for _ in range(Postgres.writers + 2)]
    await asyncio.sleep(0)  # they are queued first

    assert await store.write(noting("other", task=2)) == "other"
    assert await store.read(notes) == ["other"]
    hang.release()
    await asyncio.gather(holder, *waiters)
    assert (await store.read(notes)).count("waiter") == len(waiters)


async def test_a_deadlock_is_settled_unseen(store):
    holding = {1: threading.Event(), 2: threading.Event()}

    def lock_both(first, second):
        def change(tx):
            tx.tasks.get(first, lock=True)
            holding[first].set()
            holding[second].wait(PATIENCE)
            tx.tasks.put(replace(tx.tasks.get(second, lock=True), title="Changed"))

        return store.write(change)

    await asyncio.gather(lock_both(1, 2), lock_both(2, 1))
    assert await store.read(lambda tx: [task.title for task in tx.tasks.find()]) == ["Changed", "Changed"]


async def test_a_connection_lost_in_the_commit_has_an_unknown_outcome(store, location, monkeypatch):
    commit = Connection.commit

    def cut_off(connection):
        with psycopg.connect(location) as other:
            other.execute(
                "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
                " WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
            )
        commit(connection)

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "commit", cut_off)
        assert await outcome(store.write(noting("cut off"))) is Code.OUTCOME_UNKNOWN
    assert await store.write(noting("next")) == "next"


async def test_an_outage_is_reported_and_ridden_out(store, postgres, location, hang):
    waiting = asyncio.create_task(store.until(notes))
    interrupted = asyncio.create_task(outcome(store.write(lambda tx: (hang(), noting("interrupted")(tx)))))
    await hang.reached()
    await store.write(lambda tx: None)  # leaves a second writer with a connection that the outage ends

    with postgres.stopped():
        hang.release()
        assert await interrupted is Code.UNAVAILABLE
        store.changes.announce()
        assert await outcome(store.read(notes)) is Code.UNAVAILABLE

    await asyncio.gather(store.write(noting("back")), store.write(noting("back", task=2)))
    assert "back" in await waiting
    assert await store.read(notes) == ["back", "back"]
    await eventually(lambda: set(backends(location)) == {"idle"})
