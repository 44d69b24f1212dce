"""What one user does to a clone reaches no other, and `ref=` gives a work tree of one's own."""

import pytest

from benchmarks.git_server import git
from crawlproj.repos import RepoError
from crawlproj.repos.bulk import get_all


@pytest.fixture
def url(server):
    """A repository whose NAME is `app` at the tag v1 and the branch early, and `new` on main."""
    url, origin = server.publish("app"), server.root / "app"
    (origin / "NAME").write_text("new")
    for command in ("tag v1", "branch early", "commit -a -m second"):
        git(origin, *command.split())
    return url


def state_of(path):
    return (path / "NAME").read_text(), git(path, "status", "--short", "--branch", "--ignored").split("...")[
        0
    ]


def test_the_next_user_finds_the_clone_restored(cache, server, url):
    for command in (
        "checkout v1",
        "checkout early",
        "reset --hard v1",
        "mv NAME other",
        "sparse-checkout set --no-cone x",
    ):
        with cache.use(url) as path:
            git(path, *command.split())
        server.paths.clear()
        with cache.use(url) as path:
            assert (*state_of(path), server.paths) == ("new", "## main", []), command
    with cache.use(url) as path:
        (path / "NAME").write_text("own")
        (path / ".git" / "index.lock").touch()
        git(path, "tag", "-d", "v1")
    with cache.use(url) as path:
        assert (*state_of(path), git(path, "tag")) == ("new", "## main", "v1")


def test_a_clone_without_a_stamp_is_restored_without_the_server(cache, server, url):
    with cache.use(url) as path:
        git(path, "checkout", "v1")
    (path / ".git" / "crawlproj-stamp").unlink()
    server.paths.clear()
    with cache.use(url) as path:
        assert (*state_of(path), server.paths) == ("new", "## main", [])


def test_a_changed_clone_that_is_in_use_is_not_shared(cache, url):
    with cache.use(url) as first:
        git(first, "status")
        with cache.use(url) as second:
            assert second == first
        git(first, "reset", "--hard", "v1")
        with cache.use(url) as second:
            assert (state_of(second), (first / "NAME").read_text()) == (("new", "## main"), "app")
        assert "still uses it" in str(dict(get_all(cache, [url], 1))[url])


def test_a_ref_gives_a_private_work_tree(cache, server, url):
    with cache.use(url, ref="v1") as tagged, cache.use(url, ref="early") as early, cache.use(url) as shared:
        (tagged / "NAME").write_text("mine")
        git(tagged, "commit", "-a", "-m", "mine")
        cache.disk.tidy()
        assert [state_of(path)[0] for path in (tagged, early, shared)] == ["mine", "app", "new"]
    assert not tagged.exists()
    git(server.root / "app", "tag", "v2")
    with cache.use(url, ref="v2") as path:
        assert state_of(path)[0] == "new"
    for ref in ("v3", "--all", ""):
        with pytest.raises(RepoError, match="branch, tag or commit"), cache.use(url, ref=ref):
            pass
    # As a killed process leaves it.
    tagged.mkdir()
    cache.disk.tidy()
    assert list(tagged.parent.iterdir()) == []
