import asyncio
import os

import psutil
import pytest

from tests.processes.scripts import is_gone
from tests.support.waiting import eventually, wait_for
from watchkeep.processes import programs
from watchkeep.processes.programs import Completed, run_program


def test_a_program_gives_its_code_and_both_streams(run_on_each_loop, place):
    data = os.urandom(3_000_000)
    done = run_on_each_loop(run_program(["sh", "-c", "cat; echo oh >&2; exit 3"], timeout=60, stdin=data, **place))
    assert done == Completed(3, data, b"oh\n")


def test_a_program_may_ignore_its_input(run_on_each_loop, place):
    assert run_on_each_loop(run_program(["true"], timeout=60, stdin=bytes(3_000_000), **place)).code == 0


async def test_a_missing_program_raises_and_leaks_nothing(place):
    before = psutil.Process().num_fds()
    with pytest.raises(FileNotFoundError):
        await run_program(["no-such-program"], timeout=60, **place)
    assert psutil.Process().num_fds() <= before


async def test_a_late_program_times_out(place):
    with pytest.raises(TimeoutError, match="sleep did not finish"):
        await run_program(["sleep", "600"], timeout=0.01, **place)


async def cancel_once_running(script, place):
    pid = place["cwd"] / "pid"
    call = asyncio.create_task(run_program(["sh", "-c", script], timeout=600, **place))
    process = psutil.Process(int(await eventually(lambda: pid.exists() and pid.read_text())))
    assert os.getsid(process.pid) != os.getsid(0)
    while call.cancel():
        await asyncio.sleep(0)
    assert call.cancelled()
    return process


async def test_a_cancelled_program_can_drop_its_locks(place, tmp_path):
    await cancel_once_running("touch lock; trap 'rm lock; exit' TERM; echo $$ >pid; while :; do :; done", place)
    assert not (tmp_path / "lock").exists()


def test_a_group_that_ignores_term_is_killed(run_on_each_loop, place, monkeypatch):
    monkeypatch.setattr(programs, "GRACE", 0.05)
    child = run_on_each_loop(cancel_once_running("trap '' TERM; sleep 600 & echo $! >pid; wait", place))
    wait_for(lambda: is_gone(child))
