"""A real ACP agent that follows a script instead of a model.

    python -m watchkeep.rehearsal.scripted_agent SCRIPT.json

`script.py` describes the script. It imports only the standard library, so that it starts at once.
"""

import json
import os
import sys
import threading
import traceback
from http.client import HTTPException
from pathlib import Path
from typing import Any

from watchkeep.rehearsal.script import Script
from watchkeep.rehearsal.scripted_turn import Turn
from watchkeep.rehearsal.verb_client import VerbClient
from watchkeep.rehearsal.wire import RpcError, Wire


class ScriptedAgent:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._wire = Wire()
        self._verbs: VerbClient
        self._turn: Turn | None = None
        self._resumed = False

    def serve(self) -> None:
        """Answer until stdin closes. A turn plays in a thread, so that a cancellation can reach it."""
        for line in sys.stdin.buffer:
            message = json.loads(line)
            if "method" not in message:
                self._wire.deliver(message)
            elif message["method"] == "session/prompt":
                self._turn = Turn(self._wire, self._script, message["params"]["sessionId"], self._verbs)
                threading.Thread(target=self._answer, args=(message,), daemon=True).start()
            else:
                self._script.record("requests", method=message["method"], params=message.get("params"))
                self._answer(message)

    def _answer(self, request: dict[str, Any]) -> None:
        try:
            reply = {"result": self._handle(request["method"], request.get("params", {}))}
        except RpcError as error:
            reply = {"error": error.body}
        except Exception as error:  # noqa: BLE001 - a mistake in a script must fail its turn, not hang it
            traceback.print_exc()
            reply = {"error": RpcError(-32603, repr(error)).body}
        if "id" in request:
            self._wire.send(id=request["id"], **reply)

    def _handle(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        match method:
            case "initialize":
                return {"protocolVersion": 1, "agentCapabilities": self._script.capabilities, "authMethods": []}
            case "session/new":
                return {"sessionId": self._script.new_session()} | self._open(params, resumed=False)
            case "session/resume" | "session/load":
                if not self._script.knows(params["sessionId"]):
                    raise RpcError(-32002, "No such session")
                if method == "session/load":
                    self._wire.say(params["sessionId"], "This is history, replayed.\n")
                return self._open(params, resumed=True)
            case "session/prompt":
                return self._play(params)
            case "session/cancel" | "session/close":
                if self._turn:
                    self._turn.cancel()
                return {}
            case "session/set_mode" | "session/set_config_option":
                return {}
        raise RpcError(-32601, "Method not found")

    def _open(self, params: dict[str, Any], *, resumed: bool) -> dict[str, Any]:
        os.chdir(params["cwd"])
        self._resumed = resumed
        self._verbs = VerbClient(params["mcpServers"][0])
        try:
            self._verbs.connect()
        except (OSError, HTTPException) as error:
            # Real agents, too, open the session without the tools.
            print(f"The verbs are out of reach: {error}", file=sys.stderr, flush=True)
        return dict(self._script.session_details)

    def _play(self, params: dict[str, Any]) -> dict[str, Any]:
        assert self._turn
        prompt = "".join(block.get("text", "") for block in params["prompt"])
        steps = self._script.next_turn(params["sessionId"], prompt)
        self._script.record("prompts", resumed=self._resumed, text=prompt)
        turn = self._turn
        return {"stopReason": turn.play(steps), "usage": turn.usage}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m watchkeep.rehearsal.scripted_agent SCRIPT.json")
    ScriptedAgent(Script(Path(sys.argv[1]).resolve())).serve()
    os._exit(0)  # without waiting for a turn that is still playing
