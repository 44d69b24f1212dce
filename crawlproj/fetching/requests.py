"""The request builder, and downloads that are awaited in place of a callback."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlproj.common.http import NOT_MODIFIED, REDIRECT_STATUSES, Outcome, header_value, outcome_of
from crawlproj.common.secrets import escaped
from crawlproj.common.urls import has_userinfo, origin_of, parse_address
from crawlproj.errors import CrawlError
from crawlproj.fetching.credentials import Credentials
from crawlproj.fetching.failures import CUT_OFF, RequestBlocked, describe
from crawlproj.fetching.meta import ANY_LANGUAGE, BODY_LIMIT, TRUSTED, MetaKey
from crawlproj.fetching.validators import Validators
from crawlproj.store.visits import Block

CREDENTIALS = MetaKey[Credentials]("crawl_credentials")
_ALL_BUT_REDIRECTS = frozenset(range(1000)) - REDIRECT_STATUSES


@dataclass(frozen=True, slots=True)
class Access:
    """As whom a request is sent, and whether it may go to a private address."""

    trusted: bool = True
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    asks_for_english: bool = False
    """What was stored in English is asked for in English, or it would seem to have changed."""
    credentials: Credentials | None = None
    """They suit a request for any URL, as each hop is given only what is its own."""

    @classmethod
    def of(cls, request: Request) -> Self:
        """The credentials and trust of any request, also of one that a user's spider made."""
        return cls(TRUSTED.get(request) is not False, credentials=CREDENTIALS.get(request) or _own(request))

    def apply(self, request: Request) -> Request:
        request.headers.update(self.headers)
        if self.credentials:
            CREDENTIALS.set(request, self.credentials)
        TRUSTED.set(request, bool(self.trusted))
        return request


def _own(request: Request) -> Credentials | None:
    """The login that a user's spider has put in a request's URL or header."""
    in_url = parse_address(request.url).login if has_userinfo(request.url) else None
    if not (login := in_url or header_value(request.headers, "Authorization")):
        return None
    home = origin_of(parse_address(request.url).url) + "/"
    return Credentials(home, header=(("Authorization", escaped(login)),))


class DownloadError(Exception):
    """A download gave no whole page. The message says why, in words for the user."""

    def __init__(self, cause: str, *, is_outage: bool, status: int | None = None) -> None:
        super().__init__(cause)
        self.is_outage = is_outage
        """Whether the cause may pass by itself."""
        self.status = status


def build_request(
    url: str,
    access: Access,
    *,
    validators: Validators | None = None,
    body_limit: int | None = None,
    meta: dict[str, Any] | None = None,
    **arguments: Any,
) -> Request:
    """Builds every request that this project makes. The URL is sent as it is spelled."""
    headers = validators.headers(url, time.time()) if validators else None
    request = Request(
        url, headers=headers, meta={"verbatim_url": True, **(meta or {})}, dont_filter=True, **arguments
    )
    if body_limit is not None:
        BODY_LIMIT.set(request, body_limit)
    ANY_LANGUAGE.set(request, not access.asks_for_english)
    return access.apply(request)


async def fetch(crawler: Crawler, request: Request) -> Response | BaseException:
    """Returns a request's response of any status, or why there was none. No spider hears of it.

    The request waits for its host like any other, is retried, and follows redirects.
    """
    waiting: list[asyncio.Future[Response | BaseException]] = [asyncio.get_running_loop().create_future()]

    def answered(answer: Response | BaseException) -> None:
        # The request may be kept for long, and must not keep the body through its callback.
        if waiting and not (result := waiting.pop()).done():
            result.set_result(answer)

    def failed(failure: Failure) -> None:
        answered(failure.value or RuntimeError())

    meta = {"dont_cache": True, "allow_offsite": True, "handle_httpstatus_list": _ALL_BUT_REDIRECTS}
    crawler.engine.crawl(request.replace(callback=answered, errback=failed, meta=meta | request.meta))
    return await waiting[0]


async def download(
    crawler: Crawler, url: str, access: Access, *, body_limit: int | None = None, **arguments: Any
) -> Response:
    """Returns a whole 2xx response, or a 304 if it was given `validators`. Raises DownloadError."""
    limit = body_limit or crawler.settings.getint("DOWNLOAD_MAXSIZE")
    answer = await fetch(crawler, build_request(url, access, body_limit=limit, **arguments))
    if isinstance(answer, CrawlError):
        raise answer
    if not isinstance(answer, Response):
        may_pass = isinstance(answer, RequestBlocked) and answer.block not in (Block.ROBOTS, Block.PRIVATE)
        raise DownloadError(describe(answer), is_outage=may_pass or not isinstance(answer, IgnoreRequest))
    status, outcome = answer.status, outcome_of(answer.status)
    if status == NOT_MODIFIED and arguments.get("validators"):
        return answer
    if outcome is not Outcome.PAGE:
        raise DownloadError(f"it answers {status}", is_outage=outcome is Outcome.FAILED, status=status)
    if "download_stopped" in answer.flags:
        most = f"{body_limit >> 20} MiB" if body_limit else "DOWNLOAD_MAXSIZE"
        raise DownloadError(f"it is larger than {most}", is_outage=False, status=status)
    if "dataloss" in answer.flags:
        raise DownloadError(CUT_OFF, is_outage=False, status=status)
    return answer


async def revalidate(
    crawler: Crawler, url: str, access: Access, known: Validators, body_limit: int | None = None
) -> tuple[Response, Validators]:
    """Downloads a file unless it is unchanged. Raises DownloadError.

    Returns the response and the validators to keep, whose digest is the known one if nothing changed.
    """
    validators = known if known.digest else None
    response = await download(crawler, url, access, validators=validators, body_limit=body_limit)
    if response.status == NOT_MODIFIED:
        return response, known
    return response, Validators.of(response.headers, time.time(), sha256(response.body).hexdigest())
