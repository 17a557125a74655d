"""Times the way to an agent's first instruction, which is a write to a named pipe."""

import os
import select
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks._sites import client_of, users_site
from tests.support.site import Site
from tests.support.waiting import PATIENCE

AGENT = 'echo > "$SCRATCH/started"; echo "$WATCHKEEP_TASK" > task.txt'
# For the removal of the last task's workspace, which follows its landing.
SETTLE = 0.05


@dataclass(frozen=True)
class Stopwatch:
    site: Site
    pipe: int

    def milliseconds(self, start: Callable[[], object]) -> float:
        with ThreadPoolExecutor(1) as listener:
            heard = listener.submit(self._hear)
            began = time.perf_counter()
            start()
            return (heard.result() - began) * 1000

    def from_request(self) -> float:
        return self._of_task(lambda: client_of(self.site).ask_here("add", title="Start")["task"])

    def from_command(self) -> float:
        return self._of_task(lambda: self.site.add("Start"))

    def _of_task(self, add: Callable[[], int]) -> float:
        added: list[int] = []
        taken = self.milliseconds(lambda: added.append(add()))
        self.site.wait_for_task(added[0], "done")
        time.sleep(SETTLE)
        return taken

    def _hear(self) -> float:
        assert select.select([self.pipe], [], [], PATIENCE)[0], "the agent did not start"
        os.read(self.pipe, 1)
        return time.perf_counter()


@contextmanager
def timed_site(folder: Path, **settings: object) -> Iterator[Stopwatch]:
    with users_site(folder, AGENT, check="true", **settings) as site:
        site.configure(writable=[str(site.scratch)])
        os.mkfifo(site.scratch / "started")
        # Open for writing too, or it would read as ended between two agents.
        with (site.scratch / "started").open("r+b", buffering=0) as pipe:
            yield Stopwatch(site, pipe.fileno())
