"""The two ways in which a keeper starts its program: as its own child, or inside a sandbox."""

import errno
import marshal
import os
import signal
import socket
import struct
import subprocess
import sys

from watchkeep.processes.keeping import init
from watchkeep.processes.keeping.messages import Order
from watchkeep.processes.keeping.wakeups import Wakeups
from watchkeep.processes.systems.system import Identity, System

CREDENTIALS = struct.Struct("iII")  # pid, uid, gid


class Child:
    def __init__(self, system: System, order: Order, streams: list[int]) -> None:
        self._process = subprocess.Popen(
            order.argv,
            cwd=order.cwd,
            env={**order.env, order.marker: "1"},
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            process_group=0,  # so that the program's own `kill 0` spares the keeper
        )
        self.identity = system.identify(self._process.pid)
        self.scaffolding: list[Identity] = []

    def wait_status(self, reaped: dict[int, int]) -> int | None:
        """The program's, if it has ended. `reaped` has those of the keeper's children that have just done so."""
        return reaped.get(self._process.pid)


class Sandboxed:
    """The keeper's child is bubblewrap, whose child is `init`, whose child is the program."""

    def __init__(self, system: System, order: Order, streams: list[int], wakeups: Wakeups) -> None:
        self._wakeups = wakeups
        request = _request(order, streams)
        self._init, theirs = socket.socketpair()
        self._init.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        with theirs:
            # Bubblewrap is outside the sandbox, so nothing in the program's environment or folder may reach it.
            self._bubblewrap = subprocess.Popen(
                [*order.sandbox, os.path.realpath(sys.executable), "-I", "-S", init.__file__],
                cwd="/",
                env={order.marker: "1"} | _needed_by_python(),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=streams,
                process_group=0,
            )
        try:
            self._init.sendall(request)
            self.identity = system.identify(self._receive(1)[1])
            self._init.sendall(b"!")
            failure, first = self._receive(init.NUMBER_BYTES)
        except ConnectionError:
            words = self._bubblewrap.communicate()[1].decode(errors="replace").strip()
            raise OSError(errno.EIO, f"the sandbox could not be made ({words})") from None
        if failure:
            self._bubblewrap.communicate()
            raise OSError(failure, os.strerror(failure), order.argv[0])
        self.scaffolding = [system.identify(self._bubblewrap.pid), system.identify(first)]
        self._init.setblocking(False)
        wakeups.wake_once_for(self._init)

    def wait_status(self, reaped: dict[int, int]) -> int | None:
        try:
            return self._receive(init.NUMBER_BYTES)[0]
        except BlockingIOError:
            return None
        except ConnectionError:
            return signal.SIGKILL  # what the kernel does to a sandbox that loses its first process

    def _receive(self, size: int) -> tuple[int, int]:
        """A number, and the pid of its sender."""
        data, extras, _, _ = self._init.recvmsg(size, socket.CMSG_SPACE(CREDENTIALS.size))
        if not data:
            raise ConnectionResetError
        return int.from_bytes(data), CREDENTIALS.unpack(extras[0][2])[0]


def _request(order: Order, streams: list[int]) -> bytes:
    argv = list(map(os.fsencode, order.argv))
    env = {os.fsencode(name): os.fsencode(value) for name, value in {**order.env, order.marker: "1"}.items()}
    if not argv[0] or any(b"\0" in text for text in (*argv, *env, *env.values())):
        raise ValueError("the program has no name, or there is a null byte")
    return marshal.dumps((argv, env, streams))


def _needed_by_python() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
