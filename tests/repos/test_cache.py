"""`RepoCache`, against real git."""

import shutil
import subprocess
import sys
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from benchmarks.git_server import git
from crawlproj.errors import StoreError
from crawlproj.repos import MissingRepoError, Reach, RepoCache, RepoError
from crawlproj.repos.access import GitAccess
from crawlproj.repos.cloning import redirect_target
from crawlproj.repos.git import Git
from crawlproj.repos.remotes import parse_remote


def name_in(cache, url, *reach):
    with cache.use(url, *reach) as path:
        return (path / "NAME").read_text()


def test_importing_it_does_not_import_scrapy():
    source = "import sys, crawlproj.repos; sys.exit(any(name.startswith('scrapy') for name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", source], check=False).returncode == 0


def test_threads_and_spellings_share_one_clone(cache, server):
    url = server.publish("team/app")
    with ThreadPoolExecutor(6) as threads:
        names = threads.map(name_in, [cache] * 6, [url + ".git", url + "/", url] * 2)
    assert set(names) == {"team/app"}
    assert sum(path.startswith("/team/app/info/refs") for path in server.paths) == 1
    assert cache.disk.index.clones()[0].uses == 6


def test_an_update_follows_a_force_push_and_a_new_default_branch_but_waits_for_its_users(cache, server):
    url, origin, eager = server.publish("app"), server.root / "app", RepoCache(cache.folder, max_age=0)
    git(origin, "branch", "topic")
    git(origin, "tag", "v1")
    with cache.use(url) as path:
        assert git(path, "branch").split() == ["*", "main", "topic"]
        (origin / "NAME").write_text("rewritten")
        for command in (
            "commit -a --amend -m second",
            "branch -m trunk",
            "branch -m topic topic/two",
            "tag -d v1",
        ):
            git(origin, *command.split())
        assert name_in(eager, url) == "app"
        (path / "litter").touch()
    assert name_in(eager, url) == "rewritten"
    assert git(path, "branch").split() == ["topic/two", "*", "trunk"]
    assert git(path, "status", "--porcelain") + git(path, "tag") == ""
    assert git(path, "rev-parse", "origin/HEAD") == git(origin, "rev-parse", "HEAD")


def test_an_empty_repository_and_its_first_commit(cache, server):
    url = server.publish("app")
    head = git(server.root / "app", "rev-parse", "HEAD")
    git(server.root / "app", "update-ref", "-d", "refs/heads/main")
    with cache.use(url) as path:
        assert [file.name for file in path.iterdir()] == [".git"]
    git(server.root / "app", "branch", "other", head)
    assert name_in(RepoCache(cache.folder, max_age=0), url) == "app"


@pytest.mark.parametrize("lost", ["", ".git", ".git/objects", "../../index.db", "../.."])
def test_what_is_deleted_by_hand_is_made_good(cache, server, lost):
    url = server.publish("app")
    with cache.use(url) as path:
        victim = (path / lost).resolve()
    shutil.rmtree(victim) if victim.is_dir() else victim.unlink()
    with cache.use(url) as path:
        assert git(path, "show", "HEAD:NAME") == "app"


def test_a_damaged_index_is_set_aside(cache, server):
    name_in(cache, url := server.publish("app"))
    (cache.folder / "index.db").write_text("junk" * 100)
    with pytest.raises(StoreError, match="try again"):
        name_in(cache, url)
    assert name_in(cache, url) == "app"


def test_a_missing_repository_is_remembered_and_an_outage_is_not(cache, server):
    url, stale = server.publish("app"), []
    for _ in range(2):
        server.paths.clear()
        with pytest.raises(MissingRepoError, match="it does not exist"):
            name_in(cache, f"{server.origin}/none")
    assert server.paths == []
    server.instead = lambda _: (503, {}) if len(server.paths) < 5 else None
    with pytest.raises(RepoError, match="503"):
        name_in(cache, url)
    assert name_in(cache, url) == "app"
    server.instead = lambda _: (200, {"Content-Type": "text/html"})
    eager = RepoCache(cache.folder, max_age=0)
    eager.on_stale = stale.append
    assert (name_in(eager, url), len(stale)) == ("app", 1)


def test_a_stalled_clone_times_out(cache, server):
    url, over = server.publish("app"), Event()
    server.instead = lambda _: over.wait(60) and None
    with pytest.raises(RepoError, match="timed out"):
        name_in(RepoCache(cache.folder, timeout=0.1), url)
    over.set()
    assert list(cache.folder.glob("unfinished/*")) == cache.disk.index.bad_urls() == []


def test_a_password_is_used_and_kept_nowhere(cache, server, monkeypatch, tmp_path):
    (tmp_path / "gitconfig").write_text(f"[credential]\nhelper = store --file {cache.folder}/saved")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    url, wanted = server.publish("app"), "Basic " + b64encode(b"ann:hunter2 $(x)'").decode()
    challenge = (401, {"WWW-Authenticate": "Basic"})
    server.instead = lambda request: None if request.headers["Authorization"] == wanted else challenge
    with pytest.raises(MissingRepoError, match="needs a login"):
        name_in(cache, url)
    with pytest.raises(RepoError, match="Authentication failed") as refusal:
        name_in(cache, url.replace("//", "//ann:hunter2@"))
    assert "hunter2" not in str(refusal.value)
    assert name_in(cache, url.replace("//", "//ann:hunter2%20$(x)'@")) == "app"
    assert [
        file for file in cache.folder.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()
    ] == []


def test_a_url_from_the_web_reaches_nothing_private_not_even_from_the_cache(cache, server):
    url, path = server.publish("app"), str(server.root / "app")
    assert name_in(cache, url, Reach.NETWORK) == name_in(cache, path) == "app"
    by_name = url.replace("127.0.0.1", "localhost")
    for target, reach in ((url, Reach.PUBLIC), (by_name, Reach.PUBLIC), (f"file://{path}", Reach.NETWORK)):
        with pytest.raises(RepoError, match="a URL from the web may not"):
            name_in(cache, target, reach)


def test_a_redirect_that_git_may_not_follow_is_read_from_its_trace(server):
    server.instead = lambda _: (301, {"location": "/moved/app.git/info/refs?service=git-upload-pack"})
    access = GitAccess(parse_remote(f"{server.origin}/app"), [("http.followRedirects", "false")], {})
    assert redirect_target(Git(60, 10**6, Event()), access).url == f"{server.origin}/moved/app.git"


def test_the_least_used_makes_room_and_one_too_large_makes_none(cache, server):
    small = RepoCache(cache.folder, max_size="2.3MB")
    held, popular, rare, last = (
        server.publish(name, 300_000) for name in ("held", "popular", "rare", "last")
    )
    with small.use(held):
        for url in (popular, popular, rare, last):
            name_in(small, url)
    huge = server.publish("huge", 1_500_000)
    for words in ("whole cache$", "not tried again"):
        with pytest.raises(RepoError, match=words):
            name_in(small, huge)
    assert {clone.url for clone in small.disk.index.clones()} == {held, popular, last}
    assert name_in(RepoCache(cache.folder, max_size="1GB"), huge) == "huge"
    assert cache.disk.index.bad_urls() == []


def test_the_cache_keeps_its_limit_until_somebody_sets_another(cache, server):
    url, earlier = server.publish("app"), RepoCache(cache.folder, max_size="500GB")
    name_in(earlier, url)
    cache.disk.index.note(parse_remote(url).key, size=400 * 10**9)
    name_in(cache, other := server.publish("other"))
    assert (len(cache.disk.index.clones()), cache.max_size) == (2, 500 * 10**9)
    # As an earlier release left it.
    (cache.folder / "max_size").unlink()
    name_in(cache, other)
    assert len(cache.disk.index.clones()) == 2
    name_in(RepoCache(cache.folder, max_size="1GB"), other)
    name_in(earlier, other)
    assert (len(cache.disk.index.clones()), earlier.max_size) == (1, 10**9)


def test_a_user_name_alone_is_a_token_or_asks_the_credential_helper(cache, server, monkeypatch, tmp_path):
    saved = "".join(
        server.origin.replace("//", f"//{login}@") + "\n" for login in ("bob:other", "ann:hunter2")
    )
    (tmp_path / "saved").write_text(saved)
    (tmp_path / "gitconfig").write_text(f"[credential]\nhelper = store --file {tmp_path}/saved")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    wanted = ["Basic " + b64encode(login).decode() for login in (b"ann:hunter2", b"t0ken:")]
    challenge = (401, {"WWW-Authenticate": "Basic"})
    server.instead = lambda request: None if request.headers["Authorization"] in wanted else challenge
    for name, user in (("one", "ann"), ("two", "t0ken")):
        assert name_in(cache, server.publish(name).replace("//", f"//{user}@")) == name
    with pytest.raises(RepoError, match="Authentication failed") as refusal:
        name_in(cache, server.publish("three").replace("//", "//wr0ng@"))
    assert "wr0ng" not in str(refusal.value)
    assert "t0ken" not in (tmp_path / "saved").read_text()
