"""A fresh database for each test, and plain SQL on it."""

import asyncio
import os
import secrets
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import zstandard

from storage.database.engine import open_database
from storage.database.tables import metadata

# A server on which the tests may create databases. Read now, because each test starts without it.
POSTGRESQL = os.environ.get("RUNCOMPARE_TEST_POSTGRESQL")


@contextmanager
def fresh_postgresql(server=POSTGRESQL):
    name = f"runcompare_test_{secrets.token_hex(6)}"
    sql(server, f"create database {name}")
    try:
        yield f"{server.rpartition('/')[0]}/{name}"
    finally:
        sql(server, f"drop database {name} with (force)")


def copy_template(url):
    """Puts a migrated, empty database where a SQLite URL has none yet, which is quicker than migrating."""
    if url.startswith("sqlite") and not (path := Path(url.partition(":///")[2])).exists():
        path.write_bytes(_template())


@cache
def _template():
    async def migrate(path):
        async with open_database(f"sqlite:///{path}"):
            pass

    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
        path = Path(folder, "template.db")
        thread.submit(asyncio.run, migrate(path)).result()
        return path.read_bytes()


def sql(url, statement, *parameters):
    with connected(url) as execute:
        return execute(statement, *parameters)


@contextmanager
def connected(url):
    """Yield a function that runs one statement, commits it, and returns its rows."""
    if url.startswith("sqlite"):
        connection, placeholder = sqlite3.connect(url.partition(":///")[2], 10, isolation_level=None), "?"
    else:
        connection, placeholder = psycopg.connect(url, autocommit=True), "%s"

    def execute(statement, *parameters):
        cursor = connection.execute(
            statement.replace("?", placeholder), *([parameters] if parameters else [])
        )
        return cursor.fetchall() if cursor.description else []

    with closing(connection):
        yield execute


def everything(url):
    """All rows of all tables as one text, with what is compressed unpacked."""

    def unpacked(value):
        if not isinstance(value, bytes):
            return value
        return zstandard.decompress(value) if value.startswith(zstandard.FRAME_HEADER) else value

    with connected(url) as execute:
        tables = [table.name for table in metadata.sorted_tables if table.name not in ("facts", "paces")]
        rows = [(name, *map(unpacked, row)) for name in tables for row in execute(f"select * from {name}")]
    return "\n".join(sorted(map(repr, rows)))
