"""What is due, and how it is asked for."""

import json

from crawlproj.store.cache import StoreView
from crawlproj.store.opening import open_existing
from tests.support.cli import NO_RETRIES
from tests.support.web import Reply, branching, page


def statuses(web):
    return {seen.path: seen.status for seen in web.requests()}


def test_a_crawl_starts_rests_and_refreshes(cli, web):
    web.replies = branching(20)
    told = cli.crawl(web.home)
    assert web.paths() == sorted(web.replies)
    assert f"Store: {cli.store}\n" in told
    assert "20 downloaded, 0 broken" in told
    assert cli.store.stat().st_mode & 0o777 == 0o600

    cli.let_pass("21 hours")
    assert "nothing was due" in cli.crawl(web.home)
    assert web.paths() == []

    cli.let_pass("1 hour")
    before = cli.sql("SELECT url_id, url, ctime, status_code, content_type, size FROM urls")
    assert "20 not modified" in cli.crawl()
    assert statuses(web) == dict.fromkeys(web.replies, 304)
    assert cli.sql("SELECT url_id, url, ctime, status_code, content_type, size FROM urls") == before
    assert cli.sql("SELECT count(*) FROM urls WHERE mtime < datetime('now', '-5 minutes')") == [(0,)]


def test_max_age_is_remembered_but_zero_is_not(cli, web):
    web.replies = branching(5)
    cli.crawl(web.home, max_age="1h")
    cli.crawl(web.home, max_age=0, max_pages=2)
    assert len(web.paths()) == 5 + 2
    cli.crawl(web.home)
    assert web.paths() == []
    cli.let_pass("1 hour")
    cli.crawl(web.home)
    assert len(web.paths()) == 5
    cli.let_pass("1 hour")
    cli.crawl(web.home, max_age="")
    assert web.paths() == []


def test_a_tiny_max_age_still_ends(cli, web):
    web.replies = branching(10, seconds=0.05)
    cli.crawl(web.home, max_age="0.001s")
    assert web.paths() == sorted(web.replies)


def test_rows_edited_by_hand_are_obeyed(cli, web):
    web.replies = branching(4) | {"/hidden%20away": page("/beyond"), "/beyond": page()}
    cli.crawl(web.home)
    web.requests()
    cli.sql("INSERT INTO urls (url) VALUES (?), ('not a URL')", web / "hidden away#top")
    cli.sql("UPDATE urls SET mtime = NULL WHERE url = ?", web / "1")
    cli.sql("UPDATE urls SET mtime = '2020-01-01T00:00:00Z' WHERE url = ?", web / "2")
    cli.crawl(web.home)
    assert statuses(web) == {"/hidden%20away": 200, "/beyond": 200, "/1": 200, "/2": 304}
    assert cli.cell(web / "hidden away#top", "status_code") == 200


def test_a_deleted_row_is_found_again(cli, web):
    web.replies = branching(4)
    cli.crawl(web.home)
    cli.sql("DELETE FROM urls WHERE url = ?", web / "2")
    cli.crawl(web.home, max_age=0)
    assert cli.working(web) == sorted(web.replies)
    cli.sql("DELETE FROM urls")
    cli.crawl()
    assert cli.working(web) == sorted(web.replies)


def test_validators_are_not_trusted_for_ever(cli, web):
    web.replies = {"/": page(text="old", headers={"ETag": '"stuck \xe9"'}), "/new": page()}
    cli.crawl(web.home)
    web.replies["/"] = page("/new", headers={"ETag": '"stuck \xe9"'})
    cli.crawl(web.home, max_age=0)
    assert [seen.status for seen in web.requests()] == [200, 304]
    cli.sql("UPDATE copies SET downloaded_at = downloaded_at - 30 * 86400")
    cli.crawl(web.home, max_age=0)
    assert statuses(web) == {"/": 200, "/new": 200}


def test_a_page_that_comes_back_is_read_in_full(cli, web):
    hub = page("/leaf")
    web.replies = {"/": page("/hub"), "/hub": hub, "/leaf": page()}
    cli.crawl(web.home)
    del web.replies["/hub"]
    cli.crawl(web.home, max_age=0)
    assert cli.sql("SELECT count(*) FROM links") == [(1,)]
    web.replies["/hub"] = hub
    cli.crawl(web.home, max_age=0)
    assert cli.sql("SELECT count(*) FROM links") == [(2,)]


def test_a_failure_keeps_the_copy_and_a_304_restores_the_row(cli, web):
    good = page("/", text="kept")
    web.replies = {"/": page("/a"), "/a": good}
    cli.crawl(web.home)
    row = cli.cell(web / "a", "status_code, content_type, size")
    web.replies["/a"] = Reply("oops", 500, {"Content-Type": "text/plain"})
    cli.crawl(web.home, *NO_RETRIES, max_age=0)
    assert cli.cell(web / "a", "status_code") == 500
    assert StoreView(open_existing(cli.store, to_write=False)).body(web / "a") == good.body.encode()
    web.replies["/a"] = good
    web.requests()
    cli.let_pass("61 seconds")
    cli.crawl(web.home)
    assert statuses(web) == {"/a": 304}
    assert cli.cell(web / "a", "status_code, content_type, size") == row


def test_equal_bodies_are_kept_once(cli, web):
    web.replies = {"/": page("/a", "/b"), "/a": page(text="same"), "/b": page(text="same")}
    cli.crawl(web.home)
    assert cli.sql("SELECT count(*) FROM bodies") == [(2,)]


def test_exports_get_each_visit_without_body_or_cookie(cli, web):
    home = page("/dead", text="private words", headers={"Set-Cookie": "token=crumb"})
    web.replies = {"/": home}
    row = {
        "url": web.home,
        "status_code": 200,
        "content_type": "text/html",
        "size": len(home.body),
        "error": None,
    }

    def exported(**options):
        cli.crawl(web.home, "-O", "items.jsonl", **options)
        items = map(json.loads, (cli.folder / "items.jsonl").read_text().splitlines())
        return [item for item in items if web.home in (item.get("url"), item.get("source"))]

    links = {"source": web.home, "links": [web / "dead"], "assets": []}
    assert exported() == [links, row | {"not_modified": False}]
    assert exported(max_age=0) == [row | {"not_modified": True}]
    assert "crumb" not in str(cli.sql("SELECT * FROM copies"))


def test_a_replaced_row_is_fetched_and_keeps_its_history(cli, web):
    web.replies = branching(4)
    cli.crawl(web.home)
    before = cli.sql("SELECT url_id, url FROM urls")
    cli.sql("INSERT OR REPLACE INTO urls (url) VALUES (?), (?)", web.home, web / "2")
    cli.sql("INSERT OR IGNORE INTO urls (url) VALUES (?)", web / "3")
    web.requests()
    assert "0 new" in cli.crawl(web.home)
    assert web.paths() == ["/", "/2"]
    assert sorted(cli.sql("SELECT url_id, url FROM urls")) == sorted(before)


def test_max_age_zero_with_max_pages_takes_the_next_pages_each_time(cli, web):
    web.replies = branching(10)
    cli.crawl(web.home)
    web.requests()
    for _ in range(2):
        assert "Left for another run: 5 URLs." in cli.crawl(web.home, max_age=0, max_pages=5)
    assert web.paths() == sorted(web.replies)
