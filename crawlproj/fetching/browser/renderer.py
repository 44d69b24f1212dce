"""Shows a shell in a tab, waits until it has settled, and takes its DOM."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from playwright.async_api import Error, Route
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawlproj.common.urls import origin_of
from crawlproj.fetching.browser.chromium import Chromium, Tab
from crawlproj.fetching.browser.downloads import Downloads
from crawlproj.fetching.browser.traffic import Traffic
from crawlproj.fetching.large_bodies import BODY_BUDGET
from crawlproj.fetching.rendering import CrawlEndingError, Rendering, RenderingError, Shell
from crawlproj.fetching.requests import Access

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_WATCH_SECONDS = 0.1
_SECONDS_AFTER_A_MATCH = 2
_SECONDS_OF_EMPTINESS = 1
_SECONDS_OF_LOADING = 5
"""How long a spinner is given while nothing happens. Some never go away."""
_SECONDS_TO_LEAVE = 5
_CRASHED = "it crashed the browser"
_BLANK = "/.crawlproj-blank"

IsEmpty = Callable[[Rendering], Awaitable[bool]]


class Renderer:
    """Renders one process's pages."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._limit = crawler.settings.getfloat("CRAWL_RENDER_TIMEOUT")
        self._largest = crawler.settings.getint("DOWNLOAD_MAXSIZE")
        self._chromium = Chromium(crawler.settings.get("USER_AGENT"))
        self._downloads = Downloads(crawler)
        crawler.signals.connect(self._chromium.close, signals.spider_closed)

    async def render(self, shell: Shell, access: Access, response: Response, is_empty: IsEmpty) -> Rendering:
        """Raises RenderingError, NoBrowserError or CrawlEndingError."""
        try:
            with self._making_room_for(response):
                async with self._chromium.tab((shell.site, origin_of(shell.url))) as tab:
                    self._raise_if_ending()
                    traffic = Traffic(shell, access, self._downloads, self._largest)
                    rendering = await self._within_limit(_Showing(tab, shell, access, traffic, is_empty))
                    await _leave(tab, origin_of(shell.url))
        except Error as error:
            self._raise_if_ending()
            logger.debug("Rendering %s: %s", shell.url, error)
            cause = error.message.partition("\n")[0]
            is_crash = "crash" in cause or "closed" in cause
            raise RenderingError(_CRASHED if is_crash else f"in the browser, {cause}") from None
        if self._largest and len(rendering.html or b"") > self._largest:
            raise RenderingError("it is larger than DOWNLOAD_MAXSIZE once it is rendered")
        return rendering

    async def _within_limit(self, showing: "_Showing") -> Rendering:
        """The clock is kept out here, as a page in an endless loop answers no call."""
        task, left = asyncio.create_task(showing.run()), self._limit
        try:
            while not (await asyncio.wait([task], timeout=_WATCH_SECONDS))[0]:
                self._raise_if_ending()
                left -= 0 if showing.traffic.is_held_back else _WATCH_SECONDS
                if left <= 0:
                    raise RenderingError(f"{showing.awaited} within {self._limit:g} s")
            return task.result()
        finally:
            task.cancel()

    def _raise_if_ending(self) -> None:
        """An engine that is closing sends no more requests, but waits for this page."""
        slot = self._crawler.engine._slot
        if slot is None or slot.closing is not None:
            raise CrawlEndingError

    @contextmanager
    def _making_room_for(self, response: Response) -> Iterator[None]:
        """Scrapy stops downloading while responses pile up, but these wait for downloads themselves."""
        slot = self._crawler.engine.scraper.slot
        assert slot
        assert response.request
        if budget := BODY_BUDGET.get(response):
            budget.settle(response.request, 0)
        size = max(len(response.body), slot.MIN_RESPONSE_SIZE)
        slot.max_active_size += size
        try:
            yield
        finally:
            slot.max_active_size -= size


class _Showing:
    """One page in one tab."""

    def __init__(self, tab: Tab, shell: Shell, access: Access, traffic: Traffic, is_empty: IsEmpty) -> None:
        self.traffic = traffic
        self._tab = tab
        self._shell = shell
        self._access = access
        self._is_empty = is_empty
        self._matched_at: float | None = None
        self._active_at = time.monotonic()

    @property
    def awaited(self) -> str:
        """What has not happened yet."""
        is_unmatched = self._shell.wait_for and self._matched_at is None
        return "wait_for found nothing" if is_unmatched else "it did not settle"

    async def run(self) -> Rendering:
        tab = self._tab
        await self._sign_in()
        tab.answer = self.traffic.answer
        with self.traffic.watching(tab):
            await tab.page.goto(self._shell.url, wait_until="commit")
            while True:
                try:
                    if rendering := await self._look():
                        return rendering
                except Error as error:
                    # The page has reloaded itself.
                    if "navigat" not in error.message:
                        raise
                await asyncio.sleep(_POLL_SECONDS)

    async def _sign_in(self) -> None:
        """Gives the page the cookies and the localStorage of a saved state."""
        if not (credentials := self._access.credentials) or not credentials.are_for(self._shell.url):
            return
        state, tab = credentials.saved_state(), self._tab
        await tab.page.context.add_cookies(
            [
                {"name": each.name, "value": each.value, "url": credentials.origin}
                for each in state.script_cookies
            ]
        )
        if state.local_storage:
            await _show_blank(tab, credentials.origin)
            fill = "items => { for (const [name, value] of items) localStorage.setItem(name, value); }"
            await tab.page.evaluate(fill, [list(item) for item in state.local_storage.items()])

    async def _look(self) -> Rendering | None:
        """The result, or None if it is too early for that."""
        traffic, wait_for = self.traffic, self._shell.wait_for
        if self._tab.page.is_closed():
            raise RenderingError(_CRASHED)
        before, was_busy = traffic.activity, traffic.is_busy(time.monotonic())
        state = None if was_busy and not wait_for else await self._call("state", wait_for)
        now = time.monotonic()
        if traffic.leaves_for:
            return Rendering(traffic.leaves_for)
        if traffic.failure:
            raise RenderingError(traffic.failure)
        if state and state["has_match"]:
            self._matched_at = self._matched_at or now
        if not state or state["is_busy"] or was_busy or traffic.activity != before or traffic.is_busy(now):
            self._active_at = now
            is_overruled = self._matched_at and now - self._matched_at > _SECONDS_AFTER_A_MATCH
            return await self._snapshot() if is_overruled and not traffic.lacks_a_script else None
        if wait_for and not traffic.data_status:
            return await self._snapshot() if self._matched_at else None
        may_fill = state["has_timers"] or traffic.has_open_requests
        is_loading = state["shows_loading"] and (may_fill or state["has_worker"])
        if is_loading and now - self._active_at < _SECONDS_OF_LOADING:
            return None
        rendering = await self._snapshot()
        # A page that is still empty may be waiting for anything, such as a long timer or a worker.
        if (may_fill or now - self._active_at < _SECONDS_OF_EMPTINESS) and await self._is_empty(rendering):
            await asyncio.sleep(_WATCH_SECONDS)
            return None
        return rendering

    async def _snapshot(self) -> Rendering:
        found, traffic = await self._call("snapshot"), self.traffic
        html = str(found["html"]).encode(errors="replace")
        return Rendering(
            str(found["url"]),
            html,
            bool(found["has_id_anchors"]),
            traffic.data_status,
            traffic.request_error,
            traffic.inputs,
        )

    async def _call(self, function: str, argument: str | None = None) -> Any:
        return await self._tab.page.evaluate(f"argument => __crawlproj.{function}(argument)", argument)


async def _show_blank(tab: Tab, origin: str) -> None:
    """On the same origin, a tab keeps its process, which saves most of the time that a new one takes."""

    async def answer(route: Route) -> None:
        with suppress(Error):
            is_blank = route.request.url == origin + _BLANK
            await (route.fulfill(content_type="text/html", body="") if is_blank else route.abort())

    tab.answer = answer
    await tab.page.goto(origin + _BLANK, wait_until="commit")


async def _leave(tab: Tab, origin: str) -> None:
    """Ends the page's scripts and clears what they stored, so that no page depends on an earlier one."""
    with suppress(Error, TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_LEAVE):
            await _show_blank(tab, origin)
            await tab.page.evaluate("() => { sessionStorage.clear(); window.name = ''; }")
            cleared = {"origin": origin, "storageTypes": "cookies,local_storage,indexeddb,cache_storage"}
            await tab.session.send("Storage.clearDataForOrigin", cleared)
            tab.is_reusable = True
