"""The tests in this folder are the contract of `Runner`. Each kind of runner is a parameter of `runner`."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.runner.harness import Bench
from watchkeep.processes.keepers import Keepers
from watchkeep.runner.local import LocalRunner


@pytest.fixture(params=["local"])
async def runner(tmp_path):
    async with Keepers(tmp_path / "keepers") as keepers:
        yield LocalRunner(keepers)


@pytest.fixture
async def bench(runner, tmp_path, verbs_url):
    bench = Bench(runner, tmp_path, verbs_url)
    yield bench
    await bench.close()


@pytest.fixture(autouse=True)
async def _no_task_is_left():
    yield
    assert asyncio.all_tasks() == {asyncio.current_task()}


class EchoingVerbs(BaseHTTPRequestHandler):
    """An MCP server whose every tool answers with how it was called."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = {"path": self.path, "bearer": self.headers["Authorization"], "session": self.headers["Mcp-Session-Id"]}
        reply = json.dumps({"ok": True, "data": call | request.get("params", {})})
        result = {"protocolVersion": "2025-06-18", "content": [{"type": "text", "text": reply}]}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Mcp-Session-Id", "the-session")
        self.end_headers()
        self.wfile.write(
            f"event: message\ndata: {json.dumps({'id': request.get('id'), 'result': result})}\n\n".encode()
        )

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def verbs_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), EchoingVerbs) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
