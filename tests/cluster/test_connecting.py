"""A cluster that is not there."""

import pytest

from tests.support.ray_cluster import RAY_ADDRESS
from tests.support.waiting import wait_for

pytestmark = pytest.mark.cluster


def test_a_cluster_that_is_down_at_the_start_is_named_and_tried_again(site, cluster):
    site.shell_agent("hostname > where")
    task = int(site.watchkeep("add", "Wait for the cluster").stdout)
    for worker in cluster.workers:
        worker.kill()
    cluster.head.kill_ray()

    supervisor = site.start(*site.serve_arguments())
    wait_for(lambda: RAY_ADDRESS in supervisor.stderr or not supervisor.running, "a message")
    assert supervisor.running
    assert "Traceback" not in supervisor.output
    cluster.repair()

    wait_for(site.landed_tasks, "the task to land")
    assert site.landed_tasks() == [task]
    assert [run["cause"] for run in site.wait_for_task(task, "done")["runs"]] == ["finished"]
