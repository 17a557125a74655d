"""The default database: one file in the home."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from sqlalchemy import URL, NullPool, create_engine

from watchkeep.store.database import Fault, Link, Mode

# Nothing interrupts SQLite's own wait for a lock, so it is short, and repeated until the deadline.
_BUSY_SECONDS = 0.05

_FAULTS = {
    sqlite3.SQLITE_BUSY: Fault.CONFLICT,
    sqlite3.SQLITE_PROTOCOL: Fault.CONFLICT,
    sqlite3.SQLITE_CANTOPEN: Fault.REFUSED,
    sqlite3.SQLITE_CORRUPT: Fault.REFUSED,
    sqlite3.SQLITE_FULL: Fault.REFUSED,
    sqlite3.SQLITE_IOERR_WRITE: Fault.REFUSED,
    sqlite3.SQLITE_NOTADB: Fault.REFUSED,
    sqlite3.SQLITE_PERM: Fault.REFUSED,
    sqlite3.SQLITE_READONLY: Fault.REFUSED,
    sqlite3.SQLITE_IOERR: Fault.LOST,
}


class Sqlite:
    remedy = "Check the file and the free space on its disk."
    writers = 1
    batch = 64

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        self._engine = create_engine(URL.create("sqlite"), creator=self._open, poolclass=NullPool)

    def _open(self) -> sqlite3.Connection:
        # Only a new file is touched: closing any descriptor of a file drops all of this process's locks on it.
        with suppress(OSError):  # it exists, or SQLite is about to say what is wrong
            self._path.touch(mode=0o600, exist_ok=False)
        # Transactions are begun by hand: the driver would begin them too late to take the write lock.
        connection = sqlite3.connect(self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def connect(self, mode: Mode) -> Link:
        statements = self._engine.connect()
        driver = statements.connection.driver_connection
        assert isinstance(driver, sqlite3.Connection)
        if mode is Mode.READ:
            driver.execute("PRAGMA query_only = ON")
        return Link(statements, driver.execute, driver.interrupt, lambda it, values: it.run_on_sqlite(driver, values))

    def begin(self, mode: Mode, seconds: float) -> str:
        return "BEGIN" if mode is Mode.READ else "BEGIN IMMEDIATE"

    def fault(self, error: BaseException) -> Fault | None:
        code = getattr(error, "sqlite_errorcode", 0)
        return _FAULTS.get(code) or _FAULTS.get(code & 0xFF)  # the low byte is the family

    def describe(self, error: BaseException) -> str:
        return str(error)
