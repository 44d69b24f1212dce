"""Starts Chromium, and lends out a few tabs of it."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from playwright.async_api import Browser, CDPSession, Error, Page, Playwright, Route, async_playwright

from crawlproj.common.extras import INSTALL_CHROMIUM
from crawlproj.fetching.rendering import NoBrowserError

_TABS = 4
_PAGES_OF_A_TAB = 50
"""A tab is then replaced, which frees whatever its pages have leaked."""
_SECONDS_TO_CLOSE = 10
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# What is not intercepted, such as a WebSocket, is left with a proxy whose name does not resolve.
_WITHOUT_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--proxy-server=http://no-network.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--disable-quic",
    "--dns-prefetch-disable",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_UNWANTED_FEATURES = (
    # With several tabs, each page would start a spare process that is never used.
    "SpareRendererForSitePerProcess",
    # Each window would render its address bar in a process of its own.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "PreloadTopChromeWebUI"),
    # This list replaces Playwright's, of which these matter here.
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "PaintHolding", "DestroyProfileOnBrowserClose"),
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "AvoidCorsURLLoaderRestartOnRedirect", "OptimizationHints"),
    *("ThirdPartyStoragePartitioning", "LensOverlay", "MediaRouter", "Translate", "AimEnabled"),
)
_LEAN = (
    f"--disable-features={','.join(_UNWANTED_FEATURES)}",
    "--blink-settings=imagesEnabled=false",
    "--disable-remote-fonts",
    "--disable-gpu",
)


@dataclass(slots=True, eq=False)
class Tab:
    """A tab with cookies and storage of its own, which only ever shows pages of one owner."""

    owner: Hashable
    page: Page
    session: CDPSession
    answer: Callable[[Route], Awaitable[None]] = Route.abort
    """It is given each request that the tab makes."""
    uses: int = 0
    is_reusable: bool = False
    """Whoever borrows it sets this, once it has left its page in good order."""


class Chromium:
    """One process's browser. Playwright talks to it through a pipe, and ends it when this process dies."""

    def __init__(self, user_agent: str | None) -> None:
        self._user_agent = user_agent
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._failure: str | None = None
        self._starting = asyncio.Lock()
        self._room = asyncio.Semaphore(_TABS)
        self._idle: list[Tab] = []
        self._lent = 0

    @asynccontextmanager
    async def tab(self, owner: Hashable) -> AsyncIterator[Tab]:
        """Waits for a tab. Raises NoBrowserError."""
        async with self._room:
            self._lent += 1
            tab = None
            try:
                tab = await self._take(owner)
                tab.uses, tab.is_reusable = tab.uses + 1, False
                yield tab
            finally:
                self._lent -= 1
                if tab and tab.is_reusable and tab.uses < _PAGES_OF_A_TAB:
                    self._idle.append(tab)
                elif tab:
                    await _close(tab)

    async def close(self) -> None:
        with suppress(Exception):
            async with asyncio.timeout(_SECONDS_TO_CLOSE):
                if self._browser:
                    await self._browser.close()
                if self._playwright:
                    await self._playwright.stop()

    async def _take(self, owner: Hashable) -> Tab:
        browser = await self._running()
        if tab := next((each for each in self._idle if each.owner == owner), None):
            self._idle.remove(tab)
            return tab
        if self._idle and len(self._idle) + self._lent > _TABS:
            await _close(self._idle.pop(0))
        context = await browser.new_context(
            user_agent=self._user_agent,
            accept_downloads=False,
            service_workers="block",
            reduced_motion="reduce",
            # Dates and numbers must not change with the machine that crawls.
            timezone_id="UTC",
            locale="en-US",
        )
        context.set_default_timeout(0)
        await context.add_init_script((files(__package__) / "page.js").read_text())
        page = await context.new_page()
        page.on("popup", lambda popup: popup.close())
        session = await context.new_cdp_session(page)
        await session.send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0})
        tab = Tab(owner, page, session)
        page.on("crash", lambda _: _close(tab))
        await page.route("**/*", lambda route: tab.answer(route))
        return tab

    async def _running(self) -> Browser:
        """The browser, which is started again if it has crashed."""
        async with self._starting:
            if not (self._failure or (self._browser and self._browser.is_connected())):
                self._idle.clear()
                await self.close()
                try:
                    self._playwright = await async_playwright().start()
                    self._browser = await _launch(self._playwright)
                except (Error, OSError) as error:
                    self._failure = str(error).partition("\n")[0]
                    if "Executable doesn't exist" in self._failure:
                        self._failure = f"rendering needs Chromium: {INSTALL_CHROMIUM}"
            if self._failure or not self._browser:
                raise NoBrowserError(self._failure)
            return self._browser


async def _launch(playwright: Playwright) -> Browser:
    has_own = Path(playwright.chromium.executable_path).exists()
    program = None if has_own else next(filter(None, map(shutil.which, _PROGRAMS)), None)

    async def launch(*, sandbox: bool) -> Browser:
        return await playwright.chromium.launch(
            executable_path=program,
            args=[*_WITHOUT_NETWORK, *_LEAN],
            chromium_sandbox=sandbox,
            handle_sigint=False,
        )

    # Chromium has no sandbox for root, nor where the system forbids user namespaces.
    if os.geteuid() != 0:
        try:
            return await launch(sandbox=True)
        except Error as error:
            if not any(word in str(error).lower() for word in ("sandbox", "namespace")):
                raise
    return await launch(sandbox=False)


async def _close(tab: Tab) -> None:
    with suppress(Error, TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_CLOSE):
            await tab.page.context.close()
