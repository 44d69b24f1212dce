"""`forget` and `prune`."""

import json
import random

from crawlproj.changes import cursors
from crawlproj.changes.diffs import diff_of_change, last_diff
from crawlproj.changes.log import last_seq, read_changes, since
from crawlproj.changes.versions import versions_of
from tests.support.cli import site_command
from tests.support.history import HOME
from tests.support.web import branching, page

DOCS = HOME + "docs/"


def numbers(history, url=HOME):
    return [version.number for version in versions_of(history.db, url)]


def test_prune_spares_what_a_cursor_or_the_last_diff_needs_and_shrinks_the_file(cli, history):
    for edit in range(1, 8):
        history.visit(random.Random(edit).randbytes(50_000).hex())
        if edit == 4:
            cursors.advance(history.db, "slow", None, last_seq(history.db))
    assert cli.run("prune", "--older-than", "1960-01-01").stdout.startswith("Removed 0 versions")
    assert cli.run("prune").stdout.startswith("Removed 3 versions, and freed " + "3" * cli.store.exists())
    unread = read_changes(history.db, cursors.unread(history.db, "slow", None), None)
    assert [bool(diff_of_change(history.reader, change)) for change in unread] == [True] * 3

    cli.run("forget", "--cursor", "slow")
    history.visit(304)
    cli.run("prune", "--keep", "1")
    assert (numbers(history), history.count("bodies"), history.count("changes")) == ([6, 7], 2, 7)
    assert "no longer stored" in cli.run("changes", "--since", "1970-01-01", "--diff").stdout


def test_prune_spares_each_sites_baseline(cli, history):
    history.run({}, start=DOCS, select="main")
    for body in ("<main>kept</main>", "1", "2", "3"):
        history.run({"docs/": body}, links=["docs/"])
    cli.run("prune", "--keep", "1")
    history.run({"docs/": "<main>kept</main>4"})
    assert history.listed(since(0), DOCS) == ["new /docs/", "unmatched /docs/"]


def test_a_forgotten_url_leaves_only_what_a_cursor_awaits(cli, history):
    history.run({"": "home", "a": "secret 1"}, links="a")
    cursors.advance(history.db, "indexer", None, last_seq(history.db))
    history.run({"a": "secret 2"})
    history.run({"a": 404})
    assert "is a start URL" in cli.run("forget", HOME, exits=2).stderr
    told = cli.run("forget", "site.test/a").stdout
    assert "removed 1 URL, 2 versions, 1 change. Kept 2 changes" in told
    assert history.count("bodies") == 1
    unread = map(
        json.loads, cli.run("changes", "--cursor", "indexer", "--json", "--diff").stdout.splitlines()
    )
    assert [(change["kind"], change["diff"]) for change in unread] == [("changed", None), ("gone", None)]
    assert "2 changes of forgotten URLs" in cli.run("prune").stdout


def test_a_forgotten_site_leaves_what_another_covers(cli, history):
    for text in ("old", "new"):
        history.run({"": f"home {text}", "a": "a", "docs/": text}, links=["a", "docs/", "../unseen"])
    history.run({}, start=DOCS, links=["a"])
    assert "removed 2 URLs, 3 versions, 5 changes." in cli.run("forget", "--site", "site.test").stdout
    assert cli.sql("SELECT url, status_code FROM urls ORDER BY url") == [(HOME + "a", None), (DOCS, 200)]
    assert list(last_diff(history.reader, DOCS, None).lines())[3:] == ["-old", "+new"]

    cli.run("forget", "--site", DOCS.removesuffix("/"))
    tables = ("urls", "links", "copies", "bodies", "versions", "changes", "sites", "starts", "site_urls")
    assert {table: history.count(table) for table in tables} == dict.fromkeys(tables, 0)


def test_a_site_is_not_forgotten_under_a_running_crawl(cli, web, location):
    web.replies = branching(40, seconds=2)
    crawl = cli.start(*site_command(web.home))
    web.await_requests(2)
    assert json.loads(cli.run("status", "--json").stdout)["workers"] == 1
    assert "is being crawled" in cli.run("forget", "--site", web.home, exits=2).stderr
    crawl.kill()
    crawl.wait()
    cli.run("forget", "--site", web.home)


def test_a_forgotten_sites_page_goes_though_another_checks_the_link(cli, web, elsewhere):
    web.replies, elsewhere.replies = {"/": page(text="secret")}, {"/": page(web.home)}
    cli.crawl(web.home)
    cli.crawl(elsewhere.home, external=1)
    cli.run("forget", "--site", web.home)
    assert "1 working (checked only)" in cli.crawl()
    assert cli.sql("SELECT count(*) FROM bodies") == [(1,)]
