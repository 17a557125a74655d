"""Brings a database up to this version's schema."""

import secrets
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.store import schema

MIGRATIONS = Path(__file__).with_name("migrations")
# A file's name starts with its revision, so the usual start needs no Alembic, which is slow to import.
REVISIONS = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def migrate(connection: Connection) -> str:
    """Apply what is missing, inside the caller's transaction, and return the board's id."""
    current = None
    if inspect(connection).has_table("alembic_version"):
        current = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current is not None and current not in REVISIONS:
        raise WatchkeepError(
            Code.INVALID_STATE, f"The board has format {current}, from a newer Watchkeep.", "Upgrade Watchkeep."
        )
    if current != REVISIONS[-1]:
        _upgrade(connection)
    if (board := connection.scalar(schema.board.select())) is None:
        board = secrets.token_hex(3)
        connection.execute(schema.board.insert().values(id=board))
    return str(board)


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
