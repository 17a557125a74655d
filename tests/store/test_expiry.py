import asyncio
import random
import subprocess
import sys
import threading
import time
from collections import Counter

import psutil
import pytest

from tests.support.locks import backends, is_locked, slow_query, task_locked
from tests.support.rows import notes, noting, outcome, two_tasks
from tests.support.waiting import PATIENCE, eventually
from watchkeep.model.errors import Code
from watchkeep.store.connection import Connection
from watchkeep.store.store import Store

both = pytest.mark.both_databases
SHORT = 0.2
TIME_TO_HANG = 1.0  # enough to come as far as the hang on a busy machine


@both
async def test_an_abandoned_thread_can_neither_write_nor_commit(store, location, hang):
    def wakes_up_late(tx):
        noting("before", hang)(tx)
        noting("after")(tx)

    assert await outcome(store.write(wakes_up_late, TIME_TO_HANG)) is Code.GATEWAY_TIMEOUT
    await store.write(noting("next"))
    await hang.outlived()
    assert await store.read(notes) == ["next"]


@both
async def test_the_deadline_holds_when_the_caller_is_cancelled(store, location, hang):
    writing = asyncio.create_task(store.write(noting("hung", hang), TIME_TO_HANG))
    await hang.reached()
    writing.cancel()
    await eventually(lambda: not is_locked(location, 1))
    await hang.outlived()
    assert await store.read(notes) == []


@both
async def test_a_slow_read_expires_and_holds_up_no_other(store, database):
    slow = asyncio.create_task(outcome(store.read(lambda tx: slow_query(tx, database), SHORT)))
    assert await store.read(notes) == []
    assert await slow is Code.GATEWAY_TIMEOUT


@both
async def test_time_in_the_queue_counts(store, location):
    with task_locked(location, 1):
        calls = [store.write(noting(str(n)), SHORT) for n in range(20)]
        assert set(await asyncio.gather(*map(outcome, calls))) == {Code.GATEWAY_TIMEOUT}
    await store.write(noting("next"))
    assert await store.read(notes) == ["next"]


@pytest.fixture
def one_batch(store, monkeypatch):
    """Starts writes, given as (function, deadline), so that they share a transaction."""
    monkeypatch.setattr("watchkeep.store.transactor._GATHER_SECONDS", PATIENCE)

    def start(*writes):
        queued = threading.Event()
        calls = [asyncio.create_task(outcome(store.write(*write))) for write in [(lambda _: queued.wait(),), *writes]]
        asyncio.get_running_loop().call_soon(queued.set)
        return calls[1:]

    return start


async def test_the_rest_of_a_batch_is_run_again_when_one_hangs(store, one_batch, hang):
    calls = one_batch((noting("a"),), (noting("hung", hang), SHORT), (noting("b"),))
    assert await asyncio.gather(*calls) == ["a", Code.GATEWAY_TIMEOUT, "b"]
    assert await store.read(notes) == ["a", "b"]


async def test_one_that_expires_while_its_batch_is_open_is_not_committed(store, one_batch, hang):
    hasty, slow = one_batch((noting("hasty"), SHORT), (noting("slow", hang),))
    assert await hasty is Code.GATEWAY_TIMEOUT
    hang.release()
    assert await slow == "slow"
    assert await store.read(notes) == ["slow"]


@both
async def test_a_commit_that_hangs_has_an_unknown_outcome_and_is_left_to_finish(store, hang, monkeypatch):
    commit = Connection.commit
    monkeypatch.setattr(Connection, "commit", lambda connection: (hang(), commit(connection)))
    monkeypatch.setattr("watchkeep.store.pool.COMMIT_GRACE", 0.05)
    monkeypatch.setattr("watchkeep.store.postgres._SERVER_MARGIN", PATIENCE)
    seen = store.changes.count

    assert await outcome(store.write(noting("late"), TIME_TO_HANG)) is Code.OUTCOME_UNKNOWN
    await hang.outlived()
    assert await store.read(notes) == ["late"]
    assert store.changes.count > seen


@both
async def test_closing_does_not_wait_for_a_hang(location, hang, monkeypatch):
    monkeypatch.setattr("watchkeep.store.pool.CLOSE_GRACE", 0.1)
    async with Store(location) as store:
        await store.write(two_tasks)
        writing = asyncio.create_task(outcome(store.write(noting("hung", hang), 3600)))
        await hang.reached()
    assert await writing is Code.GATEWAY_TIMEOUT
    await eventually(lambda: not is_locked(location, 1))


FREEZES_THEN_HANGS = """
import asyncio, os, signal, sys, threading
from pathlib import Path
from tests.support.rows import notes, noting, outcome, two_tasks
from watchkeep.store.store import Store

def freeze():
    os.kill(os.getpid(), signal.SIGSTOP)
    threading.Event().wait()

async def main(location):
    async with Store(location if "://" in location else Path(location)) as store:
        await store.write(two_tasks)
        print(await outcome(store.write(noting("frozen", freeze), 1)))
        await store.write(noting("thawed"))
        print(*await store.read(notes))

asyncio.run(main(sys.argv[1]))
"""


@both
async def test_a_process_frozen_past_a_deadline_carries_on_and_exits_with_a_thread_hung(location, database, request):
    command = [sys.executable, "-c", FREEZES_THEN_HANGS, location]
    with psutil.Popen(command, cwd=request.config.rootpath, stdout=subprocess.PIPE, text=True) as process:
        try:
            await eventually(lambda: process.status() == psutil.STATUS_STOPPED)
            due = time.monotonic() + 1
            # PostgreSQL frees the lock by itself, with the process still frozen.
            await eventually(lambda: not is_locked(location, 1) if database == "postgres" else time.monotonic() > due)
            process.resume()
            assert process.communicate(timeout=PATIENCE)[0].split() == ["gateway_timeout", "thawed"]
        finally:
            if process.poll() is None:
                process.kill()


@both
@pytest.mark.slow
async def test_deadlines_at_random_moments_never_misreport_or_repeat_a_write(location, database, monkeypatch):
    """Each write dawdles in Python and in its COMMIT, and its deadline falls anywhere in or around that time."""
    chance, commit, commits_past_deadline = random.Random(7), Connection.commit, []
    pace = 0.004
    monkeypatch.setattr(Connection, "commit", lambda c: (time.sleep(pace), commit(c), time.sleep(pace)))
    outcomes = {}

    async def caller(name):
        # The deadlines follow the machine's speed, so that about half of them pass.
        scale = 0.03
        for n in range(100):
            text, seconds, began = f"{name} {n}", chance.uniform(0, scale), time.monotonic()
            write = noting(text, lambda: time.sleep(pace), task=chance.choice((1, 2)))
            outcomes[text] = await outcome(store.write(write, seconds))
            scale *= 0.9 if outcomes[text] == text else 1.1
            if outcomes[text] == text and time.monotonic() > began + seconds:
                commits_past_deadline.append(text)

    threads = set(threading.enumerate())
    async with Store(location) as store:
        await store.write(two_tasks)
        await asyncio.gather(*map(caller, "abcd"))
        stored = Counter(await store.read(notes))
        await eventually(lambda: not is_locked(location, 1) and not is_locked(location, 2))

    succeeded = {text for text, result in outcomes.items() if result == text}
    timed_out = {text for text, result in outcomes.items() if result is Code.GATEWAY_TIMEOUT}
    assert len(succeeded) + len(timed_out) == 400
    assert stored == Counter(succeeded)
    assert min(len(succeeded), len(timed_out)) > 100
    assert commits_past_deadline
    await eventually(lambda: set(threading.enumerate()) <= threads, "every thread to end")
    await eventually(lambda: not (backends(location) if database == "postgres" else open_files(location)))


def open_files(path):
    return [file for file in psutil.Process().open_files() if file.path.startswith(str(path))]
