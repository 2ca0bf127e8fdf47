"""A fresh database for each test, and plain SQL on it."""

import os
import secrets
import sqlite3
from contextlib import closing, contextmanager

import psycopg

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


def sql(url, statement, *parameters):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.partition(":///")[2], timeout=10)) as connection, connection:
            return connection.execute(statement, parameters).fetchall()
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement.replace("?", "%s"), parameters or None)
        return cursor.fetchall() if cursor.description else []
