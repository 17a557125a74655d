"""A real Ray cluster whose machines are namespaces with no way out. Making one takes root.

Every machine has a disk of its own at the same path, which holds its `$HOME`, `$TMPDIR` and `$SCRATCH`.

    python -m tests.support.ray_cluster COMMAND...

runs a command on a cluster of one machine, with `$RAY_ADDRESS` and the token set.
"""

import json
import secrets
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.ray_cluster_network import Namespaces, Switch
from tests.support.waiting import PATIENCE

PROGRAMS = Path(sys.executable).parent
ADDRESSES = {"head": "192.0.2.1", "alpha": "192.0.2.2", "beta": "192.0.2.3"}  # a range that is kept for examples
RAY_PORT = 6379
RAY_ADDRESS = f"{ADDRESSES['head']}:{RAY_PORT}"
WORKER_CPUS = 2

RAY_SETTINGS = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_metrics_collection": "false",
    "RAY_enable_worker_prestart": "false",
    "RAY_prestart_worker_first_driver": "false",
    "RAY_memory_monitor_refresh_ms": "0",  # it would judge by what the real machine's other programs use
    # By default, a silent machine is given about a minute.
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "4000",
    "RAY_health_check_failure_threshold": "4",
}


class Machine:
    def __init__(self, cluster, name, cpus):
        self.name, self.address = name, ADDRESSES[name]
        self.disk = cluster.disk if name == "head" else cluster.folder / "disks" / name  # as the tests see it
        self.scratch = self.disk / "scratch"
        self.namespaces = None
        self.is_sound = False
        self._cluster, self._cpus = cluster, cpus

    def __repr__(self):
        return self.name

    def boot(self):
        """Start afresh, with an empty disk."""
        self.kill()
        shutil.rmtree(self.disk, ignore_errors=True)
        for folder in ("home", "tmp", "scratch"):
            (self.disk / folder).mkdir(parents=True)
        self.namespaces = Namespaces(self._cluster.env, self._mounts())
        self.run("hostname", self.name)
        self._cluster.switch.add(self.name, self.namespaces, self.address)
        self.start_ray()

    def _mounts(self):
        cluster = self._cluster
        yield "--bind", cluster.folder / "hosts", "/etc/hosts"
        if self.name != "head":
            yield "--bind", self.disk, cluster.disk
            for folder in (self.disk.parent, *cluster.hidden):
                yield "--types=tmpfs", "--read-only", "hidden", folder

    def start_ray(self):
        """Each machine has a custom resource of its own name, by which a test can place a run."""
        head = ["--head", f"--port={RAY_PORT}", "--include-dashboard=false", f"--temp-dir={self._cluster.disk}/ray"]
        self.run(
            *(PROGRAMS / "ray", "start", "--disable-usage-stats", "--include-log-monitor=false"),
            *(head if self.name == "head" else [f"--address={RAY_ADDRESS}"]),
            f"--node-ip-address={self.address}",
            f"--num-cpus={self._cpus}",
            "--num-gpus=0",
            f"--resources={json.dumps({self.name: 100})}",
            f"--object-store-memory={80 * 2**20}",
            timeout=2 * PATIENCE,
        )
        self._daemons = self.namespaces.processes()
        self.is_sound = True

    def run(self, *argv, **options):
        return self.namespaces.run(*argv, **options)

    def processes(self):
        return self.namespaces.processes() if self.namespaces else []

    def ray_processes(self):
        """Its daemons and the workers that the raylet has started, without what those have started in turn."""
        found = []
        for daemon in self._daemons:
            with suppress(psutil.NoSuchProcess):
                if daemon.name() != "cat":  # which holds the machine up
                    found += [daemon, *(daemon.children() if daemon.name() == "raylet" else [])]
        return found

    def work_in_progress(self):
        """The names of all processes that the machine would not have if it were idle, actors included."""
        names = []
        for process in set(self.processes()) - set(self._daemons):
            with suppress(psutil.NoSuchProcess):
                names.append(" ".join(process.cmdline()).strip())
        return [name for name in names if name != "ray::IDLE"]

    def processes_of(self, run):
        found = []
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                if process.environ().get("WATCHKEEP_RUN") == str(run):
                    found.append(process)
        return found

    # Faults

    def kill(self):
        """As when the power fails: everything ends, and no connection is closed."""
        self.is_sound = False
        if namespaces := self.namespaces:
            self.namespaces = None
            try:
                self._cluster.switch.remove(self.name)
            finally:
                namespaces.end()

    def kill_ray(self):
        self.is_sound = False
        for process in self.ray_processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def cut_off(self):
        self.is_sound = False  # Ray does not take back a node that it has given up
        self._cluster.switch.disconnect(self.name)

    def reconnect(self):
        self._cluster.switch.connect(self.name)


class RayCluster:
    def __init__(self, folder, workers, head_cpus, hidden):
        self.folder, self.disk, self.hidden = folder, folder / "disk", hidden
        (folder / "hosts").write_text(
            "".join(f"{address} {name}\n" for name, address in (ADDRESSES | {"localhost": "127.0.0.1"}).items())
        )
        self.env = RAY_SETTINGS | {
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "PATH": f"{PROGRAMS}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
            "LANG": "C.UTF-8",
            "HOME": str(self.disk / "home"),
            "TMPDIR": str(self.disk / "tmp"),
            "SCRATCH": str(self.disk / "scratch"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.head = Machine(self, "head", head_cpus)
        self.workers = [Machine(self, name, WORKER_CPUS) for name in workers]
        self.switch = Switch(self.env)

    def __getitem__(self, name):
        return {machine.name: machine for machine in (self.head, *self.workers)}[name]

    def repair(self):
        """Boot each worker that is down or harmed. The head only gets a new Ray, since the database is on it."""
        if not self.head.is_sound:
            for worker in self.workers:
                worker.kill()
            self.head.start_ray()
        with ThreadPoolExecutor() as threads:
            list(threads.map(Machine.boot, [worker for worker in self.workers if not worker.is_sound]))

    def end(self):
        for machine in (*self.workers, self.head):
            if machine.namespaces:
                machine.namespaces.end()
        self.switch.end()


@contextmanager
def ray_cluster(workers=("alpha", "beta"), head_cpus=0, hidden=()):
    """The workers cannot see into the `hidden` folders, nor into another machine's disk."""
    # Not under pytest's folder: the paths of Ray's sockets would be too long.
    with tempfile.TemporaryDirectory(prefix="wk-", dir="/tmp") as folder:
        cluster = RayCluster(Path(folder), workers, head_cpus, hidden)
        try:
            cluster.head.boot()
            cluster.repair()
            yield cluster
        finally:
            cluster.end()


def run_on_one_machine(argv):
    with ray_cluster(workers=(), head_cpus=16) as cluster:
        command = cluster.head.namespaces.command(*argv, cwd=Path.cwd())
        return subprocess.run(command, env=cluster.env | {"RAY_ADDRESS": RAY_ADDRESS}).returncode


if __name__ == "__main__":
    sys.exit(run_on_one_machine(sys.argv[1:]))
