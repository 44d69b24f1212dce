import gc
from contextlib import closing
from importlib.util import find_spec

import pytest

from benchmarks.postgresql import Postgresql
from tests.support import require
from tests.support.cli import Cli
from tests.support.history import History
from tests.support.web import Web

# These hold the longest tests. One of them that began last would leave the other workers idle.
_FIRST = (
    "tests/project/",
    "tests/crawling/test_storm.py",
    "tests/crawling/test_crashes.py",
    "tests/gateway/",
)


def pytest_configure():
    gc.set_threshold(20_000)


def pytest_collection_modifyitems(config, items):
    """Gives each xdist worker an equal share of every file, as `worksteal` cuts the list into equal parts."""
    if workers := getattr(config, "workerinput", {}).get("workercount"):
        ordered = sorted(items, key=lambda item: not item.nodeid.startswith(_FIRST))
        items[:] = [item for worker in range(workers) for item in ordered[worker::workers]]


def pytest_collection_finish():
    """What has been imported lives to the end, so the garbage collector need not look at it again."""
    gc.freeze()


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
