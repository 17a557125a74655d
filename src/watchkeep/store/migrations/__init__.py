"""Alembic migrations, applied when a board is opened."""
