"""`workers=N`: several processes, one run."""

import os
import signal
from pathlib import Path

import pytest

from tests.support.cli import NO_RETRIES, setting, site_command
from tests.support.web import Reply, branching, most_at_once, page, robots, shortest_gap, wait_until


def children_of(process):
    return list(map(int, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()))


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_one_run_and_one_summary(cli, web, elsewhere, location):
    web.replies = branching(150, seconds=0.03) | {"/149": page("/dead", elsewhere.home)}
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
    web.replies = branching(40, seconds=0.05)
    cli.crawl(web.home, *setting(CONCURRENT_REQUESTS_PER_DOMAIN=2), workers=5)
    requests = web.requests()
    assert (len(requests), most_at_once(requests)) == (40, 2)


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
    os.kill(children_of(leader)[0], signal.SIGKILL)
    cli.finish(leader)
    assert cli.working(web) == sorted(web.replies)
    assert most_at_once(web.requests()[-40:]) == 4


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGTERM])
def test_no_worker_outlives_the_leader(cli, web, sign):
    web.replies = branching(400, seconds=0.03)
    leader = cli.start(*site_command(web.home, workers=3))
    web.await_requests(30)
    children = children_of(leader)
    assert len(children) == 2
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
