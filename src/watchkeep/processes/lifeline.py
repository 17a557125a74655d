"""The socket between the supervisor and one keeper. When it closes, for whatever reason, the keeper ends its tree."""

import asyncio
import errno
import socket
from contextlib import suppress
from typing import Any

from watchkeep.processes.keeping.messages import Order, Report, decode, encode
from watchkeep.processes.systems.system import Identity


class Lifeline:
    """The supervisor's end. `keeper_end` is for handing over."""

    def __init__(self) -> None:
        self._socket, self.keeper_end = socket.socketpair()
        self._socket.setblocking(False)
        self._received = b""

    async def send(self, order: Order) -> None:
        with suppress(ConnectionError):  # `receive` tells
            await asyncio.get_running_loop().sock_sendall(self._socket, encode(*order))

    async def receive(self) -> list[Any]:
        """The next report and its values. Empty once the keeper is gone."""
        with suppress(ConnectionError):
            while b"\n" not in self._received:
                if not (data := await asyncio.get_running_loop().sock_recv(self._socket, 4096)):
                    break
                self._received += data
        line, newline, self._received = self._received.partition(b"\n")
        return decode(line + newline)

    async def receive_identity(self) -> Identity:
        """The answer to a step of the start. Raises the keeper's own OSError if the step failed."""
        match await self.receive():
            case [Report.READY | Report.STARTED, pid, started]:
                return pid, started
            case [Report.FAILED, *arguments]:
                raise OSError(*arguments)
        raise OSError(errno.EPIPE, "The keeper was lost while the program started")

    def extend_lease(self, ends: float) -> None:
        with suppress(OSError):  # a keeper that does not read is frozen or gone
            self._socket.send(encode(ends))

    def hang_up(self) -> None:
        """Tell the keeper to end the tree. Its reports still arrive."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._socket.close()
        self.keeper_end.close()
