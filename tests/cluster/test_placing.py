"""Runs and checks on machines that stay up."""

import json
import sys

import pytest

from tests.support.site import until_released
from tests.support.waiting import wait_for

pytestmark = pytest.mark.cluster


def test_twenty_tasks_are_spread_over_both_workers_and_land_exactly_once(site, cluster):
    site.configure(workers=4, check='hostname >> "$SCRATCH/checks"', resources={"run": {"cpus": 1}})
    site.shell_agent('hostname >> "task-$WATCHKEEP_TASK"; echo "$WATCHKEEP_TASK" >> "$SCRATCH/started"')
    checkout = site.checkout()
    site.serve()

    tasks = [site.add(f"Task {number}") for number in range(20)]
    stories = [site.wait_for_task(task, "done") for task in tasks]

    assert sorted(site.landed_tasks()) == tasks
    for story in stories:
        assert [run["machine"] for run in story["runs"]] == [site.landed_file(f"task-{story['id']}")]
    started = [(worker.scratch / "started").read_text().split() for worker in cluster.workers]
    assert all(started)
    assert sorted(int(task) for on_one in started for task in on_one) == tasks
    assert site.machine_with("checks")
    assert not (cluster.head.scratch / "checks").exists()
    assert site.checkout() == checkout


def test_a_run_without_room_is_queued_rather_than_stuck_and_can_be_stopped(site, cluster):
    site.configure(limits={"start": "5s", "silence": "5s"})
    site.shell_agent("hostname > trained", "trainer", resources={"custom": {"accelerator": 1}})
    all_of_beta = {"cpus": 0, "custom": {"beta": 100}}
    ticking = 'until [ -e "$SCRATCH/go" ]; do echo . | tee -a "$SCRATCH/ticks"; sleep 0.1; done'
    site.shell_agent(f'{ticking}; hostname > "task-$WATCHKEEP_TASK"', resources=all_of_beta)
    site.serve()
    first = site.add("Take the room")
    site.machine_with("ticks")
    second, never = site.add("Wait for it"), site.add("Train", agent="trainer")
    for task in (second, never):
        site.wait_for_task(task, waiting_on="slot")

    wait_for(lambda: site.wait_for_file("ticks").count(".") > 80, "the limits of a started run to pass")
    assert "No run was live" not in site.watchkeep("stop", never).stdout
    site.release("go")

    for task in (first, second):
        assert [run["cause"] for run in site.wait_for_task(task, "done")["runs"]] == ["finished"]
        assert site.landed_file(f"task-{task}") == "beta"
    stopped = site.task(never)
    assert (stopped["status"], [run["cause"] for run in stopped["runs"]]) == ("stopped", ["stopped"])
    assert site.landed_tasks() == [first, second]


def test_an_acp_agents_verbs_jobs_and_transcript_cross_machines(site, cluster):
    turn = [
        {"say": "Hello from afar."},
        {"verb": ["note", {"text": "Noted from afar.", "kind": "decision"}]},
        {"write": {"greeting": "hello\n"}},
        {"verb": ["run_job", {"name": "where"}]},
        {"shell": f'env > "$SCRATCH/environment"; {until_released("go")}'},
        {"verb": ["finish", {"summary": "Greeted."}]},
    ]
    script = json.dumps({"state": "agent", "rules": [{"when": "Greet", "turns": [turn]}]})
    (cluster["alpha"].scratch / "script.json").write_text(script)
    command = [sys.executable, "-m", "watchkeep.rehearsal.scripted_agent", f"{cluster.env['SCRATCH']}/script.json"]
    agent = {"protocol": "acp", "command": command, "resources": {"custom": {"alpha": 1}}}
    site.configure(agent="far", agents={"far": agent}, jobs={"where": {"command": "hostname; cat greeting"}})
    site.serve()

    task = site.add("Greet")
    environment = site.wait_for_file("environment")
    wait_for(lambda: "Hello from afar." in site.watchkeep("logs", task).stdout, "the transcript of the live run")
    site.release("go")
    story = site.wait_for_task(task, "done")

    assert cluster.env["RAY_AUTH_TOKEN"] not in environment
    assert "postgresql://" not in environment
    assert "Noted from afar." in [note["text"] for note in story["notes"]]
    assert [(job["status"], job["output"]) for job in story["jobs"]] == [("completed", "alpha\nhello\n")]
    assert (story["summary"], site.landed_file("greeting")) == ("Greeted.", "hello")
    assert "finish" in site.watchkeep("logs", task).stdout
