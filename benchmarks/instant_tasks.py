"""What supervision costs when the work itself costs nothing: twenty instant tasks, against plain git."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from statistics import median

import psutil

from benchmarks.figure import Figure
from tests.support.repositories import git, make_repository
from tests.support.site import LANDING_BRANCH, Site

TASKS, WORKERS, ROUNDS = 20, 4, 5
AGENT = 'echo done > "task-$WATCHKEEP_TASK.txt"'
CHECK = "true"


def measure(folder: Path) -> Iterator[Figure]:
    # The two take turns, so that a busy moment on the machine falls on both.
    rounds = [(plain(folder / f"plain {n}"), *supervised(folder / f"supervised {n}")) for n in range(ROUNDS)]
    baselines, durations, peaks = zip(*rounds, strict=True)
    baseline = median(baselines)
    yield Figure(f"{TASKS} instant tasks, {WORKERS} workers", "s", median(durations), 2 * baseline, baseline)
    yield Figure("Supervisor's peak RSS", "MB", max(peaks) / 1e6, 130)


def supervised(folder: Path) -> tuple[float, int]:
    """Seconds from the first task being queued to the last being done, and the supervisor's peak RSS in bytes."""
    with closing(Site(folder)) as site:
        site.shell_agent(AGENT)
        site.configure(check=CHECK, workers=WORKERS, sandbox="auto")
        run = site.start("run", *(f"Task {task}" for task in range(1, TASKS + 1)))
        supervisor, peak = psutil.Process(run.pid), 0
        while run.running:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, supervisor.memory_info().rss)
            time.sleep(0.05)
        run.wait()
        assert sorted(site.landed_tasks()) == list(range(1, TASKS + 1))
        # Both ends are read afterwards, so that no polling of the board competes with what is measured.
        tasks = site.json("list")["tasks"]
        queued = min(datetime.fromisoformat(task["created_at"]) for task in tasks)
        done = max(datetime.fromisoformat(task["changed_at"]) for task in tasks)
        return (done - queued).total_seconds(), peak


def plain(folder: Path) -> float:
    """Seconds for a script to clone, run, commit, merge, check and move the branch for each task."""
    repository, merging = folder / "repository", folder / "merging"
    make_repository(repository, {"README.md": "# Plain\n"})
    one_at_a_time = threading.Lock()

    def work_on(task: int) -> None:
        workspace = folder / f"task-{task}"
        git(folder, "clone", "--branch", LANDING_BRANCH, str(repository), str(workspace))
        subprocess.run(["sh", "-ec", AGENT], cwd=workspace, env=os.environ | {"WATCHKEEP_TASK": str(task)}, check=True)
        git(workspace, "add", "--all")
        git(workspace, "commit", "--message", f"Task {task}")
        with one_at_a_time:
            git(merging, "fetch", str(workspace), "HEAD")
            git(merging, "merge", "--squash", "FETCH_HEAD")
            git(merging, "commit", "--message", f"Task {task}")
            subprocess.run(["sh", "-c", CHECK], cwd=merging, check=True)

    began = time.monotonic()
    git(repository, "worktree", "add", "-b", LANDING_BRANCH, str(merging))
    with ThreadPoolExecutor(WORKERS) as workers:
        list(workers.map(work_on, range(1, TASKS + 1)))
    return time.monotonic() - began
