"""The two ways in which a keeper starts its program: as its own child, or inside a sandbox."""

import errno
import marshal
import os
import signal
import socket
import struct
import subprocess
import sys

from watchkeep.processes.keeping import inside
from watchkeep.processes.keeping.messages import Order
from watchkeep.processes.keeping.wakeups import Wakeups
from watchkeep.processes.systems.system import Identity, Process, System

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

    def exit_code(self, reaped: dict[int, int]) -> int | None:
        """The program's, if it has ended; negative for a signal. `reaped` has the keeper's children that just did."""
        status = reaped.get(self._process.pid)
        return None if status is None else os.waitstatus_to_exitcode(status)


class Sandboxed:
    """The keeper's child is bubblewrap, whose child is a shell, whose child is the program."""

    def __init__(self, system: System, order: Order, streams: list[int], wakeups: Wakeups) -> None:
        request = _request(order)
        self._inside, theirs = socket.socketpair()
        self._inside.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        python = [os.path.realpath(sys.executable), "-I", "-S", inside.__file__]
        with theirs:
            # Bubblewrap is outside the sandbox, so nothing in the program's environment or folder may reach it.
            self._bubblewrap = subprocess.Popen(
                [*order.sandbox, "/bin/sh", "-c", inside.FIRST_PROCESS, "sandbox", *python],
                cwd="/",
                env={order.marker: "1"} | _needed_by_python(),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                process_group=0,
            )
        try:
            program = self._greet(system)
            failure = self._send(request, streams)
        except ConnectionError:
            words = self._bubblewrap.communicate()[1].decode(errors="replace").strip()
            raise OSError(errno.EIO, f"the sandbox could not be made ({words})") from None
        if failure:
            self._bubblewrap.communicate()
            raise OSError(failure, os.strerror(failure), order.argv[0])
        self.identity = program.pid, program.started
        self.scaffolding = [system.identify(self._bubblewrap.pid), system.identify(program.parent)]
        self._inside.setblocking(False)
        wakeups.wake_once_for(self._inside)

    def exit_code(self, reaped: dict[int, int]) -> int | None:
        try:
            line = self._inside.recv(16)
        except BlockingIOError:
            return None
        if not line:
            return -signal.SIGKILL  # what the kernel does to a sandbox that loses its first process
        # A shell tells of a signal as 128 more than its number.
        return 128 - int(line) if 128 < int(line) < 128 + signal.NSIG else int(line)

    def _greet(self, system: System) -> Process:
        data, extras, _, _ = self._inside.recvmsg(len(inside.HELLO), socket.CMSG_SPACE(CREDENTIALS.size))
        if data == inside.HELLO and (program := system.look(CREDENTIALS.unpack(extras[0][2])[0])):
            return program
        raise ConnectionResetError

    def _send(self, request: bytes, streams: list[int]) -> int:
        """Return the errno of the program's exec, which is 0 for success."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                socket.send_fds(self._inside, [b"!"], [*streams, theirs.fileno()])
            self._inside.sendall(request)
            return int(ours.recv(16) or 0)


def _request(order: Order) -> bytes:
    argv = list(map(os.fsencode, order.argv))
    env = {os.fsencode(name): os.fsencode(value) for name, value in {**order.env, order.marker: "1"}.items()}
    if not argv[0] or any(b"\0" in text for text in (*argv, *env, *env.values())):
        raise ValueError("the program has no name, or there is a null byte")
    return marshal.dumps((argv, env))


def _needed_by_python() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
