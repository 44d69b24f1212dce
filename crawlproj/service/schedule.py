"""Rules for when the service crawls a site, which sites share a run, and which run has to make way."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from crawlproj.common.batches import batches
from crawlproj.common.times import DAY, HOUR, MINUTE
from crawlproj.fetching.pacing import growing_delay

_REST_SECONDS = 2.0
_SHORTEST_RETRY_SECONDS = 5.0
# A page is due at nine tenths of its `max_age`. Half of the rest is spent waiting for more to fall due.
_SHARE_OF_WAIT_TO_GATHER = 0.05
_LONGEST_GATHERING = 15 * MINUTE
# The rows of a list may each have their own `max_age`, and the first that is due does not speak for all.
_LONGEST_GATHERING_OF_A_LIST = 30.0
SPEED_CLASS_SECONDS = (10.0, MINUTE, 5 * MINUTE)
"""How long a run of each speed class may keep the sites that it has finished waiting for the others."""
TURN_SECONDS = 5 * MINUTE
"""How long a run may keep its place while another waits for one."""


class Mode(Enum):
    """What a run fetches."""

    DUE = auto()
    ALL = auto()
    ALL_AND_ACCEPT = auto()


class SiteFacts(NamedTuple):
    """What the store says about a site's work. A time is infinite where there is none."""

    site_id: int
    name: str
    is_list: bool = False
    is_paused: bool = False
    is_large: bool = False
    mode: Mode = Mode.DUE
    max_age: float | None = None
    last_run_at: float = 0.0
    first_due_at: float = inf
    next_due_at: float = inf
    """Of the first URL to fall due that the last run has not left behind."""
    next_wait: float = 0.0
    """The seconds from that URL's last visit to its due time."""
    is_unfinished: bool = False
    """The last run was cut off, or has left due URLs, doubts, findings or unsent changes."""
    may_have_news: bool = False
    """It has a sitemap or blocked URLs, which only a run can look at again."""
    instructions: object = None
    """Differs once the user has changed the site's options, or requested a run."""


@dataclass(slots=True)
class Record:
    """What the service remembers of its own runs of a site."""

    ended_at: float = 0.0
    attempts: int = 0
    """Runs in a row that have left work behind."""
    has_failed: bool = False
    """The last run ended with an error, so even newly due URLs wait."""
    speed_class: int = 0
    """Sites share runs only with those that take about as long."""
    largest_run: float = inf
    """The most sites that its run may have. It is halved at each crash, which singles out the cause."""
    instructions: object = None


class Window(NamedTuple):
    """From when a site may join a run, and by when one must be started for it."""

    opens_at: float
    closes_at: float


class Batch(NamedTuple):
    """The sites of one run."""

    sites: list[SiteFacts]
    mode: Mode
    speed_class: int

    @property
    def is_quick(self) -> bool:
        return self.speed_class == 0 and not self.sites[0].is_large

    @property
    def site_ids(self) -> list[int]:
        return [site.site_id for site in self.sites]


class Underway(NamedTuple):
    """A run that has been started."""

    batch: Batch
    started_at: float


def window_of(site: SiteFacts, record: Record) -> Window:
    rested_at = record.ended_at + _REST_SECONDS
    retry_at = max(rested_at, record.ended_at + _retry_delay(site, record.attempts))
    if site.mode is not Mode.DUE:
        return Window(retry_at, retry_at)
    if site.is_paused:
        return Window(inf, inf)
    longest = _LONGEST_GATHERING_OF_A_LIST if site.is_list else _LONGEST_GATHERING
    gathering = min(longest, _SHARE_OF_WAIT_TO_GATHER * max(0, site.next_wait))
    windows = [Window(site.next_due_at, site.next_due_at + gathering)]
    if site.is_unfinished:
        windows.append(Window(retry_at - (retry_at - rested_at) / 4, retry_at))
    if site.may_have_news:
        interval = max(HOUR, (site.max_age or DAY) / 10)
        windows.append(Window(site.last_run_at + 0.75 * interval, site.last_run_at + interval))
    earliest = retry_at if record.has_failed else rested_at
    return Window(*(max(earliest, min(times)) for times in zip(*windows, strict=True)))


def due_batches(
    sites: Iterable[SiteFacts], records: Mapping[int, Record], now: float
) -> tuple[list[Batch], float]:
    """The runs to start, the longest overdue first, and when to ask again if nothing else happens."""
    groups: defaultdict[tuple[Mode, int, float, int], list[tuple[float, SiteFacts]]] = defaultdict(list)
    ask_at = inf
    for site in sites:
        record = records[site.site_id]
        opens_at, closes_at = window_of(site, record)
        if closes_at > now:
            ask_at = min(ask_at, closes_at)
        if opens_at <= now:
            key = site.mode, record.speed_class, record.largest_run, site.site_id * site.is_large
            groups[key].append((closes_at, site))
    found = []
    for (mode, speed_class, largest, _), members in groups.items():
        for part in batches(members, int(min(largest, len(members)))):
            if (closes_at := min(time for time, _ in part)) <= now:
                found.append((closes_at, Batch([site for _, site in part], mode, speed_class)))
    return [batch for _, batch in sorted(found, key=lambda each: each[0])], ask_at


def has_room(batch: Batch, running: Collection[Underway], most: int) -> bool:
    """Whether a run may start. Slow and large sites leave one place to the quick ones."""
    slow = sum(not each.batch.is_quick for each in running)
    return len(running) < most and (batch.is_quick or slow < max(1, most - 1))


def run_to_displace(waiting: Batch, running: Sequence[Underway], now: float) -> Underway | None:
    """The run that has had its turn, and is to make way for one that has no room."""
    for run in sorted(running, key=lambda each: each.started_at):
        both_are_quick = waiting.is_quick and run.batch.is_quick
        if now - run.started_at > (SPEED_CLASS_SECONDS[0] if both_are_quick else TURN_SECONDS):
            return run
    return None


def is_late(run: Underway, now: float) -> bool:
    """Whether a shared run has taken so long that its finished sites should wait no longer."""
    return len(run.batch.sites) > 1 and now - run.started_at > SPEED_CLASS_SECONDS[run.batch.speed_class]


def stragglers(run: Underway, sites: Mapping[int, SiteFacts]) -> set[int]:
    """The sites of which a run has yet to fetch a page."""
    known = (sites[site_id] for site_id in run.batch.site_ids if site_id in sites)
    return {site.site_id for site in known if site.first_due_at <= run.started_at}


def paused_sites(run: Underway, sites: Mapping[int, SiteFacts]) -> set[int]:
    """The sites of a run that are paused, and for which no check is asked."""
    known = (sites[site_id] for site_id in run.batch.site_ids if site_id in sites)
    return {site.site_id for site in known if site.is_paused and site.mode is Mode.DUE}


def note_facts(record: Record, site: SiteFacts) -> None:
    """Ends the backoff of a site that has no work left behind, or that the user has touched."""
    if site.instructions != record.instructions:
        record.attempts, record.has_failed, record.instructions = 0, False, site.instructions
    elif not (site.is_unfinished or record.has_failed or site.mode is not Mode.DUE):
        record.attempts = 0


def note_end(record: Record, run: Underway, now: float, *, has_failed: bool) -> None:
    record.ended_at, record.has_failed, record.largest_run = now, has_failed, inf
    record.attempts += 1
    # A shared run does not tell which of its sites made it slow.
    speed_class = sum(now - run.started_at > seconds for seconds in SPEED_CLASS_SECONDS[:-1])
    record.speed_class = speed_class if len(run.batch.sites) == 1 else min(speed_class, record.speed_class)


def note_crash(record: Record, run: Underway, now: float) -> None:
    size = len(run.batch.sites)
    record.ended_at, record.has_failed, record.largest_run = now, True, max(1, size // 2)
    record.attempts += size == 1


def note_stop(record: Record, now: float, *, was_slow: bool) -> None:
    """The service has stopped the run itself, so the site carries on as soon as there is room."""
    record.ended_at, record.attempts, record.has_failed = now, 0, False
    record.speed_class = min(record.speed_class + was_slow, len(SPEED_CLASS_SECONDS) - 1)


def _retry_delay(site: SiteFacts, attempts: int) -> float:
    """It doubles with each attempt, and is shorter for a site that is watched closely."""
    if not attempts:
        return 0.0
    max_age = site.max_age or DAY
    return growing_delay(
        attempts,
        first=min(MINUTE, max(_SHORTEST_RETRY_SECONDS, max_age / 5)),
        longest=min(HOUR, max(MINUTE, max_age)),
    )
