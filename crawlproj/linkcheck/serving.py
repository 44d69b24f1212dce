"""Answers the requests for a folder's URLs from its files, with no port and no name look-up."""

import mimetypes
import re
from http import HTTPStatus

from scrapy import Request
from scrapy.http import Response

from crawlproj.common.urls import host_of
from crawlproj.content import pool
from crawlproj.crawl.claims import CLAIM
from crawlproj.extensions import Component
from crawlproj.fetching.failures import RequestBlocked
from crawlproj.fetching.meta import TRUSTED
from crawlproj.linkcheck.folders import ENDINGS_WITH_LINKS, Folder, Refusal, is_markdown, is_page
from crawlproj.linkcheck.markdown_pages import MARKDOWN_PAGE_TYPE, markdown_page
from crawlproj.linkcheck.plan import Plan
from crawlproj.linkcheck.spider import CheckingSpider

_READ = (*ENDINGS_WITH_LINKS, ".svg")
# On GitHub, this shows a Markdown file's source, whose fragments are line numbers.
_AS_SOURCE = re.compile(r"\?(?:.*&)?plain=1(?:&|$)")
# No fragment is judged in a file of this type.
_UNREAD_TYPE = "application/x-unread"
_TYPES = {".htm": "text/html", ".xhtml": "application/xhtml+xml", ".mjs": "text/javascript"}


class FolderMiddleware(Component):
    """Stands in for the static host of each folder, and keeps an offline check from other hosts.

    A download handler would come too late: a host's name is looked up before that.
    """

    @property
    def _plan(self) -> Plan:
        assert isinstance(self._crawler.spider, CheckingSpider)
        return self._crawler.spider.plan

    async def process_request(self, request: Request) -> Response | None:
        if folder := self._plan.targets.folder_at(request.url):
            # The user's own files may lead to a private address, as a start URL on one may.
            TRUSTED.set(request, True)
            return await self._answer(folder, request)
        if not self._plan.may_ask(request.url):
            raise RequestBlocked(host_of(request.url), "is not asked under --offline")
        return None

    async def _answer(self, folder: Folder, request: Request) -> Response:
        url, is_for_a_browser = request.url, CLAIM.get(request) is None
        found = folder.find(url)
        # The file's rules are for others' crawlers.
        if is_for_a_browser and url == f"{folder.origin}/robots.txt":
            return Response(url, HTTPStatus.NOT_FOUND.value)
        if isinstance(found, Refusal):
            return Response(url, found.status.value)
        if is_for_a_browser:
            return await self._file(folder, found, url, as_it_is=True)
        if not found.lower().endswith(_READ) or (is_markdown(found) and _AS_SOURCE.search(url)):
            return Response(url, headers={"Content-Type": _UNREAD_TYPE}, flags=["download_stopped"])
        if is_page(found) and url != folder.url_of(found):
            # So a page is read once, however its links spell it.
            return Response(url, HTTPStatus.MOVED_PERMANENTLY.value, {"Location": folder.url_of(found)})
        return await self._file(folder, found, url, as_it_is=False)

    async def _file(self, folder: Folder, name: str, url: str, *, as_it_is: bool) -> Response:
        path, largest = folder.root / name, self._crawler.settings.getint("DOWNLOAD_MAXSIZE")
        try:
            if 0 < largest < path.stat().st_size:
                return _unread(folder, name, url, "it is larger than DOWNLOAD_MAXSIZE")
            body = path.read_bytes()
        except OSError as error:
            return _unread(folder, name, url, error.strerror or "")
        if as_it_is or not is_markdown(name):
            return Response(url, headers={"Content-Type": content_type_of(name)}, body=body)
        if (page := await pool.call(markdown_page, body, None if folder.base_url else name)) is None:
            return _unread(folder, name, url, "its Markdown takes too much time or memory")
        return Response(url, headers={"Content-Type": MARKDOWN_PAGE_TYPE}, body=page)


def content_type_of(name: str) -> str:
    ending = "." + name.rpartition(".")[2].lower()
    return _TYPES.get(ending) or mimetypes.types_map.get(ending, _UNREAD_TYPE)


def _unread(folder: Folder, name: str, url: str, cause: str) -> Response:
    folder.unread[name] = cause
    return Response(url, HTTPStatus.FORBIDDEN.value)
