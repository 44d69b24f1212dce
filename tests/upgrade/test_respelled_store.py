"""A released store keeps its language, and its URLs get their normal escapes without any news."""

import pytest

from tests.support.web import Reply
from tests.upgrade import dumps
from tests.upgrade.scenario import BLOG, CLUB, DOCS, HISTORY, LAST, NEWS, QUIET, Scenario, html
from tests.upgrade.test_released_store import EVER, UNREAD, edited_lines, page_changes, titles

SMALL, CAPITAL, TEA = DOCS + "th%c3%a9", DOCS + "th%C3%A9", DOCS + "tea"


@pytest.fixture
def user(cli, web, location):
    dumps.load(location, cli.folder)
    scenario = Scenario(cli, web)
    scenario.publish(LAST.then())
    return scenario


def rename(user, old, new):
    """Makes it so that the release had met a URL under another spelling."""
    for table, column in [("urls", "url"), ("changes", "url"), ("changes", "site"), ("sites", "name")]:
        user.cli.sql(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", new, old)


def test_stored_sites_and_feeds_are_still_asked_for_english(user):
    user.web.replies["http://127.0.0.18/"] = html("New")
    user.cli.crawl(max_age=0)
    user.cli.crawl(DOCS + "tea", max_age=0, max_depth=0)
    user.poll_feeds()
    asked = [seen for seen in user.web.log if not seen.body and not seen.path.endswith("robots.txt")]
    assert {seen.headers["Accept-Language"] for seen in asked} == {"en"}
    user.web.log.clear()
    user.cli.crawl("http://127.0.0.18/")
    assert {seen.headers["Accept-Language"] for seen in user.web.log} == {None}


def test_a_page_and_a_site_keep_their_history_and_cursor(user):
    rename(user, TEA, DOCS + "%74ea")
    rename(user, DOCS, DOCS.replace("docs", "%64ocs"))
    user.cli.sql("INSERT INTO cursors VALUES ('docs', ?, 1000)", DOCS.replace("docs", "%64ocs"))
    user.cli.sql("UPDATE sitemaps SET url = replace(url, 'map', '%6dap')")
    user.cli.crawl(max_age=0)
    assert page_changes(user, "--cursor", "reader") == sorted(UNREAD)
    assert page_changes(user, "--cursor", "docs", "--site", DOCS) == []
    assert len(user.rows("show", TEA, "--history")) == len(HISTORY)
    assert user.cli.sql("SELECT sitemap_id FROM sitemaps") == [(1,)]


@pytest.mark.parametrize(("spelled", "other"), [(DOCS + "%74ea", TEA), (TEA, DOCS + "%74ea")])
def test_two_rows_for_one_page_become_one_with_both_histories(user, spelled, other):
    rename(user, TEA, spelled)
    rename(user, DOCS + "unlinked", other)
    user.cli.sql("UPDATE urls SET mtime = '2020-01-01 00:00:00' WHERE url = ?", other)
    del user.web.replies[DOCS.replace("docs/", "sitemap.xml")]
    user.cli.crawl(max_age=0)
    assert page_changes(user, "--cursor", "reader") == sorted(UNREAD)
    assert user.cli.sql("SELECT url FROM urls WHERE url LIKE '%ea'") == [(TEA,)]
    assert len(user.rows("show", TEA, "--history")) == len(HISTORY) + 1
    assert ("changed", TEA, "-Thé costs 10", "+Thé costs 11") in page_changes(user, *EVER)


def test_a_redirect_to_the_servers_own_spelling_becomes_the_page(user):
    rename(user, TEA, SMALL)
    rename(user, DOCS + "old", CAPITAL)
    replies = user.web.replies
    replies[SMALL], replies[CAPITAL] = replies.pop(TEA), Reply(status=301, headers={"Location": SMALL})
    assert user.rows("links", "--redirects") == []
    user.cli.sql("UPDATE urls SET mtime = '2020-01-01 00:00:00' WHERE url = ?", CAPITAL)
    user.cli.crawl(DOCS)
    assert [path for path in user.web.paths() if "%" in path] == [CAPITAL, SMALL]
    assert user.cli.cell(CAPITAL, "status_code") == 200
    assert len(page_changes(user, "--cursor", "reader")) == len(UNREAD)
    assert edited_lines(user.cli.run("diff", SMALL).stdout) == ["-Thé costs 11", "+Thé costs 12"]


def test_two_sites_for_one_url_both_stay_with_the_password(user):
    rename(user, "http://127.0.0.12/", NEWS + "%7eann")
    rename(user, NEWS, NEWS + "%7Eann")
    user.cli.sql("UPDATE urls SET mtime = '2020-01-01 00:00:00' WHERE url = ?", NEWS + "%7eann")
    user.web.replies[NEWS + "~ann"] = user.web.replies[NEWS]
    user.cli.crawl(max_age=0)
    assert len(page_changes(user, "--cursor", "reader")) == len(UNREAD)
    assert len(user.rows("sites", "list")) == 4
    (seen,) = (seen for seen in user.web.requests() if "ann" in seen.path)
    assert (seen.path, "Authorization" in seen.headers) == (NEWS + "~ann", True)


def test_only_a_site_that_started_among_its_pages_keeps_anothers_password(user):
    sql, club = user.cli.sql, f"(SELECT url_id FROM urls WHERE url = '{CLUB}')"
    user.watch_list.write_text(CLUB)
    sql(f"INSERT INTO starts SELECT site_id, {club}, {club}, NULL, NULL, NULL FROM sites WHERE is_list")
    user.cli.crawl(urls=user.watch_list, max_age=0)
    assert [(seen.path, seen.status < 400) for seen in user.web.requests()] == [(CLUB, True)]
    assert sql("SELECT name FROM sites WHERE borrows_logins") == [(str(user.watch_list),)]
    assert sql("SELECT name FROM sites WHERE may_widen") == []


def test_feeds_and_their_entries_are_still_known(user):
    spelled = QUIET.replace("quiet", "%71uiet")
    user.cli.sql("UPDATE feeds SET url = ?, typed_url = ? WHERE url = ?", spelled, spelled, QUIET)
    user.cli.sql("UPDATE entries SET place = '127.0.0.15/%c3%a9#%7e' WHERE guid = 'urn:first'")
    user.rows("feeds", "list")
    assert ("127.0.0.15/%C3%A9#%7e",) in user.cli.sql("SELECT place FROM entries")
    user.poll_feeds()
    assert titles(user) == ["unsent"]
    assert {row["url"] for row in user.rows("feeds", "list")} == {BLOG, QUIET}
