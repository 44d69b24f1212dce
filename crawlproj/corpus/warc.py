"""The crawled pages, and the redirects that lead to them, as a WARC file."""

import json
from collections.abc import Iterator
from http import HTTPStatus
from io import BytesIO
from typing import BinaryIO, NamedTuple

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawlproj.changes.reader import StoreReader
from crawlproj.common.http import REDIRECT_STATUSES
from crawlproj.common.times import iso_time
from crawlproj.common.urls import page_identity
from crawlproj.corpus.pages import Page, crawled_pages
from crawlproj.sites.registry import IS_CRAWLED, Site, id_of
from crawlproj.sites.scope import LinkKind
from crawlproj.store.database import Database, seconds
from crawlproj.store.urls import DEFINITE_STATUS

# The stored body is plain and whole, however it travelled.
_ABOUT_THE_TRANSFER = ("content-length", "content-encoding", "transfer-encoding")
_REASONS = {status.value: status.phrase for status in HTTPStatus}


class _Redirect(NamedTuple):
    url: str
    status_code: int
    time: float
    target: str


def write_warc(reader: StoreReader, site: Site | None, file: BinaryIO, *, compressed: bool) -> int:
    """Writes the pages that have a stored body and then the redirects. Returns the number of pages."""
    writer, count = WARCWriter(file, gzip=compressed, warc_version="1.1"), 0
    writer.write_record(
        writer.create_warcinfo_record("", {"software": "crawlproj", "format": "WARC File Format 1.1"})
    )
    for page in crawled_pages(reader.db, id_of(site)):
        if page.snapshot and (body := reader.documents.body_of(page.url, page.snapshot)) is not None:
            head = _head(page.status_code, _stored_headers(page), len(body))
            _write_response(writer, page.url, page.snapshot.time, head, body)
            count += 1
    for redirect in _redirects(reader.db, id_of(site)):
        head = _head(redirect.status_code, [("Location", redirect.target)], 0)
        _write_response(writer, redirect.url, redirect.time, head, b"")
    return count


def _redirects(db: Database, site_id: int | None) -> Iterator[_Redirect]:
    """The URLs whose last definite answer was a redirect. Of its headers, the store has only the target."""
    return db.stream(
        _Redirect,
        f"""SELECT urls.url, {DEFINITE_STATUS}, coalesce({seconds("urls.mtime")}, 0), target.url
        FROM urls JOIN links ON source_id = urls.url_id AND kind = :redirect
        JOIN urls AS target ON target.url_id = target_id
        WHERE {DEFINITE_STATUS} IN ({", ".join(map(str, REDIRECT_STATUSES))}) AND NOT urls.by_spider
            AND (:site IS NULL OR {IS_CRAWLED}) ORDER BY urls.url_id""",
        redirect=LinkKind.REDIRECT,
        site=site_id,
    )


def _write_response(writer: WARCWriter, url: str, time: float, head: StatusAndHeaders, body: bytes) -> None:
    record = writer.create_warc_record(
        page_identity(url) or url,
        "response",
        payload=BytesIO(body),
        length=len(body),
        http_headers=head,
        warc_headers_dict={"WARC-Date": iso_time(time)},
    )
    writer.write_record(record)


def _stored_headers(page: Page) -> list[tuple[str, str]]:
    return [
        (name, value)
        for name, value in json.loads(page.headers or "[]")
        if name.lower() not in _ABOUT_THE_TRANSFER
    ]


def _head(status_code: int, headers: list[tuple[str, str]], length: int) -> StatusAndHeaders:
    status = f"{status_code} {_REASONS.get(status_code, 'OK')}"
    return StatusAndHeaders(status, [*headers, ("Content-Length", str(length))], protocol="HTTP/1.1")
