"""Backups are pg_dump archives: Postgres holds all of the state, and a dump is of one instant."""

import os
import subprocess
import tempfile
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from gridclust.home import StackError
from gridclust.stack import downloads


def back_up(database_url: str, file: Path) -> None:
    """Write the file whole or not at all, for its owner's eyes only."""
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
        draft = Path(folder) / "dump"
        draft.touch(mode=0o600)
        _run("pg_dump", database_url, "--format=custom", "--compress=zstd:1", f"--file={draft}")
        draft.replace(file)


def restore(database_url: str, file: Path) -> None:
    """Fill an empty database, in one transaction."""
    with psycopg.connect(database_url) as connection:
        if connection.execute("SELECT to_regclass('django_migrations')").fetchall() != [(None,)]:
            raise StackError(
                "This database is in use, and a restore would replace its readings. "
                "Restore into a new GRIDCLUST_HOME, or an empty database at DATABASE_URL."
            )
    _run("pg_restore", database_url, "--single-transaction", "--no-owner", "--no-acl", str(file))
    with psycopg.connect(database_url) as connection:
        connection.execute("ANALYZE")


def _run(program: str, database_url: str, *arguments: str) -> None:
    # Any user can read a command line, so the password goes in the environment.
    parameters = conninfo_to_dict(database_url)
    environment = dict(os.environ)
    if password := parameters.pop("password", None):
        environment["PGPASSWORD"] = str(password)
    database = make_conninfo("", **parameters)
    done = subprocess.run(
        [downloads.stores() / program, "--no-password", f"--dbname={database}", *arguments],
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise StackError(" ".join(done.stderr.split()))
