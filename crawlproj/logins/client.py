"""The requests that a session makes for itself: to log in, and to see whether it still is logged in."""

import asyncio
from typing import NamedTuple

from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.cookies import CookieJar

from crawlproj.common.http import REDIRECT_STATUSES, Outcome, header_value, outcome_of
from crawlproj.common.urls import host_of, identity, location_target, origin_of
from crawlproj.errors import CrawlError
from crawlproj.fetching.credentials import Credentials, Pairs
from crawlproj.fetching.failures import CUT_OFF, RequestBlocked, describe
from crawlproj.fetching.meta import TRUSTED, MetaKey
from crawlproj.fetching.pacing import LONGEST_WAIT
from crawlproj.fetching.requests import Access, build_request
from crawlproj.fetching.scheduler import HostScheduler
from crawlproj.logins.actions import logs_out
from crawlproj.logins.forms import FormError, LoginPage, Submission
from crawlproj.logins.signs import Sign, offers_logout, signs_of_page, signs_of_redirect

OWN_JAR = MetaKey[CookieJar]("crawl_own_jar")
"""The cookies of a request that a session makes for itself."""
_MOST_REDIRECTS = 10
_REPEATING_REDIRECTS = (307, 308)


class SessionError(RequestBlocked):
    """Credentials do not work, so nothing more is asked with them. The message follows the site's name."""

    def __init__(self, cause: str, *, is_final: bool = False) -> None:
        super().__init__("", cause)
        self.args = (cause,)
        self.is_final = is_final
        """The site has refused the password. To try it again might lock the account."""


class OutageError(Exception):
    """A request got no answer, or one that says "not now"."""


class Look(NamedTuple):
    """What one page shows of a session."""

    signs: Sign
    offers_logout: bool = False


class LoginForm(NamedTuple):
    """What is typed into a login form, with references resolved."""

    url: str
    user: str | None
    password: str
    fields: Pairs


class Client:
    """Sends these requests past the host's queue, as pages that wait for them may hold all its places."""

    def __init__(self, crawler: Crawler, credentials: Credentials) -> None:
        self._crawler = crawler
        self._credentials = credentials

    async def look_at(self, url: str, jar: CookieJar) -> Look:
        """Follows a page's redirects within the origin. Raises OutageError."""
        for _ in range(_MOST_REDIRECTS):
            response = await self._send(url, jar)
            signs, target = signs_in(response, self._credentials), _target_of(response)
            if (
                not target
                or Sign.TO_LOGIN in signs
                or not self._credentials.are_for(target)
                or logs_out(target)
            ):
                break
            url = target
        return Look(signs, offers_logout(response.body))

    async def log_in(self, form: LoginForm, jar: CookieJar) -> str | None:
        """Posts the form. Returns the site's complaint, if it made one without refusing outright.

        Raises SessionError and OutageError.
        """
        response = await self._follow(form.url, jar)
        page = _page_of(response)
        if not page.has_form and self._credentials.cookies:
            return None
        try:
            if not page.has_form and outcome_of(response.status) is not Outcome.PAGE:
                raise FormError(f"it answers {response.status}")
            submission = page.fill(form.user, form.password, form.fields)
        except FormError as error:
            raise SessionError(f"cannot log in at {form.url}: {error}") from None
        answer = await self._follow(submission.url, jar, submission._replace(url=response.url))
        after = _page_of(answer)
        message = next((f'"{each}"' for each in after.messages if each not in page.messages), None)
        message = message and message.replace(form.password, "***")
        is_refused = outcome_of(answer.status) is Outcome.REFUSED and answer.request and answer.request.body
        if is_refused or (after.has_form and not offers_logout(answer.body)):
            otherwise = f"it answers {answer.status}" if is_refused else "it shows the form again"
            raise refusal(message or otherwise)
        return message

    async def _follow(self, url: str, jar: CookieJar, posted: Submission | None = None) -> Response:
        """`posted` is a form's body, with the URL of the page that it is on."""
        trusted = True
        for _ in range(_MOST_REDIRECTS):
            if posted:
                self._refuse_other_origins(url)
            response = await self._send(url, jar, posted, trusted=trusted or self._is_named(url))
            if not (target := _target_of(response)):
                return response
            url, trusted = target, bool(TRUSTED.get(response))
            posted = posted if response.status in _REPEATING_REDIRECTS else None
        raise SessionError("cannot log in: the login redirects without end")

    def _is_named(self, url: str) -> bool:
        origins = (self._credentials.origin, origin_of(self._credentials.login or self._credentials.home))
        return (identity(url) or "").startswith(tuple(f"{origin}/" for origin in origins))

    def _refuse_other_origins(self, url: str) -> None:
        if not self._is_named(url):
            where = origin_of(normal) if (normal := identity(url)) else "no web address"
            raise SessionError(
                f"cannot log in: the password would go to {where}. If that is right, give its page as login="
            )

    async def _send(
        self, url: str, jar: CookieJar, posted: Submission | None = None, *, trusted: bool = True
    ) -> Response:
        request = build_request(
            url.partition("#")[0],
            Access(trusted=trusted, credentials=self._credentials),
            body_limit=self._crawler.settings.getint("DOWNLOAD_MAXSIZE"),
            meta={
                "dont_redirect": True,
                "dont_cache": True,
                "allow_offsite": True,
                "dont_retry": bool(posted),
            },
        )
        if posted:
            request = request.replace(method="POST", body=posted.body)
            request.headers["Content-Type"] = "application/x-www-form-urlencoded"
            request.headers.update({"Origin": origin_of(identity(posted.url) or url), "Referer": posted.url})
        OWN_JAR.set(request, jar)
        await self._keep_pace(url)
        try:
            response = await self._crawler.engine.download_async(request)
        except CrawlError:
            raise
        except Exception as error:
            raise OutageError(describe(error)) from None
        if outcome_of(response.status) is Outcome.FAILED or "dataloss" in response.flags:
            raise OutageError(CUT_OFF if "dataloss" in response.flags else f"it answers {response.status}")
        return response

    async def _keep_pace(self, url: str) -> None:
        if isinstance(scheduler := self._crawler.engine.scheduler, HostScheduler):
            host = scheduler.hosts[host_of(url)]
            if host.long_pause:
                raise OutageError(f"it {host.long_pause}")
            await asyncio.sleep(host.pause_left)
            if 0 < host.crawl_delay < LONGEST_WAIT:
                scheduler.hosts.pause(host, host.crawl_delay)


def refusal(cause: str) -> SessionError:
    return SessionError(f"refuses the login: {cause}", is_final=True)


def signs_in(response: Response, credentials: Credentials) -> Sign:
    url = identity(response.url) or response.url
    if target := _target_of(response):
        return signs_of_redirect(url, response.status, target, credentials.login)
    content_type = header_value(response.headers, "Content-Type")
    return signs_of_page(url, response.status, content_type, response.body, credentials.login)


def _target_of(response: Response) -> str | None:
    location = response.headers.get("Location") if response.status in REDIRECT_STATUSES else None
    return location_target(response.url, location) if location else None


def _page_of(response: Response) -> LoginPage:
    return LoginPage(response.url, header_value(response.headers, "Content-Type"), response.body)
