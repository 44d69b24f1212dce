"""What only a store on a server can meet. `tests/store` and `tests/reports` run on both databases."""

import json
from contextlib import closing

import pytest

from benchmarks.postgresql import PASSWORD, Postgresql
from tests.support.cli import NO_RETRIES, setting, site_command
from tests.support.web import Reply, branching, moved, page, robots

pytestmark = pytest.mark.parametrize("location", ["postgresql"], indirect=True)


def test_the_crawl_carries_on_through_a_restart_of_the_server(cli, web, location):
    web.replies = branching(300, seconds=0.04)
    with closing(Postgresql()) as server:
        cli.env["CRAWL_DB"] = server.url
        crawl = cli.start(*site_command(web.home, workers=2))
        for requests, manner in ((60, "fast"), (180, "immediate")):
            web.await_requests(requests)
            server.control("restart", "-m", manner)
        assert "Lost the connection" in cli.finish(crawl).stderr
        assert web.paths() == sorted(web.replies)
        assert cli.sql("SELECT count(*), count(DISTINCT url) FROM changes") == [(300, 300)]


def test_a_worker_whose_connection_drops_keeps_its_claims(cli, web, location):
    web.replies = branching(300, seconds=0.04)
    cli.env["PGAPPNAME"] = f"crawl-{web.server_port}"
    crawl = cli.start(*site_command(web.home, workers=2))
    web.await_requests(100)
    cli.sql(
        "SELECT pg_terminate_backend(min(pid)) FROM pg_stat_activity WHERE application_name = ?",
        cli.env["PGAPPNAME"],
    )
    assert "Lost the connection" in cli.finish(crawl).stderr
    assert web.paths() == sorted(web.replies)


def test_a_cursor_misses_nothing_while_several_writers_commit(cli, web, location):
    web.replies = branching(400, seconds=0.04)
    crawls = [cli.start(*site_command(web.home)) for _ in range(3)]
    web.await_requests(10)
    readings = []
    while any(crawl.poll() is None for crawl in crawls):
        readings.append(cli.run("changes", "--cursor", "reader", "--json").stdout)
    readings.append(cli.run("changes", "--cursor", "reader", "--json").stdout)
    for crawl in crawls:
        cli.finish(crawl)
    given = [json.loads(line)["url"].removeprefix(web.origin) for line in "".join(readings).splitlines()]
    assert sorted(given) == web.paths() == sorted(web.replies)
    assert sum(map(bool, readings)) > 1


def test_long_urls_odd_bytes_hand_edits_and_the_shell(cli, web, location):
    long_path = "/" + "".join(f"{number * 7919 % 65521:x}" for number in range(1900))
    odd = page(long_path, "/100%", headers={"Content-Type": "text/html; \0 \xff :name %s"})
    web.replies = {"/": odd, "/robots.txt": robots("Disallow: /no\0")}
    web.replies["/100%"], web.otherwise = page(text="all"), page()
    cli.crawl(web.home)
    assert web.paths() == sorted(["/", long_path, "/100%"])
    web.otherwise = page(text="edited")
    web.replies["/added"] = page(text="added")
    cli.sql("INSERT INTO urls (url) VALUES (?)", web / "added")
    cli.sql("UPDATE urls SET mtime = now() - interval '2 days' WHERE length(url) > 5000")
    assert "1 new, 1 changed" in cli.crawl()
    assert cli.run("shell", web.home, "-c", "cache.lookup(response.url).status_code").stdout == "200\n"


def test_copied_there_and_back_every_report_is_the_same(cli, web, location):
    cli.env["CRAWL_DB"] = "first.db"
    web.replies = branching(12) | {
        "/10": moved("/5"),
        "/6": page("/dead", "/B", "/a"),
        "/7": Reply(b"\0\xff"),
    }
    cli.crawl(web.home, ignore="nav")
    cli.run("changes", "--cursor", "reader")
    web.replies |= {"/1": page(text="edited"), "/8": Reply(status=500), "/9": Reply(status=404)}
    cli.crawl(web.home, *NO_RETRIES, max_age=0)

    def reports(store):
        cli.env["CRAWL_DB"] = store
        commands = [
            "changes --diff",
            "changes --since 1d --json",
            "links --json",
            "links --orphans",
            "links --redirects",
        ]
        commands += [
            f"show {web / '1'} --history --json",
            f"diff {web / '1'}",
            "export --format jsonl -",
            "status",
        ]
        return [cli.run(*command.split()).stdout for command in commands]

    original = reports("first.db")
    assert all(original)
    for destination in (location, "second.db"):
        assert PASSWORD not in cli.run("store", "copy", destination).stdout
        assert reports(destination) == original
    assert "already holds data" in cli.run("store", "copy", location, exits=2).stderr
    unread = cli.run("changes", "--cursor", "reader", "--diff").stdout
    assert sorted(unread.splitlines()) == sorted(original[0].splitlines())

    cli.env["CRAWL_DB"] = location
    web.replies["/2"] = page("/fresh", text="edited")
    web.requests()
    cli.crawl(web.home, *NO_RETRIES, max_age=0)
    assert [seen.status for seen in web.requests() if seen.path == "/3"] == [304]
    assert cli.run("changes", "--cursor", "reader", "--diff").stdout.startswith(unread)


def test_a_store_that_cannot_be_opened_gets_one_line_without_the_password(cli, web, location, postgresql):
    for url, exits, cause in [
        (location.replace(PASSWORD, "wrong-s3cret"), 1, "password authentication failed"),
        (location.replace(f":{postgresql.port}", ":1"), 1, "Connection refused"),
        (f"postgresql://crawler@127.0.0.1:1/db?password={PASSWORD}", 1, "Connection refused"),
        (location.replace(PASSWORD, "a@s3cret/b"), 2, "write @ as %40"),
        (location.replace(PASSWORD, "s3cret%zz"), 2, "malformed"),
        (f"host=127.0.0.1 password={PASSWORD}", 2, "postgresql:// URL"),
        (location.replace("postgresql:", "mysql:"), 2, "postgresql:// URL"),
    ]:
        (line,) = cli.crawl(web.home, *setting(CRAWL_DB=url), exits=exits).splitlines()
        assert cause in line
        assert "s3cret" not in line
    assert "there is no store at postgresql://crawler@" in cli.run("status", exits=1).stderr
    assert cli.sql("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()") == [(0,)]
    assert PASSWORD not in cli.crawl(web.home, "-L", "DEBUG")
