"""The add-on's HTTP cache: it gives a callback the stored response while that is fresh, or after a 304."""

import logging
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.responsetypes import responsetypes

from crawlproj.addon import replay_rules, request_notes, stored_responses
from crawlproj.addon.browsers import has_foreign_handler, is_for_a_browser
from crawlproj.addon.collector import Results
from crawlproj.addon.replay_rules import CacheAction, CacheRequest, Headers, Ignored, Use
from crawlproj.addon.sitemap_dates import SitemapDates
from crawlproj.addon.stored_responses import Download, Fetch, Reply, ResponseUse, StoredReply
from crawlproj.addon.summary import NOT_SAVED, OLDEST_REPLAY
from crawlproj.common.http import NOT_MODIFIED, header_value, kept_headers
from crawlproj.common.urls import identity
from crawlproj.errors import CrawlError
from crawlproj.extensions import Component
from crawlproj.fetching.failures import describe
from crawlproj.fetching.validators import CONDITIONAL_HEADERS, Validators
from crawlproj.middlewares.freshness import default_max_age, max_age_of
from crawlproj.store.thread import StoreThread
from crawlproj.store.visits import Visit

logger = logging.getLogger(__name__)

_SPIDERS_OWN_TERMS = frozenset({*map(str.encode, CONDITIONAL_HEADERS), b"Range"})
_FLAWS = frozenset({"dataloss", "download_stopped"})


@dataclass(slots=True)
class _Attempt:
    url: str
    key: bytes
    sent: Headers
    itag: str | None
    stored: StoredReply | None = None
    action: CacheAction = CacheAction.DOWNLOAD

    @property
    def cookies(self) -> str | None:
        return replay_rules.cookies_of(self.sent)

    def variant_under(self, answered: list[tuple[str, str]]) -> str:
        return replay_rules.variant_of(self.key, self.sent, _as_bytes(answered))


class ReplayMiddleware(Component):
    """The downloader middleware that replays, revalidates or downloads each request of a user's spider."""

    def __init__(self, crawler: Crawler) -> None:
        assert crawler.spider
        super().__init__(crawler)
        self._store = StoreThread.of(crawler)
        self._results = Results.of(crawler)
        self._spider, self._record = self._results.name, self._results.record
        self._ignored = Ignored(
            *map(crawler.settings.getlist, ("CRAWL_IGNORE_COOKIES", "CRAWL_IGNORE_HEADERS"))
        )
        self._dates = SitemapDates(crawler.spider)
        self._renders_all = has_foreign_handler(crawler.settings)
        self._max_age = default_max_age(crawler.settings, 0)
        self._started_at = self._store.now()
        self._has_replies = False
        self._has_warned = False
        self._attempts: WeakKeyDictionary[Request, _Attempt] = WeakKeyDictionary()
        crawler.signals.connect(self._look_for_replies, signals.spider_opened)

    async def process_request(self, request: Request) -> Response | None:
        if self._renders_all or is_for_a_browser(request):
            self._not_saved("its requests go to a browser or a rendering service")
            return None
        if not (_may_be_replayed(request) and (url := identity(request.url))):
            return None
        attempt = self._attempts[request] = await self._plan(request, url)
        if attempt.stored is None or attempt.action is CacheAction.DOWNLOAD:
            return None
        response = _response(request, attempt.stored.reply)
        if attempt.action is CacheAction.REPLAY:
            # Callbacks read what the downloader leaves in meta.
            slot = self._crawler.engine.downloader.get_slot_key(request)
            request.meta.update(download_latency=0.0, download_slot=slot)
            age = self._store.now() - (attempt.stored.history.seen_at or 0)
            self._crawler.stats.max_value(OLDEST_REPLAY, round(age))
            return response
        request.headers.update(self._conditions(attempt, attempt.stored, response))
        return None

    async def process_response(self, request: Request, response: Response) -> Response:
        attempt = self._end_attempt(request)
        if attempt is None:
            return response
        if attempt.stored and attempt.action is CacheAction.REPLAY:
            self._reuse(request, attempt, attempt.stored, "replayed")
        elif attempt.stored and attempt.action is CacheAction.REVALIDATE and response.status == NOT_MODIFIED:
            response = _confirmed(request, attempt.stored.reply, response)
            fetch = Fetch(self._spider, self._visit(attempt, response), attempt.stored.variant)
            self._record(
                replace(fetch, cookies=attempt.cookies, headers=kept_headers(dict(response.headers.items())))
            )
            self._reuse(request, attempt, attempt.stored, "not_modified")
        else:
            self._keep(request, attempt, response)
        await self._store.wait_for_room()
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if (attempt := self._end_attempt(request)) and not isinstance(exception, IgnoreRequest):
            visit = Visit(attempt.url, self._store.now(), error=describe(exception))
            self._record(Fetch(self._spider, visit))
            request_notes.mark(self._record, request_notes.take(request), Use.UNREAD)

    async def _look_for_replies(self) -> None:
        """Notes whether the spider has stored responses at all, which spares a first run every look-up."""
        with suppress(CrawlError):
            self._has_replies = await self._store.read(
                stored_responses.has_replies, self._store.db, self._spider
            )

    async def _plan(self, request: Request, url: str) -> _Attempt:
        store, itag = self._store, request.meta.get("itag")
        # Browser and proxy plugins put what else shapes the answer into the fingerprint.
        key = (
            self._crawler.request_fingerprinter.fingerprint(request) + request.url.partition("#")[0].encode()
        )
        # The cookies that a spider gives itself say who it is.
        key += repr(request.cookies).encode() * bool(request.cookies)
        sent = self._ignored.sent(dict(request.headers.items()))
        attempt = _Attempt(url, key, sent, self._dates.pop(url) if itag is None else ascii(itag))
        # A retry comes because the last answer would not do.
        if self._has_replies and not request.meta.get("retry_times"):
            with suppress(CrawlError):
                attempt.stored = await store.read(
                    stored_responses.stored_reply, store.db, self._spider, url, attempt.variant_under
                )
        if attempt.stored:
            forbids = replay_rules.forbids_replay(_as_bytes(attempt.stored.reply.headers))
            history = attempt.stored.history._replace(forbids_replay=forbids)
            attempt.action = replay_rules.cache_action(
                history, self._wanted(request, attempt), self._started_at, store.now()
            )
        return attempt

    def _wanted(self, request: Request, attempt: _Attempt) -> CacheRequest:
        source = request_notes.changed_source(request)
        return CacheRequest(
            0 if replay_rules.forbids_replay(attempt.sent) else self._max_age_of(request),
            request_notes.is_start(request) or request_notes.callback_name(request) in self._results.hubs,
            attempt.itag,
            attempt.cookies,
            source is not None,
            source is not None and replay_rules.is_further_page(source, request.url),
        )

    def _conditions(self, attempt: _Attempt, stored: StoredReply, response: Response) -> dict[str, bytes]:
        # A date has whole seconds, so it cannot show an edit in the second of the download.
        validators = Validators.of(response.headers, stored.history.downloaded_at - 1)
        if stored.history.cookies != attempt.cookies:
            # Nor does it tell two users' pages apart.
            validators = validators._replace(last_modified=None)
        return validators.headers(attempt.url, self._store.now())

    def _not_saved(self, reason: str) -> None:
        self._crawler.stats.inc_value(NOT_SAVED + reason)

    def _max_age_of(self, request: Request) -> float:
        try:
            return max_age_of(request, self._max_age)
        except ValueError as error:
            if not self._has_warned:
                logger.warning('Pages with a bad meta["max_age"] are revalidated: %s', error)
            self._has_warned = True
            return 0

    def _end_attempt(self, request: Request) -> _Attempt | None:
        attempt = self._attempts.pop(request, None)
        # A redirect or a retry would carry the validators on.
        for name in CONDITIONAL_HEADERS if attempt and attempt.action is CacheAction.REVALIDATE else ():
            request.headers.pop(name, None)
        return attempt

    def _reuse(self, request: Request, attempt: _Attempt, stored: StoredReply, how: str) -> None:
        self._crawler.stats.inc_value(f"memory/{how}")
        request_notes.extend(
            request, ResponseUse(attempt.url, self._spider, stored.variant, stored.history.use)
        )

    def _keep(self, request: Request, attempt: _Attempt, response: Response) -> None:
        self._crawler.stats.inc_value("memory/downloaded")
        visit, answered = self._visit(attempt, response), dict(response.headers.items())
        self._not_saved(_why_downloaded(attempt, response, has_replies=self._has_replies))
        outdates = attempt.stored.variant if attempt.stored else None
        if not (
            replay_rules.may_be_kept(response.status, answered, len(response.body))
            and _FLAWS.isdisjoint(response.flags)
        ):
            self._record(Fetch(self._spider, visit, outdates=outdates))
            # A redirect to a signed URL, say, is good only together with the stored page.
            request_notes.mark(self._record, request_notes.take(request), Use.UNREAD)
            return
        variant = replay_rules.variant_of(attempt.key, attempt.sent, answered)
        reply = Reply(response.status, kept_headers(answered), response.body)
        download = Download(
            reply,
            self._ignored.sets_new_cookie(attempt.sent, answered),
            replay_rules.has_credentials(attempt.sent),
            attempt.itag,
        )
        self._record(Fetch(self._spider, visit, variant, download, outdates, attempt.cookies))
        request_notes.extend(request, ResponseUse(attempt.url, self._spider, variant, Use.UNREAD))

    def _visit(self, attempt: _Attempt, response: Response) -> Visit:
        content_type = header_value(response.headers, "Content-Type")
        return Visit(attempt.url, self._store.now(), response.status, content_type, len(response.body))


def _may_be_replayed(request: Request) -> bool:
    """Whether the cache applies. Scrapy's own requests, for robots.txt and media, have `NO_CALLBACK`."""
    return (
        request.method == "GET"
        and request.callback is not NO_CALLBACK
        and not request.meta.get("dont_cache")
        and _SPIDERS_OWN_TERMS.isdisjoint(request.headers)
    )


def _why_downloaded(attempt: _Attempt, response: Response, *, has_replies: bool) -> str:
    if b"no-store" in b",".join(response.headers.getlist("Cache-Control")).lower():
        return "the site says no-store"
    if "ETag" not in response.headers and "Last-Modified" not in response.headers:
        return "the site sends no ETag or Last-Modified"
    if not has_replies:
        return "this is the first run"
    if attempt.stored is None:
        return "the pages are new, or were asked for with other headers (see CRAWL_IGNORE_HEADERS)"
    if attempt.stored.history.sets_cookie or attempt.stored.history.cookies != attempt.cookies:
        return "the site's cookies differ from run to run (see CRAWL_IGNORE_COOKIES)"
    return "the pages have changed, or the site ignores conditional requests"


def _as_bytes(headers: list[tuple[str, str]]) -> dict[bytes, list[bytes]]:
    found = defaultdict(list)
    for name, value in headers:
        found[name.encode("latin-1")].append(value.encode("latin-1"))
    return found


def _response(request: Request, reply: Reply) -> Response:
    plain = Response(request.url, reply.status_code, _as_bytes(reply.headers), reply.body, flags=["cached"])
    return plain.replace(cls=responsetypes.from_args(headers=plain.headers, url=plain.url, body=plain.body))


def _confirmed(request: Request, reply: Reply, not_modified: Response) -> Response:
    headers = replay_rules.freshened(_as_bytes(reply.headers), dict(not_modified.headers.items()))
    return _response(request, reply).replace(
        headers=headers,
        ip_address=not_modified.ip_address,
        certificate=not_modified.certificate,
        protocol=not_modified.protocol,
    )
