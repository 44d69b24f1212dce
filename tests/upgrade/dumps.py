"""Stores as SQL text, on both databases. A location is a file's path or a PostgreSQL URL."""

import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from benchmarks.postgresql import Postgresql

_FOLDER = "@FOLDER@"
# A new store has these, and SQLite's dump leaves them out.
_PRAGMAS = ["PRAGMA auto_vacuum = INCREMENTAL;", "PRAGMA journal_mode = WAL;"]
_PG_HEADING = re.compile(r"\n*^--\n-- .*\n--\n+", re.M)
_PG_SESSION = re.compile(
    r"^(SET |SELECT pg_catalog.set_config|CREATE SCHEMA |-- Dumped |\\\w*restrict ).*\n+", re.M
)


def save(location, folder):
    """Writes the store's dump, with a placeholder for the watch list's folder."""
    text = _postgresql_dump(location, "--inserts") if _is_server(location) else _sqlite_dump(location)
    _file_for(location).write_text(text.replace(str(folder), _FOLDER), encoding="utf-8")


def load(location, folder):
    """Fills an empty location with the released store, whose watch list is then in the folder."""
    script = _file_for(location).read_text(encoding="utf-8").replace(_FOLDER, str(folder))
    if _is_server(location):
        import psycopg

        with psycopg.connect(location) as server:
            server.execute(script)
        return
    Path(location).parent.mkdir()
    with closing(sqlite3.connect(location)) as connection:
        connection.executescript(script)


def structure(location):
    """The statements that define the store, sorted, without comments, quotes and white space."""
    if _is_server(location):
        statements = re.split(r"\n(?=CREATE |ALTER )", _postgresql_dump(location, "--schema-only"))
    else:
        with closing(sqlite3.connect(location)) as connection:
            statements = [sql for (sql,) in connection.execute("SELECT sql FROM sqlite_master") if sql]
    return sorted(" ".join(re.findall(r'\w+|[^\s"]', re.sub("--.*", "", each))) for each in statements)


def _is_server(location):
    return location.startswith("postgresql://")


def _file_for(location):
    return Path(__file__).with_name("stores") / ("postgresql.sql" if _is_server(location) else "sqlite.sql")


def _sqlite_dump(location):
    with closing(sqlite3.connect(location)) as connection:
        return "\n".join([*_PRAGMAS, *connection.iterdump(), ""])


def _postgresql_dump(location, *options):
    """A dump that names no schema, and so loads into the current one."""
    schema = location.rpartition("search_path%3D")[2]
    command = [Postgresql.programs() / "pg_dump", "--no-owner", f"--schema={schema}", *options, location]
    text = subprocess.check_output(command, encoding="utf-8")
    text = text.replace(f"search_path TO '{schema}'", "search_path FROM CURRENT").replace(f"{schema}.", "")
    return _PG_SESSION.sub("", _PG_HEADING.sub("\n", text)).strip() + "\n"
