"""Reads the tags and anchors of copies that release 0.1 stored without them. A 304 would never bring them."""

from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import orjson

from crawlproj.changes.documents import started_ahead
from crawlproj.common.urls import identity
from crawlproj.content import pool
from crawlproj.content.anchors import read_anchors
from crawlproj.content.document import Source
from crawlproj.content.html import is_html
from crawlproj.content.tags import HtmlTags, read_html_tags, tags_of
from crawlproj.sites.anchor_records import record_anchors
from crawlproj.sites.link_graph import mark_as_nofollow
from crawlproj.sites.registry import Sites, crawling_site_ids
from crawlproj.store.copies import body_with_digest, drop_validators, set_tags
from crawlproj.store.database import Database
from crawlproj.store.visits import PackedAnchors

_AT_ONCE = 200
_IS_UNREAD = "heading IS NULL AND digest IS NOT NULL"


class _Unread(NamedTuple):
    url: str
    digest: str
    content_type: str | None
    headers: str


def has_unread_copies(db: Database) -> bool:
    return bool(db.value(f"SELECT 1 FROM copies WHERE {_IS_UNREAD} LIMIT 1"))


def read_stored_tags(db: Database) -> Iterator[None]:
    """Reads them in short transactions. The caller may stop at any step."""
    query = f"""SELECT url, digest, copies.content_type, headers FROM copies CROSS JOIN urls USING (url_id)
        WHERE {_IS_UNREAD} LIMIT {_AT_ONCE}"""
    while unread := db.rows(_Unread, query):
        started = started_ahead(unread, partial(_start, db))
        read = [(copy, reading.result() if reading else None) for copy, reading in started]
        with db.transaction():
            saved = [(copy.url, page) for copy, page in read if _save(db, copy, page[0] if page else None)]
            record_anchors(db, {url: page[1] for url, page in saved if page})
        db.give_way()
        yield


def _start(db: Database, copy: _Unread) -> Future[tuple[HtmlTags, PackedAnchors] | None] | None:
    body = body_with_digest(db, copy.digest)
    if body is None or not is_html(copy.content_type, body):
        return None
    return pool.submit(_read, Source(identity(copy.url) or copy.url, copy.content_type, body))


def _read(source: Source) -> tuple[HtmlTags, PackedAnchors]:
    return read_html_tags(source), read_anchors(source)


def _save(db: Database, copy: _Unread, html: HtmlTags | None) -> bool:
    """False: a crawl has read the page meanwhile."""
    tags = tags_of(identity(copy.url) or copy.url, orjson.loads(copy.headers), copy.digest, html)
    if not set_tags(db, copy.url, tags):
        return False
    if html and html.is_shell:
        drop_validators(db, [copy.url])
    if (html and mark_as_nofollow(db, copy.url, html.nofollow_links)) or tags.nofollow:
        for site_id in crawling_site_ids(db, copy.url):
            Sites(db).revise(site_id, replan=True)
    return True
