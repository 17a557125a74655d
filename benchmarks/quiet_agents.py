"""What it costs to watch over agents that are alive and say nothing, against a supervisor that has none."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks._sites import client_of, shares_of_a_core, users_site
from benchmarks.figure import Figure
from tests.support.waiting import wait_for

AGENTS, SETTLE, SECONDS = 200, 6, 30
AGENT = "exec sleep 3600"


def measure(folder: Path) -> Iterator[Figure]:
    with users_site(folder / "none", AGENT) as empty, users_site(folder / "many", AGENT, workers=AGENTS) as site:
        site.configure_home(workers=AGENTS)
        alone, supervisor = (psutil.Process(one.supervise().pid) for one in (empty, site))
        for task in range(AGENTS):
            client_of(site).ask_here("add", title=f"Task {task}")
        wait_for(lambda: len(_agents_of(supervisor)) == AGENTS, "every agent to start")
        time.sleep(SETTLE)
        agents = _agents_of(supervisor)
        helpers = list(set(supervisor.children(recursive=True)) - agents)
        baseline, share, helpers_share = shares_of_a_core(SECONDS, [alone], [supervisor], helpers)
        assert _agents_of(supervisor) == agents

        name = f"{AGENTS} quiet agents"
        yield Figure(f"{name}: supervisor's CPU", "% of a core", share, 5, baseline)
        yield Figure(f"{name}: all keepers' CPU", "% of a core", helpers_share)
        yield Figure(f"{name}: supervisor's RSS", "MB", _rss(supervisor), 200, _rss(alone))
        if sys.platform == "linux":  # no other system tells a process's share of its pages
            each = (_pss(supervisor, *helpers) - _pss(alone)) / AGENTS
            yield Figure(f"{name}: our PSS for each", "MB", each, 5)


def _agents_of(supervisor: psutil.Process) -> set[psutil.Process]:
    descendants = set(supervisor.children(recursive=True))
    return {process for process in psutil.process_iter(["name"]) if process.info["name"] == "sleep"} & descendants


def _rss(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


def _pss(*processes: psutil.Process) -> float:
    return sum(process.memory_full_info().pss for process in processes) / 1e6
