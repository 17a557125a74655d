"""A quick, fixed set of nights. `make simulate` plays a thousand."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.night import Night

ONCE_FAILED = {
    **dict.fromkeys((6, 13, 20, 25, 29), "usage was booked twice when its commit had an unknown outcome"),
    **dict.fromkeys((22, 193), "a healthy lead was ended, with a strike, when git failed while its prompt was made"),
    32: "a shutdown that could not be written was read as a crash of every agent, with strikes",
    210: "work that had landed was sent back, when a Stop came before the landing could be read back",
    **dict.fromkeys((344, 480), "the check timed out by chance on a sound tip, and no remedy on offer ended the wait"),
    634: "a task waited on when its fallback's pause was over, since only its own agent's was timed",
}


def play(seed, scratch):
    night = Night(seed, scratch)
    if failure := night.play():
        print(*night.world.trace, sep="\n")
        raise failure
    return night


@pytest.mark.parametrize("seed", range(2))
def test_a_night_keeps_every_promise_and_settles(seed, tmp_path):
    assert play(seed, tmp_path).database.snapshot.queue == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", ONCE_FAILED)
def test_a_night_that_once_failed(seed, tmp_path):
    assert play(seed, tmp_path).database.snapshot.queue == []


def test_a_seed_replays_exactly_in_another_process_with_other_hashes(tmp_path):
    seed, other_hashes = 32, "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    replay = subprocess.run(
        [sys.executable, "-m", "tests.simulation", "--seed", str(seed)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": other_hashes},
        capture_output=True,
        text=True,
        check=True,
    )

    assert replay.stdout.splitlines() == "\n".join(play(seed, tmp_path).world.trace).splitlines()
