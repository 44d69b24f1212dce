import sqlite3

import pytest
from scrapy.http import Headers

from crawlproj import Cache
from crawlproj.errors import StoreError
from crawlproj.store.opening import open_store

PLAIN_TABLE = """CREATE TABLE urls (url_id INTEGER PRIMARY KEY, url TEXT UNIQUE, ctime TEXT, mtime TEXT,
    status_code INTEGER, content_type TEXT, size INTEGER)"""
SCHEMA = "SELECT name, sql FROM sqlite_master ORDER BY name"


@pytest.fixture
def cache():
    cache = Cache(sqlite3.connect(":memory:"))
    cache.initdb()
    return cache


def test_links_leave_known_urls_alone(cache):
    cache.store_response("HTTP://As/Given", 200)
    known = cache.lookup("HTTP://As/Given")
    cache.store_links(url for url in ["HTTP://As/Given", "http://h/é'\"", "http://h/é'\""])
    cache.initdb()
    assert cache.lookup("HTTP://As/Given") == known
    assert cache.db.execute("SELECT url FROM urls WHERE mtime IS NULL").fetchall() == [("http://h/é'\"",)]


@pytest.mark.parametrize(
    ("headers", "content_type", "size"),
    [
        ({"CONTENT-type": "text/html; charset=x", "content-LENGTH": 12}, "text/html; charset=x", 12),
        (Headers({"Content-Type": "image/png", "Content-Length": "7"}), "image/png", 7),
        ({"Content-Length": "0"}, None, None),
        ({"Content-Length": "-5"}, None, None),
        ({"Content-Length": "9" * 30}, None, None),
        (None, None, None),
    ],
)
def test_a_response_replaces_the_last_one(cache, headers, content_type, size):
    cache.store_response("http://h/", 500, {"Content-Type": "old/type", "Content-Length": "1"})
    first = cache.lookup("http://h/")
    cache.store_response("http://h/", 200, headers)
    row = cache.lookup("http://h/#top")
    assert (row.url_id, row.ctime) == (first.url_id, first.ctime)
    assert (row.status_code, row.content_type, row.size) == (200, content_type, size)


def test_a_304_moves_mtime_alone(cache):
    cache.store_response("http://h/", 200, {"Content-Type": "text/html"})
    cache.db.execute("UPDATE urls SET mtime = '2001-01-01'")
    cache.store_response("http://h/", 304)
    row = cache.lookup("http://h/")
    assert (row.status_code, row.content_type) == (200, "text/html")
    assert row.mtime > "2001-01-02"


@pytest.mark.parametrize("isolation_level", ["", None])
def test_each_call_commits_beside_a_programs_own_tables(tmp_path, isolation_level):
    cache = Cache(sqlite3.connect(tmp_path / "app.db", isolation_level=isolation_level))
    cache.db.row_factory = lambda cursor, row: {"mine": row}
    cache.db.execute("CREATE TABLE notes (text)")
    cache.db.execute("INSERT INTO notes VALUES ('a transaction is open')")
    cache.initdb()
    cache.store_links(["http://h/"])
    assert sqlite3.connect(tmp_path / "app.db").execute("SELECT url FROM urls").fetchall() == [("http://h/",)]


def test_a_plain_table_keeps_its_rows_and_gets_the_usual_schema(tmp_path):
    rows = [
        (7, "http://h/a", "2020-01-02 03:04:05", "2021-01-01", 200, "text/html", 9),
        (9, "b", *[None] * 5),
    ]
    with sqlite3.connect(tmp_path / "plain.db") as plain:
        plain.execute(PLAIN_TABLE)
        plain.executemany("INSERT INTO urls VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    upgraded, fresh = (open_store(tmp_path / name).connection for name in ("plain.db", "fresh.db"))
    assert [row[:7] for row in upgraded.execute("SELECT * FROM urls")] == rows
    assert upgraded.execute(SCHEMA).fetchall() == fresh.execute(SCHEMA).fetchall()


def test_a_plain_table_that_cannot_be_upgraded_keeps_its_rows(tmp_path):
    with sqlite3.connect(tmp_path / "plain.db") as plain:
        plain.execute(PLAIN_TABLE.replace(" UNIQUE", ""))
        plain.execute("INSERT INTO urls (url) VALUES ('twice'), ('twice')")
    with pytest.raises(StoreError, match="UNIQUE"):
        open_store(tmp_path / "plain.db")
    assert plain.execute("SELECT count(*) FROM urls").fetchall() == [(2,)]
