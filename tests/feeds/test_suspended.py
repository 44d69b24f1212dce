"""A process that was stopped while another took over its feeds and deliveries."""

import signal
import threading

from tests.support.feeds import rss
from tests.support.web import wait_until


def suspend_for_long(cli, process):
    cli.suspend(process)
    cli.sql("UPDATE workers SET seen_at = seen_at - 61")


def test_a_stale_poll_is_dropped(cli, web, feeds, location):
    web.replies["/feed"] = rss("a")
    feeds("add", web / "feed")
    feeds.poll()
    asked, may_answer = threading.Event(), threading.Event()

    def slowly(_):
        asked.set()
        may_answer.wait(90)
        return rss("withdrawn", "a", title="Stale")

    web.replies["/feed"] = slowly
    feeds("refresh")
    stale = cli.start("crawl", "feeds")
    wait_until(asked.is_set)
    suspend_for_long(cli, stale)
    may_answer.set()
    feeds.poll(rss("b", "a", title="Fresh"))
    stale.send_signal(signal.SIGCONT)
    cli.finish(stale)
    assert cli.sql("SELECT own_title FROM feeds") == [("Fresh",)]
    assert cli.sql("SELECT title FROM entries ORDER BY title") == [("a",), ("b",)]


def test_a_stale_sender_leaves_a_subscriber_to_its_successor(cli, web, feeds, hook, location):
    web.replies["/feed"] = rss("a")
    feeds("add", web / "feed", "--notify", hook.url)
    feeds.poll()
    arrived, gates = [], {"b": threading.Event(), "c": threading.Event()}

    def hold_the_first_try(message):
        arrived.append(title := message["title"][-1])
        if title in gates and arrived.count(title) == 1:
            gates[title].wait(90)

    hook.refuses, web.replies["/feed"] = hold_the_first_try, rss("d", "c", "b", "a")
    feeds("refresh")
    stale = cli.start("crawl", "feeds")
    wait_until(lambda: arrived)
    suspend_for_long(cli, stale)
    successor = cli.start("crawl", "feeds")
    wait_until(lambda: "c" in arrived)
    gates["b"].set()
    stale.send_signal(signal.SIGCONT)
    cli.finish(stale)
    gates["c"].set()
    cli.finish(successor)
    # The message that was under way cannot be told from one that was lost.
    assert arrived == ["b", "b", "c", "d"]
