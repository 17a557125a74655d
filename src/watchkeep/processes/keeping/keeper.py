"""A keeper: it starts one program, reports on it, and ends all that descends from it when the lifeline closes."""

import errno
import os
import resource
import socket
import time
from contextlib import suppress
from pathlib import Path

from watchkeep.processes.keeping.census import Census
from watchkeep.processes.keeping.ladder import end_tree, is_empty
from watchkeep.processes.keeping.launch import Child, Sandboxed
from watchkeep.processes.keeping.messages import Order, Report, decode, encode
from watchkeep.processes.keeping.record import write_members
from watchkeep.processes.keeping.wakeups import Wakeup, Wakeups
from watchkeep.processes.systems.system import Process, System

# Without a subreaper a descendant must be seen while its parent lives, so the tree is counted at least this often.
PORTABLE_COUNT_INTERVAL = 1.0
# More bytes of extensions than the lifeline can hold, so that one read takes them all, and whole.
LARGEST_BACKLOG = 256 * 1024


def keep(system: System, lifeline: socket.socket, streams: list[int]) -> None:
    """The whole life of a keeper. `streams` are the program's stdin, stdout and stderr."""
    os.setsid()
    system.adopt_orphans()
    wakeups = Wakeups(lifeline)
    report(lifeline, Report.READY, *system.identify(os.getpid()))
    values = []
    with suppress(ConnectionError), lifeline.makefile("rb") as lines:
        values = decode(lines.readline())
    if values:
        Keeper(system, lifeline, wakeups, Order(*values)).run(streams)


def report(lifeline: socket.socket, kind: Report, *values: object) -> None:
    with suppress(OSError):  # the supervisor is gone, and the tree must still be ended
        lifeline.sendall(encode(kind, *values))


class Keeper:
    def __init__(self, system: System, lifeline: socket.socket, wakeups: Wakeups, order: Order) -> None:
        self._system = system
        self._lifeline = lifeline
        self._wakeups = wakeups
        self._order = order
        self._record = Path(order.record)
        self._census = Census(system, root=os.getpid(), marker=order.marker)
        self._members: list[Process] = []
        self._lease_ends = order.lease_ends
        self._cpu = 0.0
        self._exited = False

    def run(self, streams: list[int]) -> None:
        self._census.rule_out_everyone()
        try:
            self._main = self._spawn(*streams)
        except OSError as error:
            report(self._lifeline, Report.FAILED, error.errno, error.strerror, error.filename)
            return
        except (ValueError, IndexError) as error:
            report(self._lifeline, Report.FAILED, errno.EINVAL, f"Invalid command or environment: {error}")
            return
        try:
            for descriptor in streams:
                os.close(descriptor)
            pid, started = self._main.identity
            self._census.known[pid] = started
            write_members(self._record, self._census.known)
            report(self._lifeline, Report.STARTED, pid, started)
            self._watch()
        finally:
            signalled = end_tree(self._census, self._order.grace, self._is_over, self._main.scaffolding)
        with suppress(OSError):
            self._record.unlink()
        report(self._lifeline, Report.ENDED, signalled)

    def _spawn(self, stdin: int, stdout: int, stderr: int) -> Child | Sandboxed:
        streams = [stdin, stdout, stdout if self._order.merge_stderr else stderr]
        if self._order.sandbox:
            return Sandboxed(self._system, self._order, streams, self._wakeups)
        return Child(self._system, self._order, streams)

    def _watch(self) -> None:
        heartbeat = self._order.heartbeat
        patience = heartbeat if self._system.has_subreapers else PORTABLE_COUNT_INTERVAL
        next_beat = time.monotonic() + heartbeat
        while self._is_wanted(self._wakeups.wait(min(patience, min(next_beat, self._lease_ends) - time.monotonic()))):
            self._reap()
            if time.monotonic() >= next_beat:
                self._beat()
                next_beat = time.monotonic() + heartbeat
            elif not self._system.has_subreapers:
                self._count()

    def _is_wanted(self, wakeup: Wakeup) -> bool:
        if wakeup.told_to_end or (wakeup.readable and not self._take_extensions()):
            return False
        return time.monotonic() < self._lease_ends

    def _take_extensions(self) -> bool:
        """Return whether the lifeline is still open."""
        received = b""
        with suppress(ConnectionError):
            received = self._lifeline.recv(LARGEST_BACKLOG)
        if lines := received.splitlines(keepends=True):
            [self._lease_ends] = decode(lines[-1])
        return bool(lines)

    def _count(self) -> None:
        if self._census.has_run():
            before = self._census.known
            self._members = self._census.count()
            if self._census.known != before:
                write_members(self._record, self._census.known)

    def _beat(self) -> None:
        self._count()
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        self._cpu = max(self._cpu, reaped.ru_utime + reaped.ru_stime + sum(member.cpu for member in self._members))
        frozen = any(member.frozen for member in self._members if member.pid == self._main.identity[0])
        report(self._lifeline, Report.BEAT, frozen, self._cpu)

    def _reap(self) -> bool:
        """Return whether any child is left."""
        reaped = {}
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                reaped[child[0]] = child[1]
            any_left = True
        except ChildProcessError:
            any_left = False
        if not self._exited and (code := self._main.exit_code(reaped)) is not None:
            self._exited = True
            report(self._lifeline, Report.EXITED, *((code, None) if code >= 0 else (None, -code)))
        return any_left

    def _is_over(self) -> bool:
        # A subreaper without children has no descendants.
        return not self._reap() and (self._system.has_subreapers or is_empty(self._census))
