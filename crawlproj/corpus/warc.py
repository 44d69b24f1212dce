"""The live pages as a WARC file."""

import json
from http import HTTPStatus
from io import BytesIO
from typing import BinaryIO

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawlproj.changes.reader import StoreReader
from crawlproj.common.times import iso_time
from crawlproj.common.urls import identity
from crawlproj.corpus.pages import Page, live_pages
from crawlproj.sites.registry import Site, id_of

# The stored body is plain and whole, however it travelled.
_ABOUT_THE_TRANSFER = ("content-length", "content-encoding", "transfer-encoding")
_REASONS = {status.value: status.phrase for status in HTTPStatus}


def write_warc(reader: StoreReader, site: Site | None, file: BinaryIO, *, compressed: bool) -> int:
    """Writes the pages that have a stored body, and returns their number."""
    writer, count = WARCWriter(file, gzip=compressed, warc_version="1.1"), 0
    writer.write_record(
        writer.create_warcinfo_record("", {"software": "crawlproj", "format": "WARC File Format 1.1"})
    )
    for page in live_pages(reader.db, id_of(site)):
        if page.snapshot and (body := reader.documents.body_of(page.url, page.snapshot)) is not None:
            record = writer.create_warc_record(
                identity(page.url) or page.url,
                "response",
                payload=BytesIO(body),
                length=len(body),
                http_headers=_http_headers(page, len(body)),
                warc_headers_dict={"WARC-Date": iso_time(page.snapshot.time)},
            )
            writer.write_record(record)
            count += 1
    return count


def _http_headers(page: Page, length: int) -> StatusAndHeaders:
    headers = [
        (name, value)
        for name, value in json.loads(page.headers or "[]")
        if name.lower() not in _ABOUT_THE_TRANSFER
    ]
    status = f"{page.status_code} {_REASONS.get(page.status_code, 'OK')}"
    return StatusAndHeaders(status, [*headers, ("Content-Length", str(length))], protocol="HTTP/1.1")
