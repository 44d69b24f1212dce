import pytest

from benchmarks.git_server import GitServer
from crawlproj.repos import RepoCache


@pytest.fixture
def server(tmp_path):
    with GitServer(tmp_path / "served") as started:
        yield started


@pytest.fixture
def cache(tmp_path, cli, monkeypatch):
    """The one that `cli` uses too."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    cli.env["CRAWL_REPOS_DIR"] = str(tmp_path / "cache")
    return RepoCache(tmp_path / "cache")
