"""The SQL for the responses that users' own spiders were given, in the table `replies`.

They lie apart from `copies`, which sites share and export, as a spider may be logged in.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

import orjson

from crawlproj.addon.replay_rules import ResponseHistory, Use
from crawlproj.common.http import Outcome
from crawlproj.store import copies, urls
from crawlproj.store.database import Database, batch, batch_by_url, seconds
from crawlproj.store.visits import Visit

_SESSIONS_KEPT = 3
_MTIME = seconds("urls.mtime")
_GIVEN = "replies.url_id = given.url_id AND replies.spider = given.spider"
_COLUMNS = ("status_code", "headers", "sets_cookie", "has_credentials", "itag", "digest", "downloaded_at")


@dataclass(frozen=True, slots=True)
class Reply:
    """The status, headers and body of a response."""

    status_code: int
    headers: list[tuple[str, str]]
    body: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class Download:
    """A response to store, with what decides whether it may be replayed."""

    reply: Reply
    sets_cookie: bool
    has_credentials: bool
    itag: str | None


@dataclass(frozen=True, slots=True)
class Fetch:
    """A spider's visit. It has no `variant` if it gave nothing to keep, and no `download` at a 304."""

    spider: str
    visit: Visit
    variant: str | None = None
    download: Download | None = None
    outdates: str | None = None
    """A stored variant that this answer has shown to be wrong."""
    cookies: str | None = None
    headers: list[tuple[str, str]] | None = None
    """The stored response's, as a 304 has updated them."""


class ResponseUse(NamedTuple):
    """What a callback did with one stored response."""

    url: str
    spider: str
    variant: str
    use: Use


class StoredReply(NamedTuple):
    """A stored response that fits a request."""

    variant: str
    history: ResponseHistory
    reply: Reply


class _Row(NamedTuple):
    variant: str
    status_code: int
    headers: str
    digest: str
    use: str
    sets_cookie: bool
    itag: str | None
    downloaded_at: float
    seen_at: float | None
    cookies: str | None


def has_replies(db: Database, spider: str) -> bool:
    return bool(db.value("SELECT 1 FROM replies WHERE spider = :spider LIMIT 1", spider=spider))


def stored_reply(
    db: Database, spider: str, url: str, variant_under: Callable[[list[tuple[str, str]]], str]
) -> StoredReply | None:
    """The stored response for a request. `variant_under` gives its cache key under a response's headers."""
    for row in _rows(db, spider, url):
        headers = orjson.loads(row.headers)
        body = copies.body_with_digest(db, row.digest) if variant_under(headers) == row.variant else None
        if body is not None:
            history = ResponseHistory(
                Use(row.use), bool(row.sets_cookie), row.itag, row.downloaded_at, row.seen_at, row.cookies
            )
            return StoredReply(row.variant, history, Reply(row.status_code, headers, body))
    return None


def last_reply(db: Database, spider: str, url: str) -> Reply | None:
    """The response that a spider was last given for a URL."""
    for row in _rows(db, spider, url):
        if (body := copies.body_with_digest(db, row.digest)) is not None:
            return Reply(row.status_code, orjson.loads(row.headers), body)
    return None


def record_fetches(db: Database, fetches: Sequence[Fetch]) -> None:
    _note_in_urls(db, list({each.visit.url: each.visit for each in fetches}.values()))
    kept = list({(each.visit.url, each.variant): each for each in fetches if each.variant}.values())
    downloads = [(each, each.download) for each in kept if each.download]
    let_go = _drop_outdated(db, fetches) + _drop_old_sessions(db, downloads)
    if downloads:
        _add_replies(db, downloads)
    if kept:
        db.run(
            f"""UPDATE replies SET seen_at = given.time, cookies = given.cookies,
                headers = coalesce(given.headers, replies.headers),
                noted_mtime = (SELECT {_MTIME} FROM urls WHERE urls.url_id = given.url_id)
            FROM {batch_by_url("kept", "spider", "variant", "time", "cookies", "headers")} AS given
            WHERE {_GIVEN} AND replies.variant = given.variant""",
            kept=[
                (
                    each.visit.url,
                    each.spider,
                    each.variant,
                    each.visit.time,
                    each.cookies,
                    each.headers and orjson.dumps(each.headers).decode(),
                )
                for each in kept
            ],
        )
    copies.drop_if_unused(db, let_go)


def record_uses(db: Database, coverage: Sequence[ResponseUse]) -> None:
    db.run(
        f"""UPDATE replies SET use = given.use
        FROM {batch_by_url("rows", "spider", "variant", "use")} AS given
        WHERE {_GIVEN} AND replies.variant = given.variant""",
        rows=list({each[:3]: tuple(each) for each in coverage}.values()),
    )


def _rows(db: Database, spider: str, url: str) -> list[_Row]:
    # A person may have set `mtime` back, or to NULL.
    return db.rows(
        _Row,
        f"""SELECT variant, replies.status_code, headers, digest, use, sets_cookie, itag, downloaded_at,
            CASE WHEN noted_mtime IS NULL OR {_MTIME} > noted_mtime - 0.01 OR {_MTIME} > seen_at
                THEN seen_at ELSE {_MTIME} END, cookies
        FROM urls CROSS JOIN replies USING (url_id) WHERE url = :url AND spider = :spider
        ORDER BY seen_at DESC""",
        url=url,
        spider=spider,
    )


def _note_in_urls(db: Database, visits: list[Visit]) -> None:
    """Records the visits in `urls`, except in a site's rows: its own visits must come when they are due."""
    urls.add_urls(db, (visit.url for visit in visits), planned=True)
    free = db.column(
        f"""SELECT url FROM urls WHERE url IN {batch("urls", "url")} AND (by_spider OR mtime IS NULL)
        AND NOT EXISTS (SELECT 1 FROM site_urls WHERE url_id = urls.url_id AND due_at IS NOT NULL)""",
        urls=[visit.url for visit in visits],
    )
    is_free = set(free).__contains__
    urls.record_answers(db, [visit for visit in visits if is_free(visit.url)], by_spider=True)
    db.run(f"UPDATE urls SET planned_mtime = mtime WHERE url IN {batch('urls', 'url')}", urls=free)


def _drop_outdated(db: Database, fetches: Sequence[Fetch]) -> list[str]:
    """Deletes the responses that new ones replace, and returns their bodies' digests."""
    outdated = [
        (each.visit.url, each.spider, each.variant if each.download else None, each.outdates)
        for each in fetches
        if each.download or (each.outdates and each.visit.outcome is not Outcome.FAILED)
    ]
    return _drop(db, outdated, ("variant", "former"), "replies.variant IN (given.variant, given.former)")


def _drop_old_sessions(db: Database, downloads: list[tuple[Fetch, Download]]) -> list[str]:
    """Deletes the responses of earlier logins, which each run would add to. Returns their digests."""
    private = [(each.visit.url, each.spider) for each, download in downloads if download.has_credentials]
    is_old = f"""has_credentials AND (
        SELECT count(*) FROM replies AS later WHERE later.url_id = replies.url_id
        AND later.spider = replies.spider AND later.has_credentials AND later.seen_at >= replies.seen_at
    ) > {_SESSIONS_KEPT}"""
    return _drop(db, private, (), is_old)


def _drop(
    db: Database, rows: Sequence[tuple[object, ...]], columns: Sequence[str], condition: str
) -> list[str]:
    if not rows:
        return []
    found = f"{batch_by_url('rows', 'spider', *columns)} AS given JOIN replies ON {_GIVEN} WHERE {condition}"
    digests = db.column(f"SELECT digest FROM {found}", rows=list(rows))
    if digests:
        db.run(
            f"""DELETE FROM replies WHERE (url_id, spider, variant) IN (
            SELECT replies.url_id, replies.spider, replies.variant FROM {found})""",
            rows=list(rows),
        )
    return digests


def _add_replies(db: Database, downloads: list[tuple[Fetch, Download]]) -> None:
    digests = [sha256(download.reply.body).hexdigest() for _, download in downloads]
    copies.add_bodies(
        db, {digest: each.reply.body for digest, (_, each) in zip(digests, downloads, strict=True)}
    )
    names = ", ".join(("spider", "variant", *_COLUMNS))
    db.run(
        f"""INSERT INTO replies (url_id, {names}, seen_at, use)
        SELECT url_id, {names}, downloaded_at, '{Use.UNREAD}'
        FROM {batch_by_url("rows", "spider", "variant", *_COLUMNS)} AS given""",
        rows=[
            (
                *(fetch.visit.url, fetch.spider, fetch.variant, each.reply.status_code),
                *(orjson.dumps(each.reply.headers).decode(), each.sets_cookie, each.has_credentials),
                *(each.itag, digest, fetch.visit.time),
            )
            for digest, (fetch, each) in zip(digests, downloads, strict=True)
        ],
    )
