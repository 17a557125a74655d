"""Waiting for a socket, a signal or a deadline, whichever comes first."""

import os
import select
import signal
import socket
from typing import NamedTuple

ENDING_SIGNALS = frozenset({signal.SIGTERM, signal.SIGINT, signal.SIGHUP})


class Wakeup(NamedTuple):
    readable: bool
    told_to_end: bool


class Wakeups:
    """Wakes when `watched` can be read, a child changes, or a signal asks this process to end."""

    def __init__(self, watched: socket.socket) -> None:
        self._watched = watched.fileno()
        self._signals, self._signals_in = os.pipe()
        os.set_blocking(self._signals_in, False)
        signal.set_wakeup_fd(self._signals_in, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *ENDING_SIGNALS):
            signal.signal(number, lambda *_: None)
        self._poll = select.poll()
        self._poll.register(self._watched, select.POLLIN)
        self._poll.register(self._signals, select.POLLIN)

    def wait(self, seconds: float | None = None) -> Wakeup:
        ready = dict(self._poll.poll(None if seconds is None else min(max(seconds, 0), 3600) * 1000))
        for descriptor in ready.keys() - {self._watched, self._signals}:
            self._poll.unregister(descriptor)
        signals = os.read(self._signals, 4096) if self._signals in ready else b""
        return Wakeup(self._watched in ready, not ENDING_SIGNALS.isdisjoint(signals))

    def wake_once_for(self, other: socket.socket) -> None:
        self._poll.register(other, select.POLLIN)

    def stop_watching(self) -> None:
        self._poll.unregister(self._watched)

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        os.close(self._signals)
        os.close(self._signals_in)
