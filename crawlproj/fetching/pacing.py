"""Rules for pacing: backoff, `Retry-After`, the connections that a host gets, and when it seems down."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from zlib import crc32

from crawlproj.common.http import parse_date
from crawlproj.common.times import DAY, MINUTE

LONGEST_WAIT = MINUTE
"""A run waits out this much for a host; a longer wait ends the host's part of the run."""
LONGEST_PAUSE = 7 * DAY
"""A mistyped `Retry-After` or `Crawl-delay` must not shut a host out for good."""

# Answers quicker than this burden nobody, however they compare with the host's best.
_NOTICEABLE_SECONDS = 0.5
_SLOWDOWN = 2.0

# A robots.txt that is in use is read daily.
_DELAY_HOLDS_FOR = 2 * DAY

_MANY_URLS = 8
_A_FEW_URLS = 3


def growing_delay(failures: int, *, first: float, longest: float) -> float:
    return min(longest, first * 2.0 ** min(max(failures, 1) - 1, 60))


def retry_delay(attempt: int, jitter: float) -> float:
    """Seconds before retry number `attempt`. `jitter` is a random number from 0 to 1."""
    return growing_delay(attempt, first=1.0, longest=LONGEST_WAIT) * (0.5 + jitter / 2)


def retry_after(header: str | None, server_date: str | None, now: float) -> float | None:
    """The seconds that a `Retry-After` header asks for; a date is read by the server's own clock."""
    text = (header or "").strip()
    if text.isascii() and text.replace(".", "", 1).isdigit():
        return min(float(text), LONGEST_PAUSE)
    until = parse_date(text)
    if until is None:
        return None
    return min(max(0.0, until - (parse_date(server_date) or now)), LONGEST_PAUSE)


@dataclass(slots=True)
class CrawlDelays:
    """The `Crawl-delay` in each of a host's robots.txt files, as it was last read."""

    _readings: dict[Hashable, tuple[float, float]] = field(default_factory=dict)

    @property
    def longest(self) -> float:
        return max((delay for delay, _ in self._readings.values()), default=0.0)

    def read(self, file: Hashable, delay: float, now: float) -> None:
        recent = {key: each for key, each in self._readings.items() if now - each[1] < _DELAY_HOLDS_FOR}
        self._readings = recent | {file: (delay, now)}


@dataclass(slots=True)
class ConcurrencyLimit:
    """How many requests a host gets at once. It shrinks quickly under strain, and grows back slowly."""

    maximum: int
    _size: float = float("inf")
    _recent: float | None = None
    _best: float = float("inf")

    @property
    def size(self) -> int:
        return int(min(self._size, self.maximum))

    def answered(self, latency: float) -> None:
        self._recent = latency if self._recent is None else 0.7 * self._recent + 0.3 * latency
        # The best drifts upward, so that a host which stays slow at any load gets its limit back.
        self._best = min(self._best * 1.01, self._recent)
        if self._recent > max(_NOTICEABLE_SECONDS, _SLOWDOWN * self._best):
            self.back_off()
        else:
            self._size = min(self.maximum, self._size + 1 / self._size)

    def back_off(self) -> None:
        self._size = max(1.0, 0.7 * min(self._size, self.maximum))


def connection_owners(first: int, connections: int, workers: int, *, is_paced: bool) -> list[int]:
    """Which worker has each of a host's connections. A delay is kept by one worker, which has them all."""
    return [(first + (0 if is_paced else number)) % workers for number in range(connections)]


@dataclass(slots=True)
class ConnectionShare:
    """The part of each host's connections that one process of a run may use."""

    workers: int = 1
    numbers: set[int] = field(default_factory=lambda: {0})
    """Its own number among the workers, and those of the workers that it has taken over from."""
    sitemap_hosts: set[str] = field(default_factory=set)
    """Worker 0 reads their sitemaps, and so gets their first connection."""

    def connections(self, host: str, total: int, *, is_paced: bool) -> int:
        first = 0 if host in self.sitemap_hosts else crc32(host.encode())
        owners = connection_owners(first, total, self.workers, is_paced=is_paced)
        return sum(owner in self.numbers for owner in owners)


@dataclass(slots=True)
class OutageDetector:
    """Follows every attempt at an origin's pages, and says when too many have failed in a row."""

    has_answered: bool = False
    last_failure: str | None = None
    is_stalled: bool = False
    """A few URLs have been failing for long: each further try costs a timeout or a pause."""
    _failing: set[str] = field(default_factory=set)
    _failing_since: float = 0.0
    _outlasts_a_retry: bool = False

    @property
    def is_suspected(self) -> bool:
        return self.is_stalled or (self._outlasts_a_retry and len(self._failing) >= _MANY_URLS)

    def answered(self) -> None:
        self.has_answered = True
        self.is_stalled = self._outlasts_a_retry = False
        self._failing.clear()

    def failed(self, url: str, cause: str, *, sent_at: float, now: float) -> None:
        if not self._failing:
            self._failing_since = sent_at
        self._outlasts_a_retry |= url in self._failing
        self._failing.add(url)
        self.last_failure = cause
        self.is_stalled = len(self._failing) >= _A_FEW_URLS and now - self._failing_since >= LONGEST_WAIT
