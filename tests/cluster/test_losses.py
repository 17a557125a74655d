"""Machines that die or are cut off, and a supervisor that is killed, in the middle of runs."""

import json

import pytest

from tests.support.ray_cluster import PROGRAMS, Machine
from tests.support.site import until_released
from tests.support.site_processes import is_alive
from tests.support.waiting import wait_for

pytestmark = pytest.mark.cluster

# It has a child that has left its session, and leaves work behind when it is told to end.
AGENT = f"""
trap 'touch "late-$WATCHKEEP_RUN"; exit 1' TERM
setsid sleep 600 &
hostname > "begun-$WATCHKEEP_RUN"
if [ -e "$SCRATCH/deploy" ]; then watchkeep call run_job '{{"name": "deploy"}}' > "$SCRATCH/reply" 2>&1 & fi
echo "WATCHKEEP_URL=$WATCHKEEP_URL WATCHKEEP_TOKEN=$WATCHKEEP_TOKEN" > "$SCRATCH/run-$WATCHKEEP_RUN"
{until_released("finish")}
touch "finished-$WATCHKEEP_RUN"
"""
DEPLOY = 'echo deployed >> "$SCRATCH/effects"; sleep 600'


class Run:
    """A task's newest run, once its agent is at work and what it has done so far is saved."""

    def __init__(self, site, task, after=None):
        def newest():
            runs = site.task(task)["runs"]
            return runs and runs[-1]["id"] != (after and after.id) and runs[-1]["id"]

        self.id, self.task = wait_for(newest, f"a run of task {task}"), task
        if after:
            assert not after.survivors(), "the task was given out again while its last run was alive"
        self.machine = site.machine_with(f"run-{self.id}")
        self.variables = site.wait_for_file(f"run-{self.id}").split()
        wait_for(lambda: f"begun-{self.id}" in site.saved_files(task), "the run's work to be saved")
        self._processes = self.machine.processes_of(self.id)
        assert len(self._processes) >= 2

    def actor(self):
        return next(parent for parent in self._processes[0].parents() if parent.name().startswith("ray::"))

    def survivors(self):
        return [process for process in self._processes if is_alive(process.pid)] + self.machine.processes_of(self.id)

    def call(self, verb, **arguments):
        """A verb from the run's machine, with its token."""
        call = ["env", *self.variables, PROGRAMS / "watchkeep", "call", verb, json.dumps(arguments)]
        return self.machine.run("sh", "-c", '"$@" 2>&1 || true', "-", *call)


@pytest.fixture(autouse=True)
def _project(site):
    site.configure_home(cluster={"lease": "6s", "save_interval": "1s"})
    site.configure(limits={"grace": "1s"}, jobs={"deploy": {"command": DEPLOY}})
    site.shell_agent(AGENT)


def causes(story):
    return [run["cause"] for run in story["runs"]]


def strikes(story):
    return sum(breaker["strikes"] for breaker in story["breakers"])


@pytest.mark.parametrize("fault", [Machine.kill, Machine.kill_ray])
def test_the_run_of_a_killed_worker_continues_on_the_other_without_a_strike(site, fault):
    site.serve()
    task = site.add("Outlive a machine")
    first = Run(site, task)

    fault(first.machine)
    second = Run(site, task, after=first)
    assert second.machine is not first.machine
    assert strikes(site.task(task)) == 0
    site.release("finish")

    assert causes(site.wait_for_task(task, "done")) == ["machine_lost", "finished"]
    assert site.landed_tasks() == [task]
    assert site.landed_files() == {"README.md", f"begun-{first.id}", f"begun-{second.id}", f"finished-{second.id}"}


def test_the_keeper_of_a_frozen_actor_ends_its_tree_before_the_task_is_given_out_again(site):
    site.serve()
    task = site.add("Outlive an actor")
    first = Run(site, task)

    first.actor().suspend()
    Run(site, task, after=first)
    site.release("finish")

    assert causes(site.wait_for_task(task, "done")) == ["machine_lost", "finished"]


def test_a_worker_that_is_cut_off_ends_its_run_first_and_can_change_nothing_when_it_is_back(site):
    site.release("deploy")
    site.serve()
    task = site.add("Outlive a cable")
    first = Run(site, task)
    site.machine_with("effects")

    first.machine.cut_off()
    second = Run(site, task, after=first)
    assert second.machine is not first.machine
    first.machine.reconnect()

    assert "run_ended" in first.call("note", text="Too late.")
    wait_for(lambda: not first.machine.work_in_progress(), "the lost run's actor to end")
    assert "reconciliation_required" in site.wait_for_file("reply") + second.call("run_job", name="deploy")
    assert not (second.machine.scratch / "effects").exists()
    story = site.task(task)
    [job] = story["jobs"]
    assert (job["status"], job["waiting"]["on"], strikes(story)) == ("canceled", "job", 0)
    site.watchkeep("resolve", job["id"], "--ran")
    site.release("finish")

    story = site.wait_for_task(task, "done")
    assert causes(story) == ["machine_lost", "finished"]
    assert "Too late." not in [note["text"] for note in story["notes"]]
    assert site.landed_tasks() == [task]
    assert site.landed_files() == {"README.md", f"begun-{first.id}", f"begun-{second.id}", f"finished-{second.id}"}


def test_a_cut_that_is_shorter_than_the_lease_costs_nothing(site):
    site.configure_home(cluster={"lease": "30s"})
    site.serve()
    task = site.add("Finish unheard")
    run = Run(site, task)

    run.machine.cut_off()
    site.release("finish")
    wait_for(lambda: not run.survivors(), "the agent to finish")
    run.machine.reconnect()

    assert causes(site.wait_for_task(task, "done")) == ["finished"]
    assert site.landed_files() == {"README.md", f"begun-{run.id}", f"finished-{run.id}"}


def test_stop_holds_on_every_machine_and_its_receipt_is_true_even_of_one_that_is_cut_off(site, cluster):
    for worker in cluster.workers:
        site.shell_agent(AGENT, worker.name, resources={"custom": {worker.name: 1}})
    site.shell_agent("touch witness")
    site.serve()
    tasks = [site.add("Be stopped", agent=worker.name) for worker in cluster.workers]
    reachable, cut_off = (Run(site, task) for task in tasks)

    cut_off.machine.cut_off()
    for run in (reachable, cut_off):
        receipt = site.watchkeep("stop", run.task).stdout
        assert not run.survivors()
        assert f"Ended run {run.id} of task {run.task}" in receipt
    cut_off.machine.reconnect()
    site.release("finish")
    site.wait_until_workers_are_idle()
    cluster.repair()
    witness = site.add("Pass them by")
    site.wait_for_task(witness, "done")

    for task in tasks:
        story = site.task(task)
        assert (story["status"], causes(story)) == ("stopped", ["stopped"])
    assert f"late-{reachable.id}" in site.saved_files(reachable.task)
    assert site.saved_files(cut_off.task) == {"README.md", f"begun-{cut_off.id}"}
    assert site.landed_tasks() == [witness]


def test_the_runs_of_a_killed_supervisor_end_on_every_machine_and_the_next_one_continues_them(site, cluster):
    for worker in cluster.workers:
        site.shell_agent(AGENT, worker.name, resources={"custom": {worker.name: 1}})
    site.shell_agent("touch early")
    supervisor = site.serve()
    early = site.add("Land before")
    tasks = [site.add("Outlive a supervisor", agent=worker.name) for worker in cluster.workers]
    old_runs = [Run(site, task) for task in tasks]
    site.wait_for_task(early, "done")

    # One of them cannot be told, so the next supervisor has to outwait it.
    old_runs[0].machine.cut_off()
    supervisor.kill()
    site.serve()
    wait_for(lambda: len(site.task(tasks[0])["runs"]) > 1, "the task to be given out again")
    assert not any(run.survivors() for run in old_runs)
    cluster.repair()
    new_runs = [Run(site, run.task, after=run) for run in old_runs]
    site.release("finish")

    for task in tasks:
        story = site.wait_for_task(task, "done")
        assert (causes(story)[0], causes(story)[-1], strikes(story)) == ("interrupted", "finished", 0)
    assert sorted(site.landed_tasks()) == [early, *tasks]
    assert {f"begun-{run.id}" for run in old_runs + new_runs} <= site.landed_files()
