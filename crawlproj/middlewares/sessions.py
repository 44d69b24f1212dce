"""Gives each request the credentials that are for its origin, and fetches logged-out answers again."""

from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.cookies import CookieJar

from crawlproj.common.urls import host_of, identity, origin_of
from crawlproj.crawl.claims import CLAIM
from crawlproj.extensions import Component
from crawlproj.fetching.credentials import Credentials
from crawlproj.fetching.failures import RequestBlocked
from crawlproj.fetching.meta import MetaKey
from crawlproj.fetching.requests import CREDENTIALS
from crawlproj.logins.actions import acts, logs_out
from crawlproj.logins.client import OWN_JAR, signs_in
from crawlproj.logins.sessions import Answer, Sessions
from crawlproj.logins.signs import OF_A_LOST_PAGE, REFUSAL, Sign

_MOST_REFETCHES = 8


class _Added(NamedTuple):
    """What one hop was given. A redirect or a retry copies it, so it is taken off again first."""

    jar: CookieJar
    replaced_headers: dict[str, list[bytes]]


class _Refetch(NamedTuple):
    times: int
    signs: Sign


_ADDED = MetaKey[_Added]("crawl_added")
_FIRST_HOP = MetaKey[tuple[str, CookieJar]]("crawl_first_hop")
_REFETCH = MetaKey[_Refetch]("crawl_refetch")


class CredentialsMiddleware(Component):
    """Adds headers, cookies and the proxy. It sees each hop, before Scrapy's cookies and proxy do."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._sessions = Sessions.of(crawler)
        self._keeps_cookies = crawler.settings.getbool("COOKIES_ENABLED")

    async def process_request(self, request: Request) -> None:
        if (credentials := CREDENTIALS.get(request)) is None:
            return
        _take_off(request)
        session, jar = self._sessions[credentials], OWN_JAR.get(request)
        is_for_login = jar is not None and _is_on_origin_of(request.url, credentials.login)
        if jar is None:
            _refuse_to_act(request, credentials)
            await session.ready()
            jar = session.jar
        if session.proxy:
            request.meta["proxy"] = session.proxy
        is_own = credentials.are_for(request.url)
        # Other origins get one of Scrapy's jars, which never holds the session.
        request.meta.update(dont_merge_cookies=is_own or is_for_login, cookiejar=credentials)
        if is_own or is_for_login:
            headers = session.headers if is_own else {}
            _ADDED.set(request, _Added(jar, {name: request.headers.getlist(name) for name in headers}))
            request.headers.update(headers)
            request.headers.pop("Cookie", None)
            jar.add_cookie_header(request)
        if is_own and not request.meta.get("redirect_urls"):
            _FIRST_HOP.set(request, (request.url, jar))

    def process_response(self, request: Request, response: Response) -> Response:
        added, credentials = _ADDED.get(request), CREDENTIALS.get(request)
        if added and credentials and (self._keeps_cookies or credentials.has_session):
            added.jar.extract_cookies(response, request)
        return response


class SessionMiddleware(Component):
    """Holds an answer that looks logged out until the session has been checked, and renewed if need be."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._sessions = Sessions.of(crawler)

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        credentials, first_hop = CREDENTIALS.get(request), _FIRST_HOP.get(request)
        if not (credentials and credentials.has_session and first_hop) or OWN_JAR.get(request) is not None:
            return response
        (url, jar), claim, before = first_hop, CLAIM.get(request), _REFETCH.get(request)
        if url.endswith("/robots.txt"):
            return response
        signs, was_live = signs_in(response, credentials), bool(claim and claim.is_live)
        if claim is None:
            # A sitemap, a feed or a page's data, whose redirects have been followed.
            signs &= REFUSAL | Sign.PASSWORD_FIELD
        elif not was_live and signs & OF_A_LOST_PAGE:
            signs &= ~OF_A_LOST_PAGE if signs & Sign.LOGIN_LINK else Sign.NONE
        answer = Answer(url, signs, jar, was_live, before.signs if before else None)
        if not await self._sessions[credentials].was_logged_out(answer):
            return response
        if before and before.times == _MOST_REFETCHES:
            raise RequestBlocked(host_of(url), "keeps ending the session")
        meta = {name: value for name, value in request.meta.items() if not name.startswith("redirect_")}
        again = request.replace(url=url, meta=meta)
        _REFETCH.set(again, _Refetch(before.times + 1 if before else 1, signs))
        return again


def _take_off(request: Request) -> None:
    if added := _ADDED.pop(request):
        request.headers.pop("Cookie", None)
        for name, values in added.replaced_headers.items():
            request.headers.pop(name, None)
            if values:
                request.headers.setlist(name, values)


def _is_on_origin_of(url: str, page: str | None) -> bool:
    return page is not None and (identity(url) or "").startswith(origin_of(page) + "/")


def _refuse_to_act(request: Request, credentials: Credentials) -> None:
    """The scope keeps such links out of the frontier. This stops the redirects that are followed at once."""
    url, claim = identity(request.url), CLAIM.get(request)
    if not (url and credentials.has_session and credentials.are_for(url)) or url == credentials.home:
        return
    if (url != claim.request_url and acts(url)) if claim else logs_out(url):
        raise RequestBlocked(host_of(url), "redirects to a link that logs out or acts")
