"""Answers the requests of one page, and knows which are under way and which have failed."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from playwright.async_api import Error, Route
from playwright.async_api import Request as PageRequest
from scrapy import Request

from crawlproj.common.http import header_value
from crawlproj.common.text import short_hash
from crawlproj.common.urls import identity, origin_of, without_route
from crawlproj.fetching.browser.chromium import Tab
from crawlproj.fetching.browser.downloads import ON_SENDING, Answer, Downloads
from crawlproj.fetching.rendering import Shell, is_analytics, is_named_like, is_own, only_reads
from crawlproj.fetching.requests import Access, build_request

_FILES = ("script", "stylesheet")
_DATA = ("fetch", "xhr")
_MOST_REQUESTS = 2000
_SECONDS_FOR_OTHERS = 3
"""How long a page that has content waits for a request that it may not need."""
_TIMEOUT_FOR_OTHERS = 10
_SECONDS_TO_READ = 0.5
# The crawler sets these itself.
_NOT_PASSED_ON = re.compile(
    r"cookie|host|user-agent|accept-(?:encoding|language)|content-length|(?:if|sec)-.*"
)
_CACHE_BUSTER = re.compile(r"(?<=[?=])(?:\d{13}|0\.\d{8,})(?=&|$)")


@dataclass(slots=True, eq=False)
class _Call:
    """One of the page's requests."""

    url: str
    kind: str
    is_needed: bool
    """The page is not whole without it."""
    began_at: float
    cookies: str = ""
    """Those that the browser would send."""
    is_sent: bool = False
    answer: Answer | None = None

    def note_sending(self, request: Request) -> None:
        self.is_sent = True
        if self.cookies and request.url == self.url:
            _add_cookies(request, self.cookies)

    @property
    def is_data(self) -> bool:
        return self.kind in _DATA

    @property
    def is_input(self) -> bool:
        """Whether the page's text may depend on it."""
        return self.kind != "stylesheet" and not is_analytics(self.url)

    @property
    def is_awaited(self) -> bool:
        return self.is_needed or (self.is_data and self.is_input)

    @property
    def failure(self) -> str | None:
        if not self.answer:
            return f"its request for {self.url} got no answer in time"
        # A server that gives the shell for any path gives it for a missing script too.
        is_html = self.kind == "script" and self.answer.body[:100].lstrip().lower().startswith(b"<!doctype")
        cause = self.answer.failure or ("it answers with HTML" if is_html else None)
        return cause and f"its request for {self.url} failed: {cause}"


class Traffic:
    """The requests of one page in one tab."""

    def __init__(self, shell: Shell, access: Access, downloads: Downloads, body_limit: int) -> None:
        self.leaves_for: str | None = None
        """The URL that the page has sent the browser to."""
        self._shell = shell
        self._access = access
        self._downloads = downloads
        self._body_limit = body_limit
        self._calls: list[_Call] = []
        self._tasks: dict[tuple[str, str, bytes | None], asyncio.Task[Answer]] = {}
        self._refusals: list[str] = []
        self._announced: dict[str, str] = {}
        """The URLs of the requests that the page has begun and not yet read, by Chromium's id."""
        self._handled_at: dict[str, float] = {}
        self._has_shell = False

    @contextmanager
    def watching(self, tab: Tab) -> Iterator[None]:
        """Chromium announces a request at once, while it takes a moment to reach `answer`."""
        listeners: list[tuple[Any, str, Any]] = [
            (tab.session, "Network.requestWillBeSent", self._announce),
            (tab.session, "Network.loadingFinished", self._forget),
            (tab.session, "Network.loadingFailed", self._forget),
            (tab.session, "Network.webSocketCreated", self._note_socket),
        ]
        for source, event, listener in listeners:
            source.on(event, listener)
        try:
            yield
        finally:
            for source, event, listener in listeners:
                source.remove_listener(event, listener)

    async def answer(self, route: Route) -> None:
        request = route.request
        with suppress(Error):
            if request.is_navigation_request():
                await self._navigate(route)
            elif (answer := await self._answer_to(request)) and answer.status:
                await route.fulfill(status=answer.status, headers=answer.headers, body=answer.body)
            else:
                await route.abort()
        self._handled_at.setdefault(_plain(request.url), time.monotonic())

    @property
    def activity(self) -> tuple[int, int]:
        """It changes whenever a request begins or ends."""
        return len(self._calls), sum(call.answer is None for call in self._calls)

    @property
    def is_held_back(self) -> bool:
        """Whether a request waits for its host's pace, which is no fault of the page."""
        return any(call.is_awaited and not (call.answer or call.is_sent) for call in self._calls)

    @property
    def lacks_a_script(self) -> bool:
        return any(call.is_needed and not call.is_data and call.answer is None for call in self._calls)

    @property
    def has_open_requests(self) -> bool:
        return any(call.answer is None for call in self._calls)

    def is_busy(self, now: float) -> bool:
        """Whether a request is under way that is worth waiting for."""
        open_calls = [call for call in self._calls if call.answer is None]
        if any(call.is_awaited or now - call.began_at < _SECONDS_FOR_OTHERS for call in open_calls):
            return True
        unread = set(self._announced.values()) - {_plain(call.url) for call in open_calls}
        return any(now - self._handled_at.get(url, now) < _SECONDS_TO_READ for url in unread)

    @property
    def failure(self) -> str | None:
        """Why the page cannot be whole."""
        if len(self._calls) >= _MOST_REQUESTS:
            return f"it makes more than {_MOST_REQUESTS:,} requests"
        failed = (call for call in self._calls if call.is_needed and call.answer and call.answer.is_outage)
        return next((call.failure for call in failed), None)

    @property
    def request_error(self) -> str | None:
        """The failure that most likely explains a page without content."""
        calls = sorted(self._calls, key=lambda call: (not call.answer, not call.is_needed))
        return next(filter(None, [*(call.failure for call in calls), *self._refusals]), None)

    @property
    def inputs(self) -> dict[str, str | None]:
        """Scripts count by origin, as each build renames them. Data that was deleted has not failed."""
        found: dict[str, str | None] = {}
        for call in self._calls:
            is_deleted = call.is_data and call.answer and call.answer.status in (404, 410)
            if call.is_input and not is_deleted:
                name = short_hash(call.url.partition("?")[0] if call.is_data else origin_of(call.url))
                found[name] = found.get(name) or call.failure
        return found

    @property
    def data_status(self) -> int | None:
        """The 4xx of the page's own data, if no request that is named like the page fared better."""
        named = (call for call in self._calls if call.is_data and is_named_like(self._shell.url, call.url))
        statuses = [(call.answer and call.answer.status) or 0 for call in named]
        return statuses[0] if statuses and all(400 <= each < 500 for each in statuses) else None

    @property
    def _is_signed_in(self) -> bool:
        credentials = self._access.credentials
        return bool(credentials and (credentials.has_session or credentials.url_login))

    async def _navigate(self, route: Route) -> None:
        """Only the shell is ever shown. With 204, a frame stays empty and the page stays where it is."""
        request, shell = route.request, self._shell
        if request.frame.parent_frame is None:
            if not self._has_shell or identity(request.url) == without_route(shell.url):
                self._has_shell = True
                await route.fulfill(headers=shell.headers, body=shell.body)
                return
            if request.method == "GET":
                self.leaves_for = request.url
        await route.fulfill(status=204)

    async def _answer_to(self, request: PageRequest) -> Answer | None:
        url, method, body, kind = request.url, request.method, request.post_data_buffer, request.resource_type
        if kind not in _FILES + _DATA or not identity(url) or len(self._calls) >= _MOST_REQUESTS:
            return None
        reads = only_reads(method, body)
        if not reads and (method != "POST" or self._is_signed_in):
            self._refusals.append(f"its {method} to {url} was not sent, as it might change something")
            return None
        page = self._shell.url
        is_own_data = kind in _DATA and url.startswith(origin_of(page) + "/")
        cookies = request.headers.get("cookie", "") if is_own_data else ""
        # A page that polls is given its first answer again, so it settles and costs the host nothing.
        key = method, _plain(url), body
        if key in self._tasks:
            return await asyncio.shield(self._tasks[key])
        is_needed = reads and (is_own(page, url) or (kind in _DATA and is_named_like(page, url)))
        call = _Call(url, kind, is_needed, time.monotonic(), cookies)
        self._calls.append(call)
        self._tasks[key] = self._start(call, self._request_for(call, request))
        call.answer = await asyncio.shield(self._tasks[key])
        self._handled_at[_plain(url)] = time.monotonic()
        return call.answer

    def _start(self, call: _Call, request: Request) -> asyncio.Task[Answer]:
        if call.is_data:
            return self._downloads.start(request)
        key = self._shell.site, self._access.trusted, request.headers.get("Origin"), call.url
        return self._downloads.start_once(key, request, keeps_outage=not call.is_needed)

    def _request_for(self, call: _Call, asked: PageRequest) -> Request:
        request = build_request(
            call.url,
            self._access,
            body_limit=self._body_limit,
            meta={} if call.is_needed else {"dont_retry": True, "download_timeout": _TIMEOUT_FOR_OTHERS},
            method=asked.method,
            body=asked.post_data_buffer,
            # Ahead of further shells, which would only wait for a tab.
            priority=1,
        )
        for name, value in asked.headers.items():
            if not _NOT_PASSED_ON.fullmatch(name):
                request.headers.setdefault(name, value)
        ON_SENDING.set(request, call.note_sending)
        return request

    def _announce(self, event: dict[str, Any]) -> None:
        url = event["request"]["url"]
        if event.get("type", "").lower() in _FILES + _DATA and url.startswith("http"):
            self._announced[event["requestId"]] = _plain(url)

    def _forget(self, event: dict[str, Any]) -> None:
        self._announced.pop(event["requestId"], None)

    def _note_socket(self, _: object) -> None:
        self._refusals.append("its WebSocket was refused")


def _add_cookies(request: Request, cookies: str) -> None:
    """Adds a page's cookies to the crawler's, which win. They enter no jar, so no other page gets them."""
    sent = (header_value(request.headers, "Cookie") or "").split("; ")
    names = {each.partition("=")[0] for each in sent}
    added = [each for each in cookies.split("; ") if each.partition("=")[0] not in names]
    request.headers["Cookie"] = "; ".join(filter(None, sent + added))


def _plain(url: str) -> str:
    """The URL without a time or a random number that only serves to get past caches."""
    return _CACHE_BUSTER.sub("", url)
