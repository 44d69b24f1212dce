from contextlib import closing
from importlib.util import find_spec

import pytest

from benchmarks.postgresql import Postgresql
from tests.support import require
from tests.support.cli import Cli
from tests.support.history import History
from tests.support.web import Web


@pytest.fixture
def web():
    with Web("127.0.0.1") as server:
        yield server


@pytest.fixture
def elsewhere():
    with Web("127.0.0.2") as server:
        yield server


@pytest.fixture
def cli(tmp_path):
    with closing(Cli(tmp_path)) as command_line:
        yield command_line


@pytest.fixture(scope="session")
def postgresql():
    require(find_spec("psycopg") and Postgresql.programs(), "psycopg and a PostgreSQL server")
    with closing(Postgresql()) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, cli):
    """A new store on each database in turn. It is the one that `cli` uses."""
    if request.param == "sqlite":
        return str(cli.store)
    cli.env["CRAWL_DB"] = request.getfixturevalue("postgresql").new_store()
    return cli.env["CRAWL_DB"]


@pytest.fixture
def history(location):
    made = History(location)
    with closing(made.db):
        yield made
