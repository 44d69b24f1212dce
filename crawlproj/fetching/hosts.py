"""A queue for each host. Requests wait here, where they hold up no other host."""

import asyncio
import heapq
import itertools
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from zlib import crc32

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.httpobj import urlparse_cached

from crawlproj.common.text import rough_duration
from crawlproj.crawl.workers import Worker
from crawlproj.fetching import meta
from crawlproj.fetching.failures import RequestBlocked
from crawlproj.fetching.host_records import Pause
from crawlproj.fetching.pacing import LONGEST_WAIT, ConcurrencyLimit, connection_owners
from crawlproj.store.thread import StoreThread


@dataclass(slots=True, eq=False)
class Host:
    name: str
    limit: ConcurrencyLimit
    connections: int = 0
    """This process's share. Without one, only a stray redirect is sent there."""
    crawl_delay: float = 0.0
    paused_until: float = 0.0
    """By the host's own wish."""
    next_at: float = 0.0
    """By `DOWNLOAD_DELAY` or AutoThrottle."""
    in_flight: int = 0
    queue: list[tuple[int, int, Request]] = field(default_factory=list)
    is_in_line: bool = False

    @property
    def pause_left(self) -> float:
        return max(0.0, self.paused_until - time.time())

    @property
    def long_pause(self) -> str | None:
        """Words for a pause that is too long to wait out."""
        left = self.pause_left
        return f"asks us to wait {rough_duration(left)}" if left > LONGEST_WAIT else None

    @property
    def has_room(self) -> bool:
        return self.in_flight < (1 if self.crawl_delay else self.limit.size)


class ConnectionSlot:
    """One request's use of a connection to its host."""

    def __init__(self, hosts: "HostQueues", host: Host) -> None:
        self.began = time.time()
        self._hosts = hosts
        self._host: Host | None = host

    def answered(self, latency: float) -> None:
        if self._host:
            self._host.limit.answered(latency)
            self._end(self._host, self._host.crawl_delay)

    def failed(self, retry_after: float | None) -> None:
        if self._host:
            self._host.limit.strained()
            self._end(self._host, max(self._host.crawl_delay, retry_after or 0))

    def unused(self) -> None:
        if self._host:
            self._end(self._host, 0)

    def _end(self, host: Host, pause: float) -> None:
        self._host = None
        self._hosts.release(host, pause)


class HostQueues:
    def __init__(
        self, crawler: Crawler, store: StoreThread, worker: Worker, wake_engine: Callable[[], None]
    ) -> None:
        self._crawler = crawler
        self._store = store
        self._worker = worker
        self._wake_engine = wake_engine
        self._hosts: dict[str, Host] = {}
        self._line: deque[Host] = deque()
        self._order = itertools.count()
        self._queued = 0

    def __len__(self) -> int:
        return self._queued

    def __getitem__(self, name: str) -> Host:
        if name not in self._hosts:
            self._hosts[name] = Host(name, ConcurrencyLimit(1))
            self._deal(self._hosts[name])
        return self._hosts[name]

    def deal_connections(self) -> None:
        """For when this process has taken over another worker's seat."""
        for host in self._hosts.values():
            self._deal(host)

    def push(self, request: Request) -> None:
        host = self[urlparse_cached(request).hostname or ""]
        heapq.heappush(host.queue, (-request.priority, next(self._order), request))
        self._queued += 1
        self._line_up(host)

    def pop(self) -> Request | None:
        while self._line:
            host = self._line.popleft()
            wait = 0 if host.long_pause else max(host.paused_until, host.next_at) - time.time()
            if wait > 0:
                asyncio.get_running_loop().call_later(wait, self._return_to_line, host)
                continue
            host.is_in_line = False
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
        self._store.record(pause)

    def obey(self, pauses: list[Pause]) -> None:
        """Pauses that other processes and earlier runs were asked for."""
        for pause in pauses:
            host = self[pause.host]
            host.paused_until = max(host.paused_until, pause.ends_at)

    def _deal(self, host: Host) -> None:
        settings = self._crawler.settings
        slot = settings.getdict("DOWNLOAD_SLOTS").get(host.name, {})
        total = max(1, slot.get("concurrency", settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")))
        is_paced = slot.get("delay", settings.getfloat("DOWNLOAD_DELAY")) or settings.getbool(
            "AUTOTHROTTLE_ENABLED"
        )
        first = 0 if host.name in self._worker.sitemap_hosts else crc32(host.name.encode())
        numbers = connection_owners(first, total, self._worker.size, is_paced=bool(is_paced))
        host.connections = sum(number in self._worker.numbers for number in numbers)
        host.limit.largest = max(1, host.connections)

    def _send_next(self, host: Host) -> Request:
        *_, request = heapq.heappop(host.queue)
        self._queued -= 1
        lane = request.meta.get(meta.LANE)
        if cause := host.long_pause or (lane and lane.stopped_by):
            request.meta.setdefault(meta.REFUSAL, RequestBlocked(host.name, cause))
        else:
            host.in_flight += 1
            request.meta[meta.SLOT] = ConnectionSlot(self, host)
            self._space_out(host)
        self._line_up(host)
        return request

    def _space_out(self, host: Host) -> None:
        # The downloader would keep the delay too, but with requests that count against all hosts.
        slot = self._crawler.engine.downloader.slots.get(host.name)
        host.next_at = time.time() + (
            slot.delay if slot else self._crawler.settings.getfloat("DOWNLOAD_DELAY")
        )
        if host.crawl_delay:
            # The delay starts anew with the answer; this one binds the next run if we die first.
            self.pause(host, host.crawl_delay)

    def _line_up(self, host: Host) -> None:
        if host.queue and host.has_room and not host.is_in_line:
            host.is_in_line = True
            self._line.append(host)

    def _return_to_line(self, host: Host) -> None:
        self._line.append(host)
        self._wake_engine()
