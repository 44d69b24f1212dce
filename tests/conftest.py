from contextlib import closing

import pytest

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


@pytest.fixture
def history(cli):
    """Its store is the one that `cli` reads."""
    made = History(cli.store)
    with closing(made.db.connection):
        yield made
