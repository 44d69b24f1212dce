"""Asks for one feed, under the same robots.txt, pace and retries as a page."""

import asyncio
import time
from hashlib import sha256
from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawlproj.asking import meta
from crawlproj.asking.errands import run_errand
from crawlproj.asking.failures import Refusal, describe, flaw_of
from crawlproj.errors import CrawlError, UsageError
from crawlproj.parsing.feeds import Feed, NoFeedError, advertised_feed, read_feed
from crawlproj.rules.due import trusts_validators, usable_last_modified, validator_headers
from crawlproj.rules.headers import header_value
from crawlproj.rules.outcomes import NOT_MODIFIED, Outcome, outcome_of
from crawlproj.rules.urls import Address, origin_of
from crawlproj.store.feeds import DueFeed, NewFeed, Version
from crawlproj.store.records import Block


class Poll(NamedTuple):
    source: DueFeed
    """Another than was asked for, where that was a page that advertises it."""
    feed: Feed | None = None
    """None: it is unchanged, or there is an error."""
    version: Version | None = None
    error: str | None = None
    is_outage: bool = False


async def poll(crawler: Crawler, source: DueFeed, *, may_be_a_page: bool = True) -> Poll:
    answer = await run_errand(crawler, _request(crawler, source))
    if isinstance(answer, CrawlError):
        raise answer
    if not isinstance(answer, Response):
        may_pass = isinstance(answer, Refusal) and answer.block not in (Block.ROBOTS, Block.PRIVATE)
        return Poll(
            source, error=describe(answer), is_outage=may_pass or not isinstance(answer, IgnoreRequest)
        )
    if answer.status == NOT_MODIFIED and source.digest:
        return Poll(source)
    if flaw := flaw_of(answer):
        return Poll(source, error=flaw, is_outage=outcome_of(answer.status) is Outcome.FAILED)
    document = (answer.url, header_value(answer.headers, "Content-Type"), answer.body)
    try:
        version = _version_of(answer)
        is_unchanged = version.digest == source.digest
        return Poll(source, None if is_unchanged else await asyncio.to_thread(read_feed, *document), version)
    except NoFeedError as error:
        # Once a feed has been read, a page in its place is an error page, whatever that advertises.
        if (
            may_be_a_page
            and not source.digest
            and (url := await asyncio.to_thread(advertised_feed, *document))
        ):
            return await poll(crawler, _advertised(source, answer, url), may_be_a_page=False)
        return Poll(source, error=str(error))


async def look_up(crawler: Crawler, address: Address, *, trusted: bool = True) -> tuple[NewFeed, str | None]:
    """The feed that an address stands for, and why it could not be checked now. Raises UsageError."""
    found = await poll(crawler, DueFeed(0, address.url, address.authorization, trusted))
    if found.error and not found.is_outage:
        raise UsageError(f"cannot add {found.source.url}: {found.error}")
    own_words = found.feed[:2] if found.feed else (None, None)
    return NewFeed(
        found.source.url, address.url, found.source.login, found.source.trusted, *own_words
    ), found.error


def _request(crawler: Crawler, source: DueFeed) -> Request:
    is_conditional = trusts_validators(source.url, source.downloaded_at, time.time())
    headers = validator_headers(source.etag, source.last_modified) if is_conditional else {}
    if source.login:
        headers["Authorization"] = source.login.encode()
    headers["Accept"] = b"application/atom+xml, application/rss+xml, application/feed+json, */*;q=0.8"
    flags = {
        meta.TRUSTED: bool(source.trusted),
        meta.BODY_LIMIT: crawler.settings.getint("DOWNLOAD_MAXSIZE"),
        "verbatim_url": True,
    }
    return Request(source.url, headers=headers, meta=flags)


def _version_of(answer: Response) -> Version:
    etag, modified = (header_value(answer.headers, name) or None for name in ("ETag", "Last-Modified"))
    return Version(
        etag, usable_last_modified(modified, time.time()), sha256(answer.body).hexdigest(), time.time()
    )


def _advertised(source: DueFeed, page: Response, url: str) -> DueFeed:
    login = source.login if origin_of(url) == origin_of(source.url) else None
    return source._replace(url=url, login=login, trusted=bool(page.meta.get(meta.TRUSTED)))
