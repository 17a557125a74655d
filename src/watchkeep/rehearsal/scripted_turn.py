"""One turn of the scripted agent. A step `{"NAME": VALUE}` is played by the method `_step_NAME`."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any

from watchkeep.rehearsal.script import Script, Step
from watchkeep.rehearsal.verb_client import VerbClient
from watchkeep.rehearsal.wire import RpcError, Wire

POLL = 0.01
OPTIONS = [
    {"optionId": "always", "name": "Always", "kind": "allow_always"},
    {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
    {"optionId": "no", "name": "No", "kind": "reject_once"},
]


class Turn:
    def __init__(self, wire: Wire, script: Script, session: str, verbs: VerbClient) -> None:
        self._wire = wire
        self._script = script
        self._session = session
        self._verbs = verbs
        self._cancelled = threading.Event()
        self._stop_reason: str | None = None
        self.usage: dict[str, int] | None = None

    def play(self, steps: Iterable[Step]) -> str:
        """Return the stop reason. No step is asked for once the turn is over, since a generator may act to give one."""
        remaining = iter(steps)
        while not (self._cancelled.is_set() or self._stop_reason) and (step := next(remaining, None)) is not None:
            [(name, value)] = step.items()
            if not (play_step := getattr(self, f"_step_{name}", None)):
                raise RpcError(-32603, f"The script has an unknown step: {name}")
            play_step(value)
        return "cancelled" if self._cancelled.is_set() else self._stop_reason or "end_turn"

    def cancel(self) -> None:
        self._cancelled.set()

    def _step_say(self, text: str) -> None:
        self._wire.say(self._session, text + "\n")

    def _step_write(self, files: dict[str, str]) -> None:
        for name, content in files.items():
            call = self._begin_call(f"Write {name}", "edit", content=content)
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(content, encoding="utf-8")
            self._end_call(call, "", succeeded=True)

    def _step_shell(self, command: str) -> None:
        call = self._begin_call(command, "execute", command=command)
        # A file, not a pipe: a background child must not hold the step open.
        with tempfile.TemporaryFile() as output:
            shell = subprocess.Popen(
                command, shell=True, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
            self._wait_until(lambda: shell.poll() is not None)
            if shell.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(shell.pid, signal.SIGKILL)
            succeeded = shell.wait() == 0
            output.seek(0)
            self._end_call(call, output.read().decode(errors="replace"), succeeded=succeeded)

    def _step_verb(self, verb_and_arguments: tuple[str, dict[str, Any]]) -> None:
        verb, arguments = verb_and_arguments
        call = self._begin_call(f"mcp__watchkeep__{verb}", "other", arguments=arguments)
        try:
            reply = self._verbs.call(verb, arguments)
        except (OSError, HTTPException) as error:
            reply = {"ok": False, "error": "unreachable", "message": str(error)}
        self._script.record("replies", verb=verb, reply=reply)
        self._end_call(call, reply.get("message") or "", succeeded=reply["ok"])

    def _step_permission(self, subject: str | dict[str, Any]) -> None:
        """Ask about a title, or about a whole tool call. A refusal ends the turn."""
        call = {"toolCallId": os.urandom(4).hex(), "title": subject} if isinstance(subject, str) else subject
        answer = self._wire.ask("session/request_permission", sessionId=self._session, toolCall=call, options=OPTIONS)
        if not answer or answer["outcome"].get("optionId") not in ("yes", "always"):
            self._stop_reason = "end_turn"

    def _step_sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)

    def _step_await_file(self, path: str) -> None:
        self._wait_until(Path(path).exists)

    def _step_hang(self, _: bool) -> None:
        self._cancelled.wait()

    def _step_exit(self, code: int) -> None:
        os._exit(code)

    def _step_freeze(self, _: bool) -> None:
        # Aimed at this thread, which could otherwise play on for a moment before the process stops.
        signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)

    def _step_error(self, error: dict[str, Any]) -> None:
        raise RpcError(error.get("code", -32603), error.get("message", "Error"), error.get("data"))

    def _step_stop(self, reason: str) -> None:
        self._stop_reason = reason

    def _step_tokens(self, tokens: int) -> None:
        """Have the turn's answer state this many tokens."""
        self.usage = {"inputTokens": tokens, "outputTokens": 0, "totalTokens": tokens}

    def _step_update(self, update: Any) -> None:
        self._wire.update(self._session, update)

    def _step_raw(self, line: str) -> None:
        self._wire.write(line)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition() and not self._cancelled.wait(POLL):
            pass

    def _begin_call(self, title: str, kind: str, **given: Any) -> str:
        call = os.urandom(4).hex()
        self._step_update(
            {
                "sessionUpdate": "tool_call",
                "toolCallId": call,
                "title": title,
                "kind": kind,
                "status": "in_progress",
                "rawInput": given,
            }
        )
        return call

    def _end_call(self, call: str, result: str, *, succeeded: bool) -> None:
        self._step_update(
            {
                "sessionUpdate": "tool_call_update",
                "toolCallId": call,
                "status": "completed" if succeeded else "failed",
                "content": [{"type": "content", "content": {"type": "text", "text": result}}],
            }
        )
