"""Django's connection, for statements that move arrays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import psycopg
from django.db import connection, transaction

# A query by bucket must say this for Postgres to use the partial index `block_bucket`.
BY_BUCKET = "bucket >= 0"


def cursor() -> psycopg.Cursor:
    """A cursor on Django's connection that, unlike Django's own, can speak binary."""
    connection.ensure_connection()
    return psycopg.Cursor(connection.connection)


@contextmanager
def consistent() -> Iterator[None]:
    """Make every read inside see the database as it was at the first."""
    nested = connection.in_atomic_block
    with transaction.atomic():
        if not nested:
            cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


def aggregated(columns: Sequence[str]) -> str:
    """SQL that turns integer columns of any number of rows into one value, for `to_integers`."""
    return f"string_agg({' || '.join(f'int8send({column})' for column in columns)}, '')"


def to_integers(packed: bytes | None, columns: int) -> np.ndarray:
    """(columns, rows), in the order of the first column."""
    rows = np.frombuffer(packed or b"", ">i8").astype(np.int64).reshape(-1, columns)
    return np.ascontiguousarray(rows[np.argsort(rows[:, 0], kind="stable")].T)


def select_integers(columns: Sequence[str], source: str, parameters: Any) -> np.ndarray:
    """`SELECT columns FROM source`, as `to_integers` gives it."""
    query = f"SELECT {aggregated(columns)} FROM {source}"
    [(packed,)] = cursor().execute(query, parameters, binary=True)
    return to_integers(packed, len(columns))
