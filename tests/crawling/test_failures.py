"""Pages and hosts that fail, and answers that are malformed."""

import gzip
import resource
from contextlib import ExitStack

from OpenSSL import SSL

from crawlproj.fetching.failures import describe
from tests.support.cli import NO_RETRIES, setting, site_command
from tests.support.web import Reply, Web, branching, page, then

MEGABYTE = 1 << 20


def test_passing_failures_are_retried_after_a_rest_and_definite_ones_are_not(cli, web):
    whole = page(text="whole " * 500)
    packed = gzip.compress(whole.body.encode())
    first_tries = {
        "/busy": Reply(status=429),
        "/odd": Reply(status=507),
        "/slow": page(seconds=3),
        "/short": Reply("<p>cut", headers={"Content-Length": 999}),
        "/half": Reply(packed[:-9], headers={"Content-Encoding": "gzip"}),
        "/garbled": Reply("plain", headers={"Content-Encoding": "gzip"}),
    }
    web.replies = {path: then(first, whole) for path, first in first_tries.items()}
    web.replies |= {"/": page(*first_tries, "/down", "/gone", "/walled"), "/down": Reply(status=500)}
    web.replies |= {"/gone": Reply(status=410), "/walled": Reply(status=403)}
    assert "7 downloaded, 3 broken" in cli.crawl(web.home, *setting(DOWNLOAD_TIMEOUT=1))
    requests = web.requests()
    assert {cli.cell(web.origin + path, "size") for path in first_tries} == {len(whole.body)}
    first, second, third = (seen.arrived for seen in requests if seen.path == "/down")
    assert second - first >= 0.5
    assert third - second >= 1
    assert sum(seen.path in ("/gone", "/walled") for seen in requests) == 2


def test_the_wait_after_a_failure_grows(cli, web):
    web.replies = {"/": page("/down", "/dead"), "/down": Reply(status=500)}

    def fetched_after(span):
        web.requests()
        cli.let_pass(span)
        cli.crawl(web.home, *NO_RETRIES)
        return web.paths()

    cli.crawl(web.home, *NO_RETRIES)
    assert fetched_after("61 seconds") == ["/down"]
    assert fetched_after("61 seconds") == []
    assert fetched_after("1 hour") == ["/dead", "/down"]


def test_a_failing_host_is_left_alone_and_its_pages_stay_due(cli, web):
    web.replies = branching(60)
    cli.crawl(web.home)
    web.replies, web.otherwise = {"/robots.txt": Reply(status=404)}, Reply(status=502)
    web.requests()
    cli.let_pass("1 day")
    assert "keeps failing: it answers 502" in cli.crawl(web.home, *NO_RETRIES, exits=3)
    asked = set(web.paths())
    assert len(asked) <= 21
    web.replies = branching(60)
    cli.crawl(web.home)
    assert asked | set(web.paths()) == set(web.replies)


def test_a_broken_corner_does_not_stop_the_crawl(cli, web):
    broken = {f"/broken/{number}": Reply(status=500) for number in range(40)}
    web.replies = {"/": page(*broken, "/last"), "/last": page(), **broken}
    assert "40 broken" in cli.crawl(web.home, *NO_RETRIES)
    assert cli.working(web) == ["/", "/last"]


def test_a_site_that_went_down_is_incomplete_until_it_answers(cli, web):
    web.replies = branching(2)
    cli.crawl(web.home)
    web.stop()
    for options in ({"max_age": 0}, {}):
        told = cli.crawl(web.home, *NO_RETRIES, exits=3, **options)
        assert f"{web.origin} cannot be reached: the connection was refused" in told
    assert cli.cell(web.home, "status_code") is None


def test_bodies_past_the_limit_are_recorded_from_their_headers(cli, web):
    too_long = b"<a href=/unread>" + b" " * (32 * MEGABYTE)
    bomb = gzip.compress(too_long)
    web.replies = {
        "/": page("/announced", "/endless", "/bomb"),
        "/announced": Reply(b"x", headers={"Content-Length": 40 * MEGABYTE}),
        "/endless": Reply(too_long, headers={"Content-Length": None}),
        "/bomb": Reply(bomb, headers={"Content-Encoding": "gzip"}),
    }
    assert "3 too large to download" in cli.crawl(web.home)
    rows = [cli.cell(web / path, "status_code, size") for path in ("announced", "endless", "bomb")]
    assert rows == [(200, 40 * MEGABYTE), (200, None), (200, len(bomb))]
    assert web.paths() == ["/", "/announced", "/bomb", "/endless"]


def test_malformed_answers_stop_nothing(cli, web):
    odd = {
        "/type": page("/found", headers={"Content-Type": "text/html; charset=\x1b[31m\xff"}),
        "/untyped": page("/sniffed", headers={"Content-Type": None}),
        "/dates": page(headers={"Last-Modified": "\xff 99999999999", "Date": "never", "ETag": ""}),
        "/cookie": page(headers={"Set-Cookie": "\xff=\x01; Expires=soon; Domain=..; Max-Age=" + "9" * 400}),
        "/length": page(headers={"Content-Length": "many"}),
        "/status": Reply(status=999),
        "/unasked": Reply(status=304),
        "/empty": Reply(status=204),
        "/binary": Reply(bytes(range(256)) * 9),
        "/a|b^[c]%zz?{d}`": page(),
    }
    web.replies = {
        "/": page(*odd, "http://[", "//:1", "http://a b/"),
        "/found": page(),
        "/sniffed": page(),
        **odd,
    }
    for options in ({}, {"max_age": 0}):
        assert "\x1b" not in cli.crawl(web.home, *NO_RETRIES, **options)
        assert cli.sql("SELECT url FROM urls WHERE mtime IS NULL") == []
        assert {"/found", "/sniffed", "/dates", "/cookie", "/binary"} <= set(cli.working(web))


def test_retries_end_when_the_host_is_given_up_and_what_was_asked_is_recorded(cli, web):
    web.replies = {
        "/": then(page(*(f"/{number}" for number in range(40))), Reply(status=503)),
        "/robots.txt": page(),
    }
    web.otherwise = Reply(status=503, headers={"Retry-After": "0.1"})
    cli.crawl(web.home, *setting(RETRY_TIMES=1), exits=3)
    asked = set(web.paths())
    assert len(asked) <= 13
    assert cli.sql("SELECT count(*) FROM urls WHERE mtime IS NOT NULL") == [(len(asked),)]


def test_a_failed_handshake_is_put_in_words():
    causes = ("wrong version number", "unexpected eof while reading")
    assert [describe(SSL.Error([("SSL routines", "", each)])) for each in causes] == [
        "it does not speak TLS, so try http://",
        "TLS failed: unexpected eof while reading",
    ]


def test_a_link_to_a_malformed_host_is_broken(cli, web):
    web.replies = {"/": page("http://www..localhost/", f"http://{'x' * 64}.localhost/")}
    assert "2 broken" in cli.crawl(web.home, *NO_RETRIES, external=1)


def test_more_hosts_than_open_files(cli):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (400, 400))

    with ExitStack() as stack:
        servers = [stack.enter_context(Web(f"127.0.{1 + n // 200}.{1 + n % 200}")) for n in range(450)]
        (cli.folder / "watch.txt").write_text("\n".join(server.home for server in servers))
        cli.run(*site_command(urls="watch.txt"), preexec_fn=few_files)
    assert cli.sql("SELECT count(*) FROM urls WHERE status_code = 404") == [(450,)]
