"""Machines made of Linux namespaces, on a network that has no router and no link to the real machine's own.

Every process of a machine ends with its first one, which ends when the tests do, even if they are killed.
"""

import ctypes
import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.waiting import PATIENCE

CLONE_NEWNET = 0x40000000  # see setns(2)
NAMESPACES = ["--net", "--pid", "--mount", "--uts"]


class Namespaces:
    def __init__(self, env, mounts=()):
        self.env = env
        unshare = ["unshare", *NAMESPACES, "--mount-proc", "--kill-child"]
        # The shell stays, to reap orphans, until `cat` finds its input closed.
        first = ["sh", "-c", "echo ready; cat; exit"]
        self._holder = subprocess.Popen(
            [*unshare, *first],
            env=env,
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        greeting = self._holder.stdout.readline()
        assert greeting == b"ready\n", greeting
        [self.first] = psutil.Process(self._holder.pid).children()
        self.network = Path(f"/proc/{self.first.pid}/ns/net")
        assert self.network.readlink() != Path("/proc/self/ns/net").readlink()
        for mount in mounts:
            self.run("mount", "--no-mtab", *mount)

    def command(self, *argv, cwd="/"):
        enter = ["nsenter", f"--target={self.first.pid}", *NAMESPACES]
        return [*enter, "env", f"--chdir={cwd}", *map(str, argv)]

    def run(self, *argv, cwd="/", timeout=PATIENCE):
        """The output of a command, which has to succeed."""
        done = subprocess.run(
            self.command(*argv, cwd=cwd), env=self.env, input="", capture_output=True, text=True, timeout=timeout
        )
        assert done.returncode == 0, f"{argv} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout

    def processes(self):
        """All that live here, with the pids that the tests know them by."""
        found = []
        with suppress(psutil.NoSuchProcess):
            for process in self.first.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if process.status() != psutil.STATUS_ZOMBIE:
                        found.append(process)
        return found

    @contextmanager
    def on_its_network(self):
        """The sockets and processes that this thread makes meanwhile belong to this network."""
        with Path("/proc/thread-self/ns/net").open() as own, self.network.open() as other:
            _join(other)
            try:
                yield
            finally:
                _join(own)

    def end(self):
        with suppress(psutil.NoSuchProcess):
            self.first.kill()
        self._holder.communicate()  # the kernel reports the first process's end only after all the others'


class Switch(Namespaces):
    def __init__(self, env):
        super().__init__(env)
        self.run("ip", "link", "add", "name", "switch", "up", "type", "bridge")

    def add(self, port, machine, address):
        # `ip` looks for the machine by a pid, which it could not see from inside the switch's own pid namespace.
        cable = ["ip", "link", "add", "name", port, "up", "type", "veth", "peer", "name", "eth0"]
        with self.on_its_network():
            subprocess.run([*cable, "netns", str(machine.first.pid)], env=self.env, check=True)
        machine.run("ip", "address", "add", f"{address}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            machine.run("ip", "link", "set", link, "up")
        self.connect(port)

    def connect(self, port):
        self.run("ip", "link", "set", port, "master", "switch")

    def disconnect(self, port):
        """Packets vanish in both directions, and neither side is told."""
        self.run("ip", "link", "set", port, "nomaster")

    def remove(self, port):
        self.run("ip", "link", "delete", port)


def _join(network):
    if ctypes.CDLL(None, use_errno=True).setns(network.fileno(), CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
