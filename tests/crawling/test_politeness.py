"""robots.txt, delays, and the number of connections."""

from itertools import pairwise

import pytest

from tests.support.cli import NO_RETRIES, setting, site_command
from tests.support.web import Reply, Web, branching, most_at_once, moved, page, robots, shortest_gap, then


def hub(size, **reply):
    leaves = {f"/{number}": page(**reply) for number in range(size)}
    return {"/": page(*leaves), **leaves}


def test_robots_txt_is_obeyed_through_redirects_and_read_again(cli, web):
    web.replies = hub(12) | {
        "/robots.txt": moved("/cdn/robots.txt"),
        "/cdn/robots.txt": robots("Disallow: /1"),
    }
    assert "1 by robots.txt" in cli.crawl(web.home, max_pages=10)
    assert len(web.paths()) == 10
    assert cli.cell(web / "1", "mtime, blocked") == (None, "robots")
    web.replies["/robots.txt"] = Reply(status=403)
    cli.crawl(web.home)
    assert web.paths() == ["/1", "/10", "/11"]


def test_the_last_good_robots_txt_holds_while_it_fails(cli, web):
    web.replies = hub(2) | {"/robots.txt": Reply(status=500)}
    assert "robots.txt answers 500" in cli.crawl(web.home, *NO_RETRIES, exits=3)
    assert web.paths() == []
    web.replies["/robots.txt"] = robots("Disallow: /0")
    cli.crawl(web.home)
    web.replies["/robots.txt"] = Reply(status=500)
    cli.crawl(web.home, *NO_RETRIES, max_age=0)
    assert web.paths() == ["/", "/", "/1", "/1"]


def test_a_forbidden_start_url_is_incomplete_unless_robots_txt_is_off(cli, web):
    web.replies = {"/": page(), "/robots.txt": robots("Disallow: /")}
    assert f"{web.home} is forbidden by robots.txt" in cli.crawl(web.home, exits=3)
    cli.crawl(web.home, *setting(ROBOTSTXT_OBEY=0))
    assert web.paths() == ["/"]


def test_crawl_delay_binds_processes_side_by_side(cli, web):
    web.replies = hub(8) | {"/robots.txt": robots("Crawl-delay: 0.3")}
    for process in [cli.start(*site_command(web.home)) for _ in range(2)]:
        cli.finish(process)
    requests = web.requests()
    assert len(requests) == 9
    assert shortest_gap(requests) >= 0.3


def test_a_long_crawl_delay_gives_a_page_a_run(cli, web):
    web.replies = hub(1) | {"/robots.txt": robots("Crawl-delay: 600")}
    assert "asks us to wait 10 minutes" in cli.crawl(web.home, exits=3)
    assert web.paths() == ["/"]
    cli.crawl(web.home, exits=3)
    assert web.log == []
    cli.sql("DELETE FROM pauses")
    cli.crawl(web.home)
    assert web.paths() == ["/0"]


def test_retry_after_holds_the_whole_host_and_no_other(cli, web, elsewhere):
    web.replies = hub(6) | {"/0": then(Reply(status=503, headers={"Retry-After": 2}), page())}
    elsewhere.replies = branching(30, seconds=0.02)
    (cli.folder / "sites.txt").write_text(f"{web.home}\n{elsewhere.home}")
    cli.crawl(
        None, *setting(CONCURRENT_REQUESTS_PER_DOMAIN=1, CONCURRENT_REQUESTS=2), urls="sites.txt", max_depth=5
    )
    requests = web.requests()
    refused, following = next(pair for pair in pairwise(requests) if pair[0].status == 503)
    assert following.arrived - refused.left >= 2
    assert any(refused.left + 0.1 < seen.arrived < following.arrived for seen in elsewhere.requests())
    assert cli.working(web) == sorted(web.replies)


def test_a_long_retry_after_leaves_the_rest_due(cli, web):
    web.replies = hub(30, status=429, headers={"Retry-After": 7200})
    told = cli.crawl(web.home, exits=3)
    asked = web.paths()
    assert len(asked) <= 5
    assert "asks us to wait 2 hours" in told
    assert cli.sql("SELECT count(*) FROM urls WHERE mtime IS NULL") == [(31 - len(asked),)]


@pytest.mark.parametrize(("settings", "connections"), [({}, 4), ({"CONCURRENT_REQUESTS_PER_DOMAIN": 2}, 2)])
def test_the_ports_of_a_host_share_its_connections(cli, web, settings, connections):
    with Web("127.0.0.1") as second:
        web.replies = second.replies = hub(8, seconds=0.15)
        (cli.folder / "sites.txt").write_text(f"{web.home}\n{second.home}")
        cli.crawl(None, *setting(**settings), urls="sites.txt", max_depth=1)
        assert most_at_once(web.requests() + second.requests()) == connections


def test_a_host_that_slows_down_gets_fewer_connections(cli, web):
    web.replies = hub(12, seconds=0.9)
    cli.crawl(web.home)
    assert most_at_once(web.requests()[-3:]) == 1


def test_download_delay_is_kept(cli, web):
    web.replies = hub(4)
    cli.crawl(web.home, *setting(DOWNLOAD_DELAY=0.4, DOWNLOAD_DELAY_JITTER=0))
    requests = web.requests()
    assert requests[-1].arrived - requests[0].arrived > 1.4
