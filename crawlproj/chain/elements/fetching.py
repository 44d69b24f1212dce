"""The element `GetPage`, which asks the engine for pages."""

import re
from collections.abc import AsyncIterator
from typing import Any

from scrapy.http import Response, XmlResponse

from crawlproj.chain.element import Element, reading_option
from crawlproj.chain.values import Attempts, InputError, Source, Value
from crawlproj.common.http import header_value
from crawlproj.common.text import decode, without_password
from crawlproj.common.times import parse_duration
from crawlproj.common.urls import Address, identity, origin_of, parse_address, resolve
from crawlproj.content.html import parse_html
from crawlproj.content.html_links import base_url
from crawlproj.fetching.credentials import password_for
from crawlproj.fetching.meta import TRUSTED
from crawlproj.fetching.requests import Access, DownloadError, download

_BASE_TAG = re.compile(r"<base\s", re.I)
_LONGEST_SHOWN = 200


class GetPage(Element):
    """Fetches `url`, and each URL it is handed (relative to the page it came from), once each.

    A record gives the URL in its `field`, and goes along to gain the fields of the next Record.
    A page seen within `max_age` comes from the store.
    """

    def __init__(self, url: str | None = None, max_age: str | float = 0, field: str = "url") -> None:
        with reading_option("url"):
            self._start = None if url is None else parse_address(url)
        with reading_option("max_age"):
            self._max_age = parse_duration(str(max_age))
        self._field = field
        self._claimed: set[int] = set()

    @property
    def is_source(self) -> bool:
        return self._start is not None

    def open(self) -> None:
        self._claimed.clear()

    def begin(self, beginning: Value) -> AsyncIterator[Value]:
        return self.process(beginning)

    async def process(self, value: Value) -> AsyncIterator[Value]:
        address = self._start if value.is_beginning and self._start else _address_in(value, self._field)
        record = value.content if isinstance(value.content, dict) else value.record
        key = self._key(address.url, record)
        max_age = 0 if value.attempts and value.attempts.must_redo(key) else self._max_age
        if not self._claim(key, value.attempts):
            return
        logins = value.source.logins if value.source else {}
        if address.login:
            logins = logins | {origin_of(address.url): address.login}
        trusted = value.source is None or value.source.is_private
        credentials = password_for(address.url, logins.get(origin_of(address.url)))
        # As for any spider of the user's own, whose stored results another language would change.
        access = Access(trusted, asks_for_english=True, credentials=credentials)
        page = _page_of(await self._fetch(address.url, access, max_age), logins, record)
        assert page.url
        if page.url == address.url or self._claim(self._key(page.url, record), value.attempts):
            yield page

    def _key(self, url: str, record: dict[str, Any]) -> int:
        """What is done only once. Two records may lead to one page, and neither may be lost."""
        return hash((id(self), url, repr(record)))

    def _claim(self, key: int, attempts: Attempts | None) -> bool:
        if key in self._claimed and not (attempts and attempts.must_redo(key)):
            return False
        self._claimed.add(key)
        if attempts:
            attempts.claim(key)
        return True

    async def _fetch(self, url: str, access: Access, max_age: float) -> Response:
        if self.crawler is None:
            raise InputError("fetching needs the engine: use launch()", url)
        try:
            return await download(self.crawler, url, access, meta={"max_age": max_age, "dont_cache": False})
        except DownloadError as error:
            raise InputError(str(error), url) from None


def _link_in(value: Value, field: str) -> str:
    if isinstance(value.content, dict):
        link = value.content.get(field)
        if not (link and isinstance(link, str)):
            hint = (
                "" if field in value.content else f"; give field= one of {', '.join(map(str, value.content))}"
            )
            raise InputError(f"the record has no URL in its field {field}{hint[:_LONGEST_SHOWN]}")
        return link
    if value.is_page or value.node is not None or not isinstance(value.content, str):
        raise InputError("expected a URL, such as Select css='a::attr(href)' gives")
    return value.content


def _address_in(value: Value, field: str) -> Address:
    text = _link_in(value, field)
    url = resolve(value.source.base_url, text) if value.source else identity(text)
    if url is None:
        raise InputError("not an http or https URL", without_password(text)[:_LONGEST_SHOWN] or "''")
    return Address(url) if value.source else parse_address(text)


def _page_of(response: Response, logins: dict[str, str], record: dict[str, Any]) -> Value:
    url = identity(response.url) or response.url
    content_type = header_value(response.headers, "Content-Type")
    _, text = decode(response.body, content_type, url)
    base = base_url(parse_html(url, content_type, response.body)) if _BASE_TAG.search(text) else url
    links = b", ".join(response.headers.getlist("Link")).decode(errors="replace")
    source = Source(url, base, bool(TRUSTED.get(response)), logins, response.request, record, links)
    return Value(text, source, is_page=True, is_xml=isinstance(response, XmlResponse))
