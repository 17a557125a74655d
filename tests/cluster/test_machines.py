"""What the other tests take for granted about their cluster."""

import pytest

pytestmark = pytest.mark.cluster


def test_no_machine_has_a_way_out(cluster):
    for machine in (cluster.head, *cluster.workers):
        assert [route.split()[0] for route in machine.run("ip", "route").splitlines()] == ["192.0.2.0/24"]


def test_a_worker_sees_no_disk_but_its_own(site, cluster):
    site.configure_home(workers=1)
    for worker in cluster.workers:
        for path in (site.home, site.repository, *(other.disk for other in cluster.workers)):
            assert path.exists()
            worker.run("test", "!", "-e", path)
        worker.run("sh", "-c", 'hostname > "$SCRATCH/name"')
    assert [(worker.scratch / "name").read_text() for worker in cluster.workers] == ["alpha\n", "beta\n"]
    assert not (cluster.head.scratch / "name").exists()
