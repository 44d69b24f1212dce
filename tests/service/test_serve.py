"""`scrapy serve` as a whole, with its child processes."""

import os
import signal
import threading
from contextlib import closing, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from benchmarks.postgresql import Postgresql
from crawlproj.changes.reader import StoreReader
from crawlproj.dashboard import actions
from crawlproj.sites.run_requests import request_run
from crawlproj.sites.status import health_of, recent_runs
from crawlproj.store.opening import open_store
from tests.support.cli import setting
from tests.support.feeds import Hook, rss
from tests.support.history import is_requested
from tests.support.web import page, wait_until


def serve(cli, *more):
    """Returns the service once it answers. Its pauses are cut short."""
    cli._constants |= {
        "crawlproj.service.main_loop._TICK_SECONDS": 0.05,
        "crawlproj.service.schedule._REST_SECONDS": 0,
        "crawlproj.service.schedule._SHORTEST_RETRY_SECONDS": 0.2,
        "crawlproj.service.site_runs._SECONDS_TO_SAVE_A_FILE": 0,
        "crawlproj.service.site_runs._SECONDS_TO_MAKE_WAY": 0.2,
    }
    cli.env["CRAWL_DASHBOARD_TOKEN"] = "a-token-of-some-length"
    service = cli.start("serve", "--port", 0, *more)
    with urlopen(service.stdout.readline().strip() + "healthz") as answer:
        assert answer.status == 200
    return service


def stop(cli, service):
    service.terminate()
    return cli.finish(service).stderr


def descendants(pid):
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += map(int, listing.read_text().split())
    return [each for child in children for each in (child, *descendants(child))]


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@pytest.fixture
def gate():
    """An event for which a page waits before it answers."""
    event = threading.Event()
    yield event
    event.set()


def test_it_follows_lists_requests_and_feeds_from_an_empty_folder(cli, web, elsewhere):
    hook, refused = Hook(elsewhere, "/hook"), []
    hook.refuses = lambda message: not refused and not refused.append(message)
    web.replies = {"/a": page(text="one"), "/b": page(text="other"), "/feed": rss("first")}
    service = serve(cli, *setting(USER_AGENT="teabot"))
    (cli.folder / "list.txt").write_text(web / "a")
    cli.run("sites", "add", "list.txt", "-a", f"notify={hook.url}")
    wait_until(lambda: cli.sql("SELECT 1 FROM subscribers WHERE told_to > 0"))
    (cli.folder / "list.txt").write_text(f"{web / 'a'}\n{web / 'b'}")
    # The run's own try is refused, and the watcher makes the next.
    assert [title[:5] for title in wait_until(hook.titles)] == ["1 new"]
    assert refused
    assert [(seen.path, seen.headers["User-Agent"]) for seen in web.requests()] == [
        ("/a", "teabot"),
        ("/b", "teabot"),
    ]

    web.replies["/a"] = page(text="two")
    with closing(open_store(cli.store)) as db:
        with db.transaction():
            db.run("UPDATE sites SET paused = true")
            request_run(db, 1)
        assert [title[:9] for title in wait_until(hook.titles)] == ["1 changed"]
        assert (web.paths(), is_requested(db, 1)) == (["/a", "/b"], False)

    cli.run("feeds", "add", web / "feed", "--every", "1s", "--notify", hook.url)
    wait_until(lambda: cli.sql("SELECT 1 FROM entries"))
    web.replies["/feed"] = rss("second", "first")
    assert wait_until(hook.titles) == ["second"]
    family, log = descendants(service.pid), stop(cli, service)
    assert "list.txt: checked 2 URLs, 1 changed\n" in log
    wait_until(lambda: not any(map(is_running, family)))


def test_a_hanging_site_holds_up_no_other_and_a_kill_loses_nothing(cli, web, elsewhere, gate):
    web.replies["/"] = page(text="quick")
    elsewhere.replies["/"] = lambda _: gate.wait() and page(text="slow")
    for site in (web, elsewhere):
        cli.run("sites", "add", site.home, "-a", "max_depth=0")
    cli._constants["crawlproj.service.schedule.SPEED_CLASS_SECONDS"] = (0, 60, 300)
    service = serve(cli)
    finished = """SELECT name FROM sites JOIN run_sites USING (site_id) JOIN runs USING (run_id)
        WHERE finished_at IS NOT NULL"""
    assert wait_until(lambda: cli.sql(finished)) == [(web.home,)]
    assert cli.sql("SELECT count(*) FROM run_sites WHERE run_id = 1") == [(2,)]
    with closing(open_store(cli.store)) as db:
        assert [health_of(run) for run in recent_runs(db, 1, 9)][-2:] == ["ok", "postponed"]
    wait_until(lambda: cli.sql("SELECT 1 FROM claims JOIN workers USING (worker_id) WHERE run_id > 1"))

    family = descendants(service.pid)
    os.kill(service.pid, signal.SIGKILL)
    gate.set()
    wait_until(lambda: not any(map(is_running, family)))
    service = serve(cli)
    wait_until(lambda: (elsewhere.home,) in cli.sql(finished))
    assert sorted(cli.sql("SELECT url FROM changes")) == [(web.home,), (elsewhere.home,)]

    gate.clear()
    with closing(open_store(cli.store)) as db:
        reader = StoreReader(db)
        actions.check_now(reader, site := reader.sites.named(elsewhere.home))
        wait_until(lambda: cli.sql("SELECT 1 FROM claims"))
        actions.remove_site(reader, site)
    assert cli.sql("SELECT name FROM sites") == [(web.home,)]
    stop(cli, service)


@pytest.mark.usefixtures("postgresql")
def test_it_outlasts_a_restart_of_postgresql_and_a_locked_store(cli, web):
    web.replies["/"] = page(text="one")
    with closing(Postgresql()) as server:
        cli.env["CRAWL_DB"] = server.new_store()
        service = serve(cli, "--history", "1d")
        cli.run("sites", "add", web.home, "-a", "max_age=1s")
        wait_until(lambda: cli.sql("SELECT 1 FROM changes"))
        server.control("restart", "-m", "fast")
        with cli.locked():
            web.replies["/"] = page(text="two")
            wait_until(lambda: cli.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        wait_until(lambda: cli.sql("SELECT 1 FROM changes WHERE kind = 'changed'"))
        assert "Work can be started again." in stop(cli, service)


@pytest.mark.parametrize("words", [["--runs", "0"], ["--history", "0"], setting(DOWNLOAD_TIMEOUT="soon")])
def test_bad_input_is_refused_before_a_store_is_made(cli, words):
    assert cli.run("serve", *words, exits=2).stderr.count("\n") == 1
    assert not cli.store.exists()
