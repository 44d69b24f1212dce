"""A store that release 0.1.0 wrote loses nothing under today's code, and gives no false news."""

import pytest

from tests.support.web import Reply, page
from tests.upgrade import dumps
from tests.upgrade.scenario import (
    AUTHORIZATION,
    BLOG,
    CLUB,
    CUPS,
    DOCS,
    DOCS_OPTIONS,
    GROCER,
    HISTORY,
    KETTLE,
    LAST,
    NEWS,
    QUIET,
    Scenario,
    json_lines,
    tea_page,
)

TEA = DOCS + "tea"
TEXTS = {
    DOCS: "Welcome\n" + "more" * 4,
    TEA: "Thé costs 12",
    DOCS + "unlinked": "Only in the sitemap",
    CLUB: "Page\nDues are 21",
    NEWS: "Page\nIssue 31",
    KETTLE: "A kettle costs 41",
    CUPS: "Page\nCups cost 51",
}
SITE_ANSWERS = dict.fromkeys(TEXTS, 200) | {DOCS + "old": 301, DOCS + "retired": 410}
READ = [
    *(("new", url) for url in [*TEXTS, DOCS + "retired"]),
    ("changed", KETTLE, "-A kettle costs 40", "+A kettle costs 41"),
    ("changed", NEWS, "-Issue 30", "+Issue 31"),
    ("changed", TEA, "-Thé costs 10", "+Thé costs 11"),
]
UNREAD = [
    ("changed", TEA, "-Thé costs 11", "+Thé costs 12"),
    ("changed", CLUB, "-Dues are 20", "+Dues are 21"),
    ("changed", CUPS, "-Cups cost 50", "+Cups cost 51"),
    ("gone", DOCS + "retired"),
]
PRICE_CHANGES = [("changed", "rice", "61"), ("new", "rice", "60"), ("new", "salt", "70")]
EVER = ("--since", "2000-01-01")


@pytest.fixture
def user(cli, web, location):
    """The owner of the released store, which today's code has yet to open."""
    dumps.load(location, cli.folder)
    scenario = Scenario(cli, web)
    scenario.publish(LAST.then())
    return scenario


def edited_lines(diff):
    return [
        line for line in diff.splitlines() if line.startswith(("-", "+")) and line[1:3] not in ("--", "++")
    ]


def page_changes(user, *options):
    rows = user.rows("changes", "--diff", *options)
    return sorted((row["kind"], row["url"], *edited_lines(row.get("diff") or "")) for row in rows)


def price_changes(user):
    rows = user.rows("changes", "--spider", "grocer", *EVER)
    return sorted((row["kind"], row["result"]["product"], row["result"]["price"]) for row in rows)


def titles(user):
    return [message["title"] for message in user.messages()]


def test_sites_keep_their_options_and_pages(user):
    sites = {row["site"]: (row["known"], row["options"]) for row in user.rows("status") if "site" in row}
    assert sites[DOCS] == (5, DOCS_OPTIONS)
    assert sites[CLUB] == (1, {})
    assert sites[NEWS] == (1, {})
    assert sites[str(user.watch_list)] == (2, {"max_age": "6h"})
    spiders_answers = dict.fromkeys([GROCER, GROCER + "rice", GROCER + "salt"], 200)
    answers = user.cli.sql("SELECT url, status_code FROM urls WHERE mtime IS NOT NULL")
    assert dict(answers) == SITE_ANSWERS | spiders_answers
    exported = json_lines(user.cli.run("export", "--format", "jsonl", "-").stdout)
    assert {row["url"]: row["text"] for row in exported} == TEXTS
    (redirect,) = user.rows("links", "--redirects")
    assert (redirect["url"], redirect["target"], redirect["referrers"]) == (DOCS + "old", TEA, [DOCS])


def test_changes_and_versions_are_all_there(user):
    assert page_changes(user, *EVER) == sorted(READ + UNREAD)
    assert page_changes(user) == sorted(UNREAD)
    assert edited_lines(user.cli.run("diff", KETTLE).stdout) == ["-A kettle costs 40", "+A kettle costs 41"]
    assert len(user.rows("show", TEA, "--history")) == len(HISTORY)
    for number, edition in enumerate(HISTORY, start=1):
        assert user.cli.run("show", TEA, "--at", number).stdout == tea_page(edition).body


def test_a_cursor_gets_its_unread_changes_once(user):
    assert page_changes(user, "--cursor", "reader") == sorted(UNREAD)
    assert page_changes(user, "--cursor", "reader") == []


def test_feeds_and_results_are_all_there(user):
    feeds = {
        row["url"]: (row["title"], row["interval"], len(row["subscribers"]), row["unsent"])
        for row in user.rows("feeds", "list")
    }
    assert feeds == {BLOG: ("Blog", 900, 1, 1), QUIET: ("My own title", 3600, 0, 0)}
    results = [row["result"] for row in user.rows("results", "grocer")]
    assert {result["product"]: result["price"] for result in results} == {"rice": "61", "salt": "70"}
    assert price_changes(user) == PRICE_CHANGES


def test_sites_and_the_list_report_only_a_real_edit(user):
    user.cli.crawl(max_age=0)
    requests = user.web.requests()
    assert sorted(seen.path for seen in requests) == sorted(SITE_ANSWERS)
    assert [seen.path for seen in requests if seen.headers["Authorization"] == AUTHORIZATION] == [CLUB]
    assert page_changes(user, "--cursor", "reader") == sorted(UNREAD)

    user.publish(LAST.then().then(issue=32))
    user.cli.crawl(max_age=0)
    assert page_changes(user, "--cursor", "reader") == [("changed", NEWS, "-Issue 31", "+Issue 32")]
    (digest,) = user.messages()
    assert digest["title"] == f"1 changed: {NEWS}"
    assert edited_lines(digest["message"]) == ["-Issue 31", "+Issue 32"]


def test_feeds_send_the_unsent_message_once_and_then_only_news(user):
    user.poll_feeds()
    assert {BLOG, QUIET} <= set(user.web.paths())
    assert titles(user) == ["unsent"]

    user.publish(LAST.then(posts=("latest", *LAST.posts)))
    user.poll_feeds()
    assert titles(user) == ["latest"]


def test_a_spider_replays_its_pages_and_delivers_only_a_real_edit(user):
    assert user.run_spider(max_age="36500d") == []
    assert user.web.paths() == [GROCER]
    assert user.run_spider() == []

    user.publish(LAST.then(rice=62))
    assert user.run_spider() == ["rice"]
    assert price_changes(user) == sorted([*PRICE_CHANGES, ("changed", "rice", "62")])


def test_an_upgraded_store_has_the_schema_of_a_new_one(user, location, request):
    is_on_server = "CRAWL_DB" in user.cli.env
    new = (
        request.getfixturevalue("postgresql").new_store() if is_on_server else str(user.cli.folder / "new.db")
    )
    for store in (location, new):
        user.cli.crawl(NEWS, "-s", f"CRAWL_DB={store}")
    upgraded = dumps.structure(location)
    assert any(statement.startswith("CREATE TABLE urls (") for statement in upgraded)
    assert upgraded == dumps.structure(new)


def test_a_refresh_that_was_stored_as_a_page_has_not_moved(cli, web):
    refresh = '<meta http-equiv=refresh content="0; url=/"><p>{} is elsewhere'.format
    stubs = [f"/old{number}" for number in range(12)]
    # Plain text is stored as a page, as release 0.1 stored every refresh.
    web.replies = {path: Reply(refresh(path), headers={"Content-Type": "text/plain"}) for path in stubs}
    web.replies |= {"/": page(*stubs, "/tea"), "/tea": page(text="Tea")}
    cli.crawl(web.home)
    cli.sql("UPDATE copies SET content_type = 'text/html', etag = NULL, last_modified = NULL")

    web.replies |= {path: Reply(refresh(path)) for path in [*stubs, "/tea"]}
    cli.crawl(max_age=0)
    assert cli.sql("SELECT kind, url FROM changes WHERE kind != 'new'") == [("moved", web / "tea")]
    assert cli.working(web) == ["/"]
