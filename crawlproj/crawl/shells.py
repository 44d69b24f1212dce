"""Has shells rendered, and turns what the browser saw into a response like any other."""

import logging
from dataclasses import replace
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple

from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from crawlproj.common.extras import INSTALL_CHROMIUM, Extra
from crawlproj.common.http import header_value
from crawlproj.common.text import printable
from crawlproj.common.urls import page_identity
from crawlproj.content import pool
from crawlproj.content.document import Source
from crawlproj.content.html import is_html, is_rendered, rendered_type
from crawlproj.content.shells import holds_a_shell, is_unfilled, says_little, says_the_same
from crawlproj.crawl.stored_pages import StoredPages
from crawlproj.fetching.meta import TRUSTED
from crawlproj.fetching.rendering import NoBrowserError, Render, Rendering, RenderingError, Shell
from crawlproj.sites.frontier import Claim
from crawlproj.store.thread import StoreThread

if TYPE_CHECKING:
    from crawlproj.fetching.browser.renderer import Renderer

logger = logging.getLogger(__name__)

# They describe the shell, and say nothing about the content.
_OF_THE_SHELL = ("ETag", "Last-Modified", "Content-Length", "Refresh")
_INPUTS = b"<!-- crawlproj inputs: "


class Rendered(NamedTuple):
    """What a page would have answered, had the server done the work of its scripts."""

    response: Response
    request_error: str | None
    """Something that failed, and that the page may or may not have needed."""


class Shells:
    """One process's way to the browser, which is imported and started for the first shell."""

    def __init__(self, crawler: Crawler, store: StoreThread, *, accepts: bool) -> None:
        self._accepts = accepts
        self._crawler = crawler
        self._stored = StoredPages(store)
        self._has_warned = False

    async def render(self, response: Response, claim: Claim) -> Rendered:
        """Raises RenderingError, NoBrowserError or CrawlEndingError."""
        rendering = await self._rendering_of(response, claim)
        url = page_identity(rendering.url, has_id_anchors=rendering.has_id_anchors)
        # An app may add parameters to its own address, which is no move.
        has_moved = url and url.partition("?")[0] != claim.page_url.partition("?")[0]
        names_an_anchor = page_identity(claim.url, has_id_anchors=rendering.has_id_anchors) != claim.page_url
        if url and (rendering.html is None or has_moved or names_an_anchor):
            return Rendered(response.replace(status=HTTPStatus.FOUND.value, headers={"Location": url}), None)
        source = _source_of(rendering)
        if rendering.data_status and await pool.call(says_little, source):
            return Rendered(response.replace(status=rendering.data_status, body=b""), None)
        had_content = is_rendered(claim.content_type) and claim.is_live
        if (
            (rendering.request_error or had_content)
            and await _is_empty(rendering)
            and not await self._was_empty(claim)
        ):
            raise RenderingError(rendering.request_error or "its scripts leave it empty")
        if had_content and not self._accepts:
            await self._refuse_a_partial_page(rendering, claim)
        headers = response.headers.copy()
        for name in _OF_THE_SHELL:
            headers.pop(name, None)
        headers["Content-Type"] = source.content_type
        return Rendered(
            HtmlResponse(
                response.url,
                status=response.status,
                headers=headers,
                body=source.body + _note_of_inputs(rendering),
                request=response.request,
            ),
            rendering.request_error,
        )

    async def stored_shell(self, claim: Claim) -> Source | None:
        """The stored copy, if that is a shell which was never rendered."""
        if not claim.digest or is_rendered(claim.content_type) or claim.render is Render.NEVER:
            return None
        source = await self._stored.source(claim)
        if not (source and is_html(source.content_type, source.body)):
            return None
        return source if claim.render is Render.ALWAYS or await pool.call(holds_a_shell, source) else None

    async def _refuse_a_partial_page(self, rendering: Rendering, claim: Claim) -> None:
        """Raises RenderingError if the text has changed while an input of the stored copy has failed."""
        failed = {name: error for name, error in rendering.inputs.items() if error}
        if not (failed and (old := await self._stored.source(claim))):
            return
        noted = old.body.rpartition(_INPUTS)[2].split() if _INPUTS in old.body else []
        error = next((error for name, error in failed.items() if name.encode() in noted), None)
        new = old._replace(body=rendering.html or b"", filter=claim.filter)
        if error and not await pool.call(says_the_same, old._replace(filter=claim.filter), new):
            raise RenderingError(error)

    async def _was_empty(self, claim: Claim) -> bool:
        if not is_rendered(claim.content_type):
            return False
        source = await self._stored.source(claim)
        return bool(source and await pool.call(is_unfilled, source))

    async def _rendering_of(self, response: Response, claim: Claim) -> Rendering:
        try:
            if not (renderer := self._renderer):
                command = f"{Extra.BROWSER.install_command} && {INSTALL_CHROMIUM}"
                raise NoBrowserError(f"rendering needs the browser extra: {command}")
            from crawlproj.fetching.browser.downloads import headers_of

            headers = headers_of(response) | {
                "content-type": header_value(response.headers, "Content-Type") or "text/html"
            }
            shell = Shell(claim.page_url, headers, response.body, claim.wait_for, claim.site_id)
            # As with links, only a page that came from a private address may lead to one.
            access = replace(claim.access, trusted=bool(TRUSTED.get(response)))
            return await renderer.render(shell, access, response, _is_empty)
        except NoBrowserError as error:
            if not self._has_warned:
                logger.warning("%s", printable(f"No browser can be started: {error}"))
            self._has_warned = True
            raise

    @cached_property
    def _renderer(self) -> "Renderer | None":
        try:
            from crawlproj.fetching.browser.renderer import Renderer
        except ImportError:
            return None
        return Renderer(self._crawler)


def _note_of_inputs(rendering: Rendering) -> bytes:
    """A comment for the end of the copy, which names the inputs that worked."""
    names = sorted(name for name, error in rendering.inputs.items() if not error)
    return _INPUTS + " ".join(names).encode() + b" -->" if names else b""


def _source_of(rendering: Rendering) -> Source:
    return Source(
        rendering.url, rendered_type(has_id_anchors=rendering.has_id_anchors), rendering.html or b""
    )


async def _is_empty(rendering: Rendering) -> bool:
    return bool(await pool.call(is_unfilled, _source_of(rendering)))
