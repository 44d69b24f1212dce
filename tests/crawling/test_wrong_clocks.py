"""Times in the future, and the order of `max_age=0`."""

import json
import time

import pytest

from crawlproj.common.times import DAY, HOUR
from crawlproj.crawl.page_writer import PageWriter
from crawlproj.crawl.run import Run
from crawlproj.fetching.host_records import Pause, PauseWriter, current_pauses
from crawlproj.sites.managing import SiteStarts
from crawlproj.sites.options import Job
from crawlproj.store.heartbeats import Heartbeat
from crawlproj.store.thread import commit
from crawlproj.store.visits import Visit
from tests.support.feeds import rss
from tests.support.history import History
from tests.support.web import branching, page

YEAR = 365 * DAY


def run_with_clock_ahead(db, web, by, *, finished, **options):
    job, writer, now = Job.read({"url": web.home, **options}), PageWriter(db), time.time() + by
    with db.transaction():
        run = Run.begin(db, writer, [SiteStarts(web.home, False, [job.url])], job, now)
    commit(db, {writer: [Visit(web.origin + path, now + 1, not_modified=True) for path in web.replies]})
    with db.transaction():
        run.end(now + 2, finished=finished)


@pytest.mark.parametrize(("by", "options"), [(HOUR, {}), (YEAR, {}), (YEAR, {"max_age": "0"})])
def test_pages_that_a_clock_ahead_has_visited_are_due_once(cli, web, history, by, options):
    web.replies = branching(5)
    cli.crawl(web.home)
    web.requests()
    run_with_clock_ahead(history.db, web, by, finished=True, **options)
    for expected in (sorted(web.replies), []):
        cli.crawl()
        assert web.paths() == expected


def test_a_round_that_began_in_the_future_ends(cli, web, history):
    web.replies = branching(5)
    cli.crawl(web.home)
    web.requests()
    run_with_clock_ahead(history.db, web, YEAR, finished=False, max_age="0")
    cli.crawl(max_age=0, max_pages=20)
    assert web.paths() == sorted(web.replies)


def test_a_visit_that_a_person_has_put_in_the_future_is_due(cli, web, location):
    web.replies = branching(5)
    cli.crawl(web.home)
    web.requests()
    cli.sql("UPDATE urls SET mtime = '2999-01-01 00:00:00' WHERE url = ?", web / "2")
    cli.crawl()
    assert web.paths() == ["/2"]


def test_a_feed_that_a_clock_ahead_has_polled_is_due_once(cli, web, location):
    web.replies["/feed"] = rss("a")
    cli.run("feeds", "add", web / "feed")
    cli.run("crawl", "feeds")
    cli.sql("UPDATE feeds SET polled_at = polled_at + ?, due_at = due_at + ?", YEAR, YEAR)
    assert "Polled 1 feed" in cli.run("crawl", "feeds").stderr
    assert "Polled 0 feeds" in cli.run("crawl", "feeds").stderr


def test_a_pause_from_a_clock_ahead_keeps_only_its_length(history):
    db, now = history.db, time.time()
    PauseWriter(db).write([Pause("ahead.test", now + 600), Pause("right.test", now + DAY)])
    db.run("UPDATE pauses SET ends_at = ends_at + 7200, began_at = began_at + 7200 WHERE host = 'ahead.test'")
    db.run("INSERT INTO pauses (host, ends_at) VALUES ('undated.test', :end)", end=now + YEAR)
    left = {host: ends_at - now for host, ends_at in current_pauses(db, now)}
    assert left == pytest.approx({"ahead.test": 600, "right.test": DAY}, abs=300)


def test_a_hung_worker_whose_clock_was_ahead_is_given_up(location, history):
    now, other = time.time(), History(location)
    Heartbeat(other.db, None, now + YEAR)
    ours = Heartbeat(history.db, None, now)
    for later in range(0, 200, 11):
        ours.beat(now + later)
    assert history.db.column("SELECT worker_id FROM workers") == [ours.worker_id]
    other.db.close()


def test_forced_runs_move_on_past_dead_pages_and_leave_the_due_times_alone(cli, web, location):
    dead, live = [f"/dead{n}" for n in range(4)], [f"/live{n}" for n in range(7)]
    web.replies = {"/": page(*dead, *live)} | {path: page(text=path) for path in live}
    cli.crawl(web.home)
    web.requests()
    for _ in range(2):
        for _ in range(3):
            cli.crawl(max_age=0, max_pages=4)
        assert web.paths() == sorted(["/", *dead, *live])
    assert json.loads(cli.run("status", "--json").stdout)["due"] == 0
    cli.crawl()
    assert web.paths() == []


def test_a_loss_that_a_clock_ahead_has_seen_is_asked_about_again(history):
    history.run({"": "<p>Tea", "a": "<p>Sencha"}, links=["a"])
    history.now = time.time() + 1800
    history.run({"a": 404}, finished=False)
    history.now = time.time() - 200
    assert history.run({}) == []
    assert history.count("doubts") == 0
