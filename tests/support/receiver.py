"""A server on loopback that stands in for the services in `notify`."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    """Each path is an endpoint, which takes messages unless it is told to refuse them or to say nothing."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.taken, self.tries, self.refusing, self.silent = {}, [], set(), set()
        self.closing = threading.Event()

    def url(self, path):
        return f"json://127.0.0.1:{self.server_port}/{path}"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, path = self.server, self.path.strip("/")
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
        server.tries.append(path)
        if path in server.silent:
            server.closing.wait()
            return
        if not (refused := server.refusing & {path, message}):
            server.taken.setdefault(path, []).append(message)
        self.send_response(500 if refused else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
