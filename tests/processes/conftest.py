import asyncio
import os
import sys

import pytest
import uvloop

from watchkeep.processes.keepers import Keepers

LOOPS = {"asyncio": asyncio.new_event_loop, "uvloop": uvloop.new_event_loop}


@pytest.fixture(params=LOOPS)
def run_on_each_loop(request):
    with asyncio.Runner(loop_factory=LOOPS[request.param]) as runner:
        yield runner.run


@pytest.fixture(params=["native", "portable"] if sys.platform == "linux" else ["portable"])
def portable(request):
    return request.param == "portable"


@pytest.fixture
def records(tmp_path):
    return tmp_path / "tree records"


@pytest.fixture
async def keepers(records, portable):
    async with Keepers(records, portable=portable) as keepers:
        yield keepers
    assert not list(records.glob("*"))


@pytest.fixture
def place(tmp_path):
    return {"cwd": tmp_path, "env": {"PATH": os.environ["PATH"]}}


@pytest.fixture
def start(keepers, place):
    """Start a shell script. By default the grace is so long that a test which waits it out fails."""

    async def start(script, grace=600, **options):
        return await keepers.start(["sh", "-c", script], grace=grace, **place, **options)

    return start
