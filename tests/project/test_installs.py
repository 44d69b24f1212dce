"""The project as others get it: a wheel, a Git URL, and an egg under scrapyd."""

import shlex
import shutil
import sqlite3
import subprocess
import sysconfig
import tomllib
import venv
from contextlib import closing
from pathlib import Path

import pytest

from crawlproj.common.extras import Extra
from crawlproj.store.opening import open_existing
from tests.support import ROOT
from tests.support.scrapyd import CLEAN, run, scrapyd_in
from tests.support.web import branching, robots, shortest_gap, wait_until

SOURCES = (
    "crawlproj",
    "pyproject.toml",
    "setup.py",
    "scrapy.cfg",
    "requirements.txt",
    "README.md",
    "LICENSE",
)


@pytest.fixture
def source(tmp_path):
    """A copy, so that builds leave nothing in the checkout."""
    folder = tmp_path / "source"
    shutil.copytree(
        ROOT, folder, ignore=lambda at, names: set(names) - set(SOURCES) if at == str(ROOT) else ()
    )
    return folder


@pytest.fixture
def python(tmp_path):
    """An environment with this one's libraries, but without crawlproj. Nothing is downloaded."""
    libraries = tmp_path / "libraries"
    libraries.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "crawlproj" not in entry.name:
            (libraries / entry.name).symlink_to(entry)
    venv.create(tmp_path / "env", symlinks=True)
    (next((tmp_path / "env").glob("lib/*/site-packages")) / "libraries.pth").write_text(str(libraries))
    return tmp_path / "env" / "bin" / "python"


def files_in(package):
    files = (file for file in package.rglob("[!.]*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(package) for file in files}


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_install_gives_a_command_for_any_folder(source, python, web, tmp_path, form):
    offline = ["--no-index", "--no-build-isolation"]
    if form == "wheel":
        run(python, "-m", "pip", "wheel", *offline, "--no-deps", ".", cwd=source)
        (package,) = source.glob("*.whl")
    else:
        run("git", "init", cwd=source)
        run("git", "add", ".", cwd=source)
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@localhost",
            "commit",
            "-m",
            "Test",
            cwd=source,
        )
        package = f"git+{source.as_uri()}"
    run(python, "-m", "pip", "install", *offline, package, cwd=tmp_path)
    shutil.rmtree(source)
    web.replies = branching(5)
    run(python.with_name("crawlproj"), "crawl", "site", "-a", f"url={web.home}", cwd=tmp_path)
    assert web.paths() == sorted(web.replies)
    assert (tmp_path / "data" / "crawl.db").exists()
    (package,) = (tmp_path / "env").glob("lib/*/site-packages/crawlproj")
    assert files_in(package) == files_in(ROOT / "crawlproj")


@pytest.fixture
def scrapyd(python, tmp_path):
    with scrapyd_in(tmp_path / "server", python) as server:
        yield server


def test_scrapyd_jobs_resume_and_outlive_a_redeploy(scrapyd, source, web):
    web.replies = branching(150, seconds=0.04)
    scrapyd.deploy(source, "1")
    assert scrapyd.call("listspiders", "project=crawlproj")["spiders"] == ["feeds", "site"]

    cancelled = scrapyd.schedule(url=web.home)
    web.await_requests(20)
    scrapyd.call("cancel", job=cancelled)
    assert "interrupted" in scrapyd.log_of(cancelled)
    assert "Traceback" not in scrapyd.log_of(scrapyd.schedule(url=web.home))
    assert web.paths() == sorted(web.replies)

    scrapyd.deploy(source, "2")
    assert "nothing was due" in scrapyd.log_of(scrapyd.schedule(url=web.home))
    assert web.paths() == []
    assert "none was due" in scrapyd.log_of(scrapyd.schedule("feeds"))
    with closing(sqlite3.connect(scrapyd.folder / "data" / "crawl.db")) as store:
        assert store.execute("SELECT count(*) FROM urls WHERE status_code = 200").fetchall() == [(150,)]


def test_two_scrapyd_nodes_share_a_postgresql_store(source, python, tmp_path, postgresql, web, elsewhere):
    store = postgresql.new_store()
    web.replies = branching(500, seconds=0.08)
    elsewhere.replies = branching(25) | {"/robots.txt": robots("Crawl-delay: 0.3")}
    (tmp_path / "sites.txt").write_text(f"{web.home}\n{elsewhere.home}\n")
    with (
        scrapyd_in(tmp_path / "first", python, CRAWL_DB=store) as first,
        scrapyd_in(tmp_path / "second", python, CRAWL_DB=store) as second,
    ):
        for node in (first, second):
            shutil.copy(ROOT / "scrapy.cfg", source)
            node.deploy(source, "1")
        _, job = (node.schedule(urls=tmp_path / "sites.txt", max_depth=9) for node in (first, second))
        # Each node reads robots.txt once, which shows that both are at work.
        wait_until(lambda: sum(seen.path == "/robots.txt" for seen in web.log) == 2)
        web.await_requests(len(web.log) + 150)
        before_the_kill = [seen.path for seen in web.requests()]
        first.kill_with_its_job()
        assert "Traceback" not in second.log_of(job)

    assert len(before_the_kill) == len(set(before_the_kill))
    slow = elsewhere.requests()
    assert {seen.path for seen in slow} == set(branching(25))
    assert shortest_gap(slow) >= 0.29
    with closing(open_existing(store, to_write=False)) as db:
        assert sorted(db.column("SELECT url FROM changes")) == sorted(
            [
                *(web.origin + path for path in web.replies),
                *(elsewhere.origin + path for path in branching(25)),
            ]
        )


def test_a_missing_extra_gets_a_command_for_the_environment_that_lacks_it(source, python, tmp_path):
    def advice():
        command = [
            python,
            "-m",
            "crawlproj",
            "status",
            "-s",
            "CRAWL_DB=postgresql://ann:hunter2@127.0.0.1:1/db",
        ]
        done = subprocess.run(command, cwd=source, env=CLEAN, capture_output=True, text=True, check=False)
        assert done.returncode == 1
        return shlex.split(done.stderr.removeprefix("Error: a PostgreSQL store needs the postgresql extra: "))

    for library in (tmp_path / "libraries").glob("psycopg*"):
        library.unlink()
    assert advice() == [str(python), "-m", "pip", "install", *Extra.POSTGRESQL.value]
    (tmp_path / "libraries" / "pip").unlink()
    assert advice() == ["uv", "pip", "install", "--python", str(python), *Extra.POSTGRESQL.value]


def test_the_advice_for_each_extra_has_its_bounds():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    del declared["dev"], declared["scrapyd"]
    assert {extra.name.lower(): list(extra.value) for extra in Extra} == declared
