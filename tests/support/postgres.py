"""A PostgreSQL server of the tests' own, on a loopback port."""

import itertools
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "shared_buffers": "16MB",
    "jit": "off",
}


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return (debian[-1] if debian else Path(shutil.which("initdb")).resolve()).parent


def _unprivileged():
    """PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Cluster:
    def __init__(self, folder):
        self._folder = folder
        self._schemas = itertools.count(1)
        self._account = _unprivileged()
        self.password = secrets.token_hex(8)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://watchkeep:{self.password}@127.0.0.1:{self.port}/postgres"
        (folder / "password").write_text(self.password)
        if self._account:
            for path in (folder, folder / "password"):
                os.chown(path, self._account["user"], self._account["group"])
        options = ["--username=watchkeep", "--pwfile=password", "--auth=password", "--no-sync", "--no-locale"]
        initdb = [_programs() / "initdb", *options, "--encoding=UTF8", "data"]
        subprocess.run(initdb, cwd=folder, check=True, stdout=subprocess.DEVNULL, **self._account)

    def start(self):
        settings = [f"--{name}={value}" for name, value in (SETTINGS | {"port": self.port}).items()]
        log = self._folder / "log"
        with log.open("a") as output:
            command = [_programs() / "postgres", "-D", "data", *settings]
            self._server = subprocess.Popen(command, cwd=self._folder, stderr=output, **self._account)
        while not self._answers():
            assert self._server.poll() is None, log.read_text()
            time.sleep(0.02)

    def stop(self):
        self._server.send_signal(signal.SIGINT)  # the fast shutdown, which cuts every connection
        self._server.wait()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def new_board(self):
        """The URL of an empty schema. Its connections go by the schema's name."""
        name = f"board_{next(self._schemas)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}&application_name={name}"

    def _answers(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def cluster():
    # Not under pytest's folder, which no other user may enter.
    with tempfile.TemporaryDirectory(prefix="watchkeep-postgres-") as folder:
        postgres = Cluster(Path(folder))
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.stop()
