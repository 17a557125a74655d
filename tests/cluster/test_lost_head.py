import pytest

from tests.support.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(400)]


def test_without_the_head_runs_end_the_supervisor_says_so_and_work_goes_on_once_it_is_back(site, cluster):
    site.configure_home(cluster={"lease": "5s"})
    site.shell_agent('[ -e "$SCRATCH/go" ] || { echo yes > "$SCRATCH/up"; sleep 600; }; hostname > where')
    supervisor = site.serve()
    task = site.add("Outlive the head")
    machine = site.machine_with("up")

    cluster.head.kill_ray()  # Ray ends the other nodes about a minute later
    wait_for(
        lambda: not [line for line in machine.work_in_progress() if "sleep" in line], "the run to end", timeout=150
    )
    wait_for(lambda: "cannot be reached" in supervisor.output, "the supervisor to say so", timeout=120)

    cluster.repair()
    site.release("go")
    wait_for(site.landed_tasks, "the task to land", timeout=120)
    assert [run["cause"] for run in site.wait_for_task(task, "done")["runs"]] == ["machine_lost", "finished"]
