"""Kills, interruptions, and processes that share a store."""

import random
import signal
import time

import pytest

from crawlproj.store.opening import open_store
from tests.support.cli import site_command
from tests.support.web import branching, page

HALF_WRITTEN = """SELECT url FROM urls WHERE (mtime IS NOT NULL) != EXISTS (
    SELECT 1 FROM copies JOIN bodies USING (digest) WHERE copies.url_id = urls.url_id
) OR (mtime IS NOT NULL) != EXISTS (SELECT 1 FROM links WHERE source_id = url_id)"""


@pytest.mark.parametrize("seed", [1, 2])
def test_kill_9_at_random_moments_loses_nothing(cli, web, seed):
    chance = random.Random(seed)
    web.replies = branching(400, seconds=0.02)
    for reply in web.replies.values():
        reply.body += '<a href="/">home</a>'
    committed = set()
    for _ in range(5):
        process = cli.start(*site_command(web.home))
        web.await_requests(chance.randint(1, 60))
        time.sleep(chance.random() / 20)
        process.kill()
        process.wait()
        assert committed.isdisjoint(web.paths())
        assert cli.sql(HALF_WRITTEN) == []
        committed = set(cli.working(web))
    cli.crawl(web.home)
    assert committed
    assert sorted(committed.union(web.paths())) == cli.working(web) == sorted(web.replies)
    assert cli.sql("SELECT kind, count(*), count(DISTINCT url) FROM changes") == [("new", 400, 400)]
    assert cli.sql("PRAGMA integrity_check") == [("ok",)]
    assert cli.sql("SELECT count(*) FROM claims") == [(0,)]


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_says_so_and_repeats_nothing(cli, web, sign):
    web.replies = branching(120, seconds=0.04)
    process = cli.start(*site_command(web.home))
    web.await_requests(20)
    process.send_signal(sign)
    told = cli.finish(process, exits=3).stderr
    assert "Still due" in told
    assert "interrupted" in told
    cli.crawl(web.home)
    assert web.paths() == sorted(web.replies)


def test_three_processes_fetch_each_url_once(cli, web):
    web.replies = branching(300, seconds=0.06)
    for options in ({}, {"max_age": 0}):
        processes = [cli.start(*site_command(web.home, **options)) for _ in range(3)]
        summaries = [cli.finish(process).stderr for process in processes]
        assert web.paths() == sorted(web.replies)
        assert sum("Checked 0" not in summary for summary in summaries) > 1


def test_the_claims_of_a_hung_process_expire(cli, web):
    web.replies = branching(40, seconds=0.05) | {"/5": page("/16", "/17", "/18", seconds=2)}
    hung = cli.start(*site_command(web.home))
    web.await_requests(10)
    cli.suspend(hung)
    assert cli.sql("SELECT count(*) FROM claims") != [(0,)]
    cli.sql("UPDATE workers SET seen_at = seen_at - 61")
    cli.crawl(web.home)
    assert cli.working(web) == sorted(web.replies)
    hung.send_signal(signal.SIGCONT)
    cli.finish(hung)


def test_a_round_of_max_age_zero_carries_on_within_the_hour(cli, web):
    web.replies = branching(80, seconds=0.04)
    cli.crawl(web.home)
    for hours_later, repeats in ((0, False), (2, True)):
        web.requests()
        process = cli.start(*site_command(web.home, max_age=0))
        web.await_requests(20)
        process.terminate()
        cli.finish(process, exits=3)
        cli.sql("UPDATE runs SET seen_at = seen_at - 3600 * ?", hours_later)
        cli.crawl(web.home, max_age=0)
        paths = web.paths()
        assert (set(paths), len(paths) > 80) == (set(web.replies), repeats)


def test_a_crawl_that_waits_for_the_store_says_so_and_can_be_stopped(cli, web):
    open_store(cli.store).close()
    cli.shorten_lock_tries()
    with cli.locked():
        process = cli.start(*site_command(web.home))
        assert process.stderr.readline().startswith("Store:")
        assert process.stderr.readline().startswith("Waiting for another process")
        process.terminate()
        told = cli.finish(process, exits=3).stderr
    assert told.splitlines()[-1] == "Error: interrupted (shutdown); the same command carries on"


def test_a_crawl_that_meets_the_lock_midway_can_be_stopped(cli, web):
    web.replies = branching(200, seconds=0.05)
    cli.shorten_lock_tries()
    process = cli.start(*site_command(web.home))
    web.await_requests(10)
    with cli.locked():
        assert any(line.startswith("Waiting for") for line in process.stderr)
        process.terminate()
        cli.finish(process, exits=3)
