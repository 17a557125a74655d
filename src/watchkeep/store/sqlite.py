"""The default database: one file in the home."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine


class Sqlite:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        # Transactions are begun by hand: the driver would begin them too late to take the write lock.
        self._engine = create_engine(URL.create("sqlite"), creator=self._open, poolclass=NullPool)

    def _open(self) -> sqlite3.Connection:
        self._path.touch(mode=0o600)
        connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def connect(self) -> Connection:
        return self._engine.connect()

    def begin(self, connection: Connection, *, writes: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
