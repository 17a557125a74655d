"""Looking at a database's locks from outside, and hanging inside a transaction."""

import asyncio
import sqlite3
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
from sqlalchemy import text

from tests.support.waiting import PATIENCE

_ENDLESS_QUERY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


@contextmanager
def task_locked(location, task):
    """Hold a task's lock from another connection. On SQLite that is the whole board's."""
    if isinstance(location, Path):
        with closing(sqlite3.connect(location, timeout=0, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield
    else:
        with psycopg.connect(location) as connection:
            connection.execute("SELECT FROM tasks WHERE id = %s FOR UPDATE NOWAIT", (task,))
            yield


def is_locked(location, task):
    try:
        with task_locked(location, task):
            return False
    except (sqlite3.OperationalError, psycopg.errors.LockNotAvailable):
        return True


def backends(url):
    """The state of each other connection to this board's schema."""
    with psycopg.connect(url) as connection:
        rows = connection.execute(
            "SELECT state FROM pg_stat_activity"
            " WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
        )
        return [state for (state,) in rows]


def slow_query(tx, database):
    tx.execute(text("SELECT pg_sleep(600)" if database == "postgres" else _ENDLESS_QUERY))


class Hang:
    """Calling it stops the thread until `release`."""

    def __init__(self):
        self._reached, self._released = threading.Event(), threading.Event()
        self.thread = None

    def __call__(self):
        self.thread = threading.current_thread()
        self._reached.set()
        self._released.wait()

    async def reached(self):
        assert await asyncio.to_thread(self._reached.wait, PATIENCE), "nothing came as far as the hang"

    def release(self):
        self._released.set()

    async def outlived(self):
        """Let an abandoned thread go on, and see it end."""
        self.release()
        await asyncio.to_thread(self.thread.join, PATIENCE)
        assert not self.thread.is_alive()
