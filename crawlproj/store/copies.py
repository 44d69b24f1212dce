"""The SQL for each page's copy, which is its last 2xx answer. Equal bodies are kept once, compressed."""

import json
from collections.abc import Sequence
from hashlib import sha256

from crawlproj.common.compression import zstd
from crawlproj.common.http import Outcome
from crawlproj.store.database import Database, batch
from crawlproj.store.urls import IDS_OF_URLS
from crawlproj.store.visits import Copy, Tags, Visit

_COLUMNS = (
    *("status_code", "content_type", "size", "downloaded_at"),
    *("headers", "etag", "last_modified", "digest", "checked_only", "with_cookies"),
    *Tags._fields,
)
BODY_IS_UNUSED = """NOT EXISTS (SELECT 1 FROM copies WHERE copies.digest = bodies.digest)
    AND NOT EXISTS (SELECT 1 FROM versions WHERE versions.digest = bodies.digest)
    AND NOT EXISTS (SELECT 1 FROM pending WHERE old_digest = bodies.digest)
    AND NOT EXISTS (SELECT 1 FROM pending WHERE new_digest = bodies.digest)
    AND NOT EXISTS (SELECT 1 FROM doubts WHERE doubts.digest = bodies.digest)
    AND NOT EXISTS (SELECT 1 FROM replies WHERE replies.digest = bodies.digest)"""


def record_copies(db: Database, visits: Sequence[Visit]) -> None:
    if pages := [(visit, visit.copy) for visit in visits if visit.copy]:
        replaced = _digests_at(db, [visit.url for visit, _ in pages])
        add_bodies(db, {copy.digest: copy.body for _, copy in pages if copy.digest and copy.body is not None})
        _replace_copies(db, pages)
        drop_if_unused(db, replaced)
    # The page's links are gone too, so it must be read in full if it comes back.
    if left := [visit.url for visit in visits if visit.outcome in (Outcome.DEAD, Outcome.REDIRECT)]:
        drop_validators(db, left)


def set_tags(db: Database, url: str, tags: Tags) -> bool:
    """Gives a copy its tags, unless a crawl has done so meanwhile."""
    columns = ", ".join(f"{name} = :{name}" for name in Tags._fields)
    update = f"UPDATE copies SET {columns} WHERE url_id IN {IDS_OF_URLS} AND heading IS NULL"
    return bool(db.run(update, urls=[url], **tags._asdict()))


def expire_if_retagged(db: Database, visits: Sequence[Visit]) -> list[str]:
    """Drops the validators of the copies whose 304 had another `X-Robots-Tag`, and returns their URLs."""
    if not (rows := [(each.url, each.robots_header) for each in visits if each.robots_header is not None]):
        return []
    urls = db.column(
        f"""SELECT url FROM {batch("rows", "url", "header")} AS given
        CROSS JOIN urls USING (url) CROSS JOIN copies USING (url_id) WHERE robots_header != given.header""",
        rows=rows,
    )
    if urls:
        drop_validators(db, urls)
    return urls


def drop_validators(db: Database, urls: list[str]) -> None:
    db.run(f"UPDATE copies SET etag = NULL, last_modified = NULL WHERE url_id IN {IDS_OF_URLS}", urls=urls)


def is_copy_of_any(db: Database, copy: Copy, urls: list[str]) -> bool:
    return copy.digest in _digests_at(db, urls)


def stored_body(db: Database, url: str) -> bytes | None:
    return body_with_digest(db, next(iter(_digests_at(db, [url])), ""))


def body_with_digest(db: Database, digest: str) -> bytes | None:
    """A stored body, or None if there is none or it is damaged."""
    packed = db.value("SELECT zstd FROM bodies WHERE digest = :digest", digest=digest)
    try:
        body = None if packed is None else zstd.decompress(packed)
    except (zstd.ZstdError, TypeError):
        return None
    return body if body is not None and sha256(body).hexdigest() == digest else None


def discard_damaged(db: Database, digests: list[str]) -> None:
    """Drops damaged bodies, and has the pages whose copies they are downloaded again."""
    of_copies = f"digest IN {batch('digests', 'digest')}"
    db.run(f"DELETE FROM bodies WHERE {of_copies}", digests=digests)
    db.run(f"UPDATE copies SET etag = NULL, last_modified = NULL WHERE {of_copies}", digests=digests)
    db.run(
        f"UPDATE urls SET mtime = NULL WHERE url_id IN (SELECT url_id FROM copies WHERE {of_copies})",
        digests=digests,
    )


def _digests_at(db: Database, urls: list[str]) -> list[str]:
    return db.column(
        f"SELECT digest FROM copies WHERE url_id IN {IDS_OF_URLS} AND digest IS NOT NULL", urls=urls
    )


def add_bodies(db: Database, bodies: dict[str, bytes]) -> None:
    new = db.column(
        f"""SELECT digest FROM {batch("digests", "digest")} AS given
        WHERE NOT EXISTS (SELECT 1 FROM bodies WHERE bodies.digest = given.digest)""",
        digests=list(bodies),
    )
    db.run_for_each(
        "INSERT INTO bodies (digest, zstd) VALUES (:digest, :zstd)",
        [{"digest": digest, "zstd": zstd.compress(bodies[digest])} for digest in new],
    )


def _replace_copies(db: Database, pages: list[tuple[Visit, Copy]]) -> None:
    db.run(
        f"""INSERT INTO copies (url_id, {", ".join(_COLUMNS)})
        SELECT url_id, {", ".join(f"page.{name}" for name in _COLUMNS)}
        FROM {batch("pages", "url", *_COLUMNS)} AS page JOIN urls USING (url) WHERE true
        ON CONFLICT (url_id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _COLUMNS)}""",
        pages=[
            (
                *(visit.url, visit.status_code, visit.content_type, visit.size, visit.time),
                *(json.dumps(copy.headers), copy.etag, copy.last_modified, copy.digest),
                *(copy.checked_only, copy.with_cookies),
                *(copy.tags or [None] * len(Tags._fields)),
            )
            for visit, copy in pages
        ],
    )


def drop_if_unused(db: Database, digests: list[str]) -> None:
    if digests:
        db.run(
            f"""DELETE FROM bodies WHERE digest IN {batch("digests", "digest")}
            AND {BODY_IS_UNUSED}""",
            digests=digests,
        )
