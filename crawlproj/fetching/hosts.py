"""Paces each host: a queue of its requests, which leave as its connections and delays allow.

Requests wait here and not in the downloader, where they would count against `CONCURRENT_REQUESTS` and
hold up other hosts. The rules are in `pacing`.
"""

import asyncio
import heapq
import itertools
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.httpobj import urlparse_cached

from crawlproj.common.text import rough_duration
from crawlproj.fetching.failures import BLOCKED, RequestBlocked
from crawlproj.fetching.host_records import Pause, PauseWriter
from crawlproj.fetching.meta import MetaKey
from crawlproj.fetching.pacing import LONGEST_WAIT, ConcurrencyLimit, ConnectionShare, OutageDetector
from crawlproj.store.thread import StoreThread


@dataclass(slots=True, eq=False)
class Host:
    """One host name's waiting requests, and the limits on sending them."""

    name: str
    limit: ConcurrencyLimit
    connections: int = 0
    """This process's share of the host's connections. 0: other workers crawl the host."""
    crawl_delay: float = 0.0
    paused_until: float = 0.0
    """By the host's `Crawl-delay` or `Retry-After`."""
    next_at: float = 0.0
    """By `DOWNLOAD_DELAY` or AutoThrottle."""
    in_flight: int = 0
    queue: list[tuple[int, int, Request]] = field(default_factory=list)
    is_ready: bool = False

    @property
    def pause_left(self) -> float:
        return max(0.0, self.paused_until - time.time())

    @property
    def long_pause(self) -> str | None:
        """A description of the current pause, if that is too long to wait out."""
        left = self.pause_left
        return f"asks us to wait {rough_duration(left)}" if left > LONGEST_WAIT else None

    @property
    def has_room(self) -> bool:
        return self.in_flight < (1 if self.crawl_delay else self.limit.size)


@dataclass(slots=True)
class OriginState:
    """How the requests for one origin's pages are going. Whoever sends them waits on `changed`."""

    outage: OutageDetector = field(default_factory=OutageDetector)
    stopped_by: str | None = None
    """Why no more of them are sent. Those that still wait in the host's queue are blocked."""
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def failed(self, url: str, cause: str, sent_at: float) -> None:
        self.outage.failed(url, cause, sent_at=sent_at, now=time.time())
        self.changed.set()

    def stop(self, cause: str | None) -> None:
        """Does nothing without a cause."""
        if cause and not self.stopped_by:
            self.stopped_by = cause
            self.changed.set()


class ConnectionSlot:
    """One request's use of a connection to its host. The first call of any method frees it."""

    def __init__(self, queues: "HostQueues", host: Host, request: Request) -> None:
        self._queues = queues
        self._host: Host | None = host
        self._url, self._origin, self._sent_at = request.url, ORIGIN_STATE.get(request), time.time()

    def answered(self, latency: float) -> None:
        if self._origin:
            self._origin.outage.answered()
        if self._host:
            self._host.limit.answered(latency)
            self._free(self._host, self._host.crawl_delay)

    def failed(self, cause: str, retry_after: float | None = None) -> None:
        if self._origin:
            self._origin.failed(self._url, cause, self._sent_at)
        if self._host:
            self._host.limit.back_off()
            self._free(self._host, max(self._host.crawl_delay, retry_after or 0))

    def unused(self) -> None:
        if self._host:
            self._free(self._host, 0)

    def _free(self, host: Host, pause: float) -> None:
        self._host = None
        self._queues.release(host, pause)


SLOT = MetaKey[ConnectionSlot]("crawl_slot")
ORIGIN_STATE = MetaKey[OriginState]("crawl_origin_state")


class HostQueues:
    """The queues of all hosts. `pop` takes from them in turn, and passes over those that must wait."""

    def __init__(self, crawler: Crawler, share: ConnectionShare, wake_engine: Callable[[], None]) -> None:
        self._crawler = crawler
        self._store = StoreThread.of(crawler)
        self._pause_writer = PauseWriter(self._store.db)
        self._share = share
        self._wake_engine = wake_engine
        self._hosts: dict[str, Host] = {}
        self._ready_hosts: deque[Host] = deque()
        self._order = itertools.count()
        self._queued = 0

    def __len__(self) -> int:
        return self._queued

    def __getitem__(self, name: str) -> Host:
        if name not in self._hosts:
            self._hosts[name] = Host(name, ConcurrencyLimit(1))
            self._count_connections(self._hosts[name])
        return self._hosts[name]

    def recount_connections(self) -> None:
        """Applies a changed `ConnectionShare` to every host."""
        for host in self._hosts.values():
            self._count_connections(host)

    def push(self, request: Request) -> None:
        host = self[urlparse_cached(request).hostname or ""]
        heapq.heappush(host.queue, (-request.priority, next(self._order), request))
        self._queued += 1
        self._line_up(host)

    def pop(self) -> Request | None:
        while self._ready_hosts:
            host = self._ready_hosts.popleft()
            wait = 0 if host.long_pause else max(host.paused_until, host.next_at) - time.time()
            if wait > 0:
                asyncio.get_running_loop().call_later(wait, self._make_ready, host)
                continue
            host.is_ready = False
            if host.has_room:
                return self._send_next(host)
        return None

    def release(self, host: Host, pause: float) -> None:
        host.in_flight -= 1
        if pause:
            self.pause(host, pause)
        self._line_up(host)

    def pause(self, host: Host, seconds: float) -> None:
        pause = Pause(host.name, time.time() + seconds)
        self.obey([pause])
        # Other processes must hear of it before they send more.
        self._store.record(self._pause_writer, pause, urgent=True)

    def obey(self, pauses: list[Pause]) -> None:
        """Applies pauses, also those that other processes and earlier runs were asked for."""
        for pause in pauses:
            host = self[pause.host]
            host.paused_until = max(host.paused_until, pause.ends_at)

    def _count_connections(self, host: Host) -> None:
        settings = self._crawler.settings
        own = settings.getdict("DOWNLOAD_SLOTS").get(host.name, {})
        total = max(1, own.get("concurrency", settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")))
        delay = own.get("delay", settings.getfloat("DOWNLOAD_DELAY"))
        is_paced = bool(delay) or settings.getbool("AUTOTHROTTLE_ENABLED")
        host.connections = self._share.connections(host.name, total, is_paced=is_paced)
        host.limit.maximum = max(1, host.connections)

    def _send_next(self, host: Host) -> Request:
        *_, request = heapq.heappop(host.queue)
        self._queued -= 1
        origin = ORIGIN_STATE.get(request)
        if cause := host.long_pause or (origin.stopped_by if origin else None):
            BLOCKED.set(request, BLOCKED.get(request) or RequestBlocked(host.name, cause))
        else:
            host.in_flight += 1
            SLOT.set(request, ConnectionSlot(self, host, request))
            self._space_out(host)
        self._line_up(host)
        return request

    def _space_out(self, host: Host) -> None:
        # The downloader's slot holds the delay that AutoThrottle has arrived at.
        slot = self._crawler.engine.downloader.slots.get(host.name)
        delay = slot.delay if slot else self._crawler.settings.getfloat("DOWNLOAD_DELAY")
        host.next_at = time.time() + delay
        if host.crawl_delay:
            # The delay starts anew with the answer; this one binds the next run if we die first.
            self.pause(host, host.crawl_delay)

    def _line_up(self, host: Host) -> None:
        if host.queue and host.has_room and not host.is_ready:
            host.is_ready = True
            self._ready_hosts.append(host)

    def _make_ready(self, host: Host) -> None:
        self._ready_hosts.append(host)
        self._wake_engine()
