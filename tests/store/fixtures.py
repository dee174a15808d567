"""Loads the dump of an earlier schema into an empty SQLite or PostgreSQL database."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest

from tests.serve.postgres import postgres

BACKENDS = ["sqlite", pytest.param("postgresql", marks=pytest.mark.lab)]


@contextlib.contextmanager
def restored(dump: str, backend: str, folder: Path, then: str = "") -> Iterator[str]:
    """Yields the database's URL. `then` is more SQL to run on it."""
    script = Path(__file__).with_name(dump).read_text() + then
    if backend == "sqlite":
        with contextlib.closing(sqlite3.connect(folder / "old.db")) as database:
            database.executescript(script)
        yield f"sqlite:///{folder}/old.db"
        return
    with postgres() as url:
        with psycopg.connect(url, autocommit=True) as database:
            database.execute(script.replace(" DOUBLE", " DOUBLE PRECISION"))
        yield url
