"""`workers=N`: several processes, one run."""

import os
import signal
import threading
from pathlib import Path

import pytest

from crawlproj.content.pool import PROCESSES
from tests.support.cli import NO_RETRIES, setting, site_command
from tests.support.web import Reply, branching, most_at_once, page, robots, shortest_gap, wait_until


def children_of(process):
    return list(map(int, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()))


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Barrier:
    """A place in the server where requests wait until `size` of them are there at once.

    It opens a moment later, so that one request too many would be seen, and then stays open. A request
    that waits in vain gives its place to the next: the crawl takes connections from a host that needs half
    a second, and would then never fill the barrier.
    """

    def __init__(self, size):
        self._size = size
        self._waiting = 0
        self._lock, self._open = threading.Lock(), threading.Event()

    def before(self, replies):
        """The same replies behind the barrier, but for the home page, which leads to them."""
        return {path: reply if path == "/" else self._held(reply) for path, reply in replies.items()}

    def _held(self, reply):
        def answer(_):
            self._count(1)
            self._open.wait(0.3)
            self._count(-1)
            return reply

        return answer

    def _count(self, step):
        with self._lock:
            self._waiting += step
            if self._waiting == self._size and not self._open.is_set():
                threading.Timer(0.2, self._open.set).start()


def flat_site(size):
    """A home page that links to all others. One worker claims up to 64, so there must be more."""
    paths = [f"/{number}" for number in range(1, size)]
    return {"/": page(*paths)} | {path: page(text=path, seconds=0.02) for path in paths}


def test_one_run_and_one_summary(cli, web, elsewhere, location):
    web.replies = Barrier(4).before(flat_site(150) | {"/149": page("/dead", elsewhere.home)})
    _, *summary = cli.crawl(web.home, workers=3).splitlines()
    requests = web.requests()
    assert sorted(seen.path for seen in requests) == sorted([*web.replies, "/dead"])
    assert most_at_once(requests) == 4
    assert summary[0].endswith("150 downloaded, 1 broken.")
    assert summary[1:] == [
        "Changes: 150 new, 0 changed, 0 gone, 1 newly broken.",
        "Left out: 1 outside the scope.",
    ]
    assert cli.sql("SELECT count(*), count(finished_at) FROM runs") == [(1, 1)]

    assert "Checked 40 URLs" in cli.crawl(web.home, workers=3, max_age=0, max_pages=40)
    assert len(set(web.paths())) == 40


def test_more_workers_than_connections(cli, web):
    web.replies = Barrier(2).before(flat_site(80))
    cli.crawl(web.home, *setting(CONCURRENT_REQUESTS_PER_DOMAIN=2), workers=5)
    requests = web.requests()
    assert (len(requests), most_at_once(requests)) == (80, 2)


def test_crawl_delay_binds_all_workers(cli, web):
    web.replies = branching(8) | {"/robots.txt": robots("Crawl-delay: 0.3")}
    cli.crawl(web.home, workers=2)
    requests = web.requests()
    assert len(requests) == 8
    assert shortest_gap(requests) >= 0.3


def test_download_delay_binds_all_workers(cli, web):
    web.replies = branching(10)
    cli.crawl(web.home, *setting(DOWNLOAD_DELAY=0.3, DOWNLOAD_DELAY_JITTER=0), workers=2)
    assert len(web.log) == 12
    assert web.log[-1].arrived - web.log[0].arrived > 10 * 0.3


def test_an_outage_gives_one_line_and_one_exit_code(cli, web):
    web.replies = {"/": page(*(f"/{number}" for number in range(200))), "/robots.txt": Reply(status=404)}
    cli.crawl(web.home, max_pages=1)
    web.replies, web.otherwise = {"/robots.txt": Reply(status=404)}, Reply(status=503)
    assert cli.crawl(web.home, *NO_RETRIES, workers=2, exits=3).count("keeps failing") == 1
    assert len(web.paths()) < 50


def test_the_others_finish_a_killed_workers_share(cli, web):
    web.replies = branching(200, seconds=0.05)
    leader = cli.start(*site_command(web.home, workers=3))
    wait_until(lambda: len(web.log) > 30 and cli.sql("SELECT count(*) FROM workers") == [(3,)])
    killed = children_of(leader)[0]
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: not is_running(killed))
    web.await_requests(len(web.log) + 8)
    web.replies = Barrier(4).before(web.replies)
    web.requests()
    cli.finish(leader)
    assert cli.working(web) == sorted(web.replies)
    assert most_at_once(web.requests()) == 4


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGTERM])
def test_no_worker_outlives_the_leader(cli, web, sign):
    web.replies = branching(400, seconds=0.03)
    leader = cli.start(*site_command(web.home, workers=3))
    web.await_requests(30)
    children = children_of(leader)
    assert len(children) == 2 + PROCESSES
    leader.send_signal(sign)
    cli.finish(leader, exits=3 if sign == signal.SIGTERM else -9)
    wait_until(lambda: not any(map(is_running, children)), seconds=10)
    assert len(cli.working(web)) < 400
    if sign == signal.SIGTERM:
        assert web.paths() == cli.working(web)


@pytest.mark.parametrize(
    "arguments", ["-a workers=0", "-a workers=2 -O items.jsonl", "-a workers=2 -a urls=missing"]
)
def test_bad_usage_is_told_once(cli, web, arguments):
    site = [] if "urls" in arguments else ["-a", f"url={web.home}"]
    assert len(cli.run("crawl", "site", *site, *arguments.split(), exits=2).stderr.splitlines()) == 1
    assert list(cli.folder.iterdir()) == []
