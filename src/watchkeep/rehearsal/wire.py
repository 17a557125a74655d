"""The scripted agent's end of ACP: JSON-RPC messages, one a line, written from any thread."""

import itertools
import json
import sys
import threading
from queue import SimpleQueue
from typing import Any


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.body = {"code": code, "message": message, "data": data}


class Wire:
    def __init__(self) -> None:
        self._writing = threading.Lock()
        self._ids = itertools.count(1)
        self._answers: dict[int, SimpleQueue[Any]] = {}

    def write(self, line: str) -> None:
        with self._writing:
            sys.stdout.buffer.write(line.encode() + b"\n")
            sys.stdout.buffer.flush()

    def send(self, **message: Any) -> None:
        self.write(json.dumps({"jsonrpc": "2.0"} | message))

    def update(self, session: str, update: Any) -> None:
        self.send(method="session/update", params={"sessionId": session, "update": update})

    def say(self, session: str, text: str) -> None:
        self.update(session, {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})

    def ask(self, method: str, **params: Any) -> Any:
        """Send a request and wait for its result. None: the client answered with an error."""
        request = next(self._ids)
        answer = self._answers[request] = SimpleQueue()
        self.send(id=request, method=method, params=params)
        return answer.get()

    def deliver(self, response: dict[str, Any]) -> None:
        if answer := self._answers.pop(response["id"], None):
            answer.put(response.get("result"))
