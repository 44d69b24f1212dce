"""`scrapy crawl feeds`, with deliveries to a webhook."""

import json
import signal
import threading
from contextlib import closing

from benchmarks.postgresql import Postgresql
from tests.support.feeds import Hook, rss
from tests.support.web import Reply, moved, robots, wait_until


def test_each_subscriber_gets_each_new_entry_once(feeds, cli, web, elsewhere, hook, location):
    web.replies["/feed"], late = rss("a"), Hook(elsewhere, "/late")
    feeds("add", web / "feed", "--notify", hook.url)
    assert "Polled 1 feed: 0 new entries, 1 old one marked as seen. Sent 0 messages." in feeds.poll()
    assert (hook.titles(), feeds.listed()[0]["status"]) == ([], "quiet")

    hook.refuses = lambda _: True
    assert "cannot notify json://127.0.0.2" in feeds.poll(rss("c", "b", "a"), "-L", "DEBUG", exits=3)
    feeds("add", web / "feed", "--notify", late.url)
    feeds.poll(rss("d", "c"), "-O", "new.jsonl", exits=3)
    assert json.loads((cli.folder / "new.jsonl").read_text())["link"] == web / "d"
    assert "3 unsent to json://" in feeds("list")
    assert late.messages()[0]["message"] == f"{web / 'd'}\n(News)"

    hook.refuses = lambda _: False
    web.requests()
    assert "none was due" in feeds.poll()
    assert (hook.titles(), late.titles(), web.requests()) == (["b", "c", "d"], [], [])

    told = feeds.poll(Reply("<html>Slow down"), exits=3)
    assert "a web page, not a feed" in told
    assert "Polled 1 feed, of which 1 failed: 0 new entries." in told
    assert feeds.listed()[0]["status"] == "failing"
    feeds.poll(rss("d", "c"))
    assert (web.requests()[-1].status, feeds.listed()[0]["status"]) == (304, "active")
    assert "4 messages" in feeds("purge", "--since", "1h")
    feeds.poll(rss("d", "c", "b", "a"))
    assert (hook.titles(), late.titles()) == (["b", "c", "d"], ["d"])


def test_a_message_that_is_always_refused_is_set_aside(feeds, cli, web, hook, location):
    web.replies["/feed"] = rss()
    feeds("add", web / "feed", "--notify", hook.url + "?optional=yes")
    feeds.poll()
    hook.refuses = lambda message: message["title"] == "bad"
    feeds.poll(rss("good", "bad"), exits=3)
    assert hook.titles() == []
    cli.sql("UPDATE outbox SET attempts = 3 WHERE attempts > 0")
    assert feeds.poll(exits=3).count('"bad" is set aside') == 1
    (feed,) = feeds.listed()
    assert (hook.titles(), feed["unsent"], feed["set_aside"]) == (["good"], 0, 1)
    assert "set aside" not in feeds.poll()

    assert "2 messages" in feeds("purge")
    cli.sql("UPDATE outbox SET attempts = 99")
    hook.refuses = lambda _: True
    assert "set aside" not in feeds.poll(exits=3), "an outage is no refusal"
    hook.refuses = lambda _: False
    feeds.poll()
    assert hook.titles() == ["bad", "good"]


def test_a_permanent_redirect_is_remembered(feeds, cli, web, elsewhere, location):
    web.replies["/feed"] = rss("a")
    feeds("add", (web / "feed").replace("//", "//ann:hunter2@"))
    elsewhere.replies = {"/new": moved("/today", 302), "/today": rss("a"), "/parked": Reply("<html>For sale")}
    feeds.poll(moved(elsewhere / "parked", 301), exits=3)
    feeds.poll(moved(elsewhere / "today", 307))
    assert cli.sql("SELECT url FROM feeds") == [(web / "feed",)]
    assert "has moved to" in feeds.poll(moved(elsewhere / "new", 308))
    assert cli.sql("SELECT url, login FROM feeds") == [(elsewhere / "new", None)]
    elsewhere.replies["/today"] = rss("b", "a")
    feeds("refresh", web / "feed")
    assert "Polled 1 feed: 1 new entry." in feeds.poll(Reply(status=404))


def test_a_redirect_is_no_delivery(feeds, web, elsewhere, hook):
    web.replies["/feed"], elsewhere.replies = rss(), {"/hook": moved("/login", 302), "/login": Reply()}
    feeds("add", web / "feed", "--notify", hook.url)
    feeds.poll()
    assert "it answers 302" in feeds.poll(rss("a"), exits=3)


def test_a_kill_in_mid_delivery_loses_nothing(feeds, cli, web, hook, location):
    web.replies["/feed"], reached, killed = rss(), threading.Event(), threading.Event()
    feeds("add", web / "feed", "--notify", hook.url)
    feeds.poll()
    web.replies["/feed"] = rss("c", "b", "a")
    feeds("refresh")
    hook.refuses = lambda message: message["title"] == "b" and (reached.set(), killed.wait(60))
    process = cli.start("crawl", "feeds")
    assert reached.wait(60)
    process.kill()
    process.wait()
    killed.set()
    hook.refuses = lambda _: False
    feeds.poll()
    assert hook.titles() == ["a", "b", "c"]


def test_a_watcher_follows_edits_and_outlives_a_restart(feeds, cli, web, hook, postgresql):
    def told(*slugs):
        web.replies["/feed"] = rss(*slugs)
        return wait_until(hook.titles)

    with closing(Postgresql()) as server:
        cli.env["CRAWL_DB"] = server.url
        watcher = cli.start("crawl", "feeds", "-a", "watch=1")
        web.replies["/feed"] = rss("a")
        feeds("add", web / "feed", "--notify", hook.url)
        wait_until(lambda: cli.sql("SELECT 1 FROM entries"))
        feeds("edit", "news", "--every", "1s")
        assert told("b", "a") == ["b"]
        server.control("restart", "-m", "fast")
        assert told("c", "b", "a") == ["c"]
        watcher.send_signal(signal.SIGTERM)
        assert "Error" not in cli.finish(watcher, exits=0).stderr
        assert (hook.titles(), cli.sql("SELECT * FROM outbox")) == ([], [])


def test_a_failing_feed_backs_off_and_robots_txt_applies(feeds, cli, web):
    web.replies["/feed"] = rss()
    feeds("add", web / "feed")
    waits = []
    for _ in range(2):
        feeds.poll(Reply(status=503), exits=3)
        waits += cli.sql("SELECT round(due_at - polled_at) FROM feeds")[0]
    assert waits == [60, 120]
    web.replies["/robots.txt"] = robots("Disallow: /")
    assert "forbids it in robots.txt" in feeds.poll(rss(), exits=3)


def test_robots_txt_is_read_with_the_feeds_password(feeds, web):
    def private(reply):
        return lambda seen: reply if seen.headers["Authorization"] else Reply(status=401)

    web.replies = {"/robots.txt": private(robots()), "/open": rss("a"), "/feed": private(rss("a"))}
    feeds("add", web / "open")
    feeds("add", (web / "feed").replace("//", "//ann:hunter2@"))
    web.replies["/robots.txt"] = private(robots("Disallow: /feed"))
    web.requests()
    assert "forbids it in robots.txt" in feeds.poll(exits=3)
    assert web.paths() == ["/open"]
