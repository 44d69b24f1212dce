"""`max_age=auto`: when to revisit each page, so that a site is as fresh as under a daily crawl.

Times are in days here. A page that changes `rate` times a day and is visited every T days is out of
date for about `rate * T / 2` of the time. For a given sum of that, the fewest requests are made when
T goes with one over the square root of the rate. `tuned` finds the factor for each site.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from statistics import median
from typing import NamedTuple

SHORTEST = 1 / 24
LONGEST = 30.0
RUNS_TO_RECALL = 20
"""How many runs tell how often the user crawls."""

# Until it shows otherwise, a page counts as one that was seen to change once in five days.
_PRIOR_CHANGES, _PRIOR_DAYS = 1.0, 5.0
_HALF_LIFE = 365.0
_STALENESS_ALLOWED = 1.02
_JITTER = 0.1
_TUNE_EVERY = 0.5
# A new schedule means rewriting every due time, so small corrections wait.
_WORTH_A_NEW_SCHEDULE = 1.05
_RATE_STEPS_AN_OCTAVE = 8

_SITEMAP_MEMORY = 100
"""About how many observations count."""
_LEAST_PRECISION = 0.2


class ChangeRate(NamedTuple):
    """A page's rate of change, as its own visits have shown it. Older visits count less."""

    changes: float = 0.0
    days: float = 0.0

    @property
    def rate(self) -> float:
        return (_PRIOR_CHANGES + self.changes) / (_PRIOR_DAYS + self.days)

    def after_visit(self, days: float, *, changed: bool) -> "ChangeRate":
        """The rate after one more visit. A change that it finds may be several, and counts as such."""
        expected = max(self.rate * days, 1e-9)
        seen = expected / -math.expm1(-expected) if changed else 0.0
        kept = 0.5 ** (days / _HALF_LIFE)
        return ChangeRate(self.changes * kept + seen, self.days * kept + days)


class Trust(NamedTuple):
    """How a site's sitemap has compared with the pages themselves. It starts with no credit."""

    told: float = 0.0
    untold: float = 0.0
    """Changes that a moved date did and did not announce."""
    alarms: float = 0.0
    true_alarms: float = 0.0
    """Visits after a moved date, and those of them that found a change."""

    @property
    def is_heeded(self) -> bool:
        """Whether the sitemap's dates are used at all. Dates that move all the time tell nothing."""
        return (1 + self.true_alarms) / (1 + self.alarms) >= _LEAST_PRECISION

    @property
    def level(self) -> float:
        """The share of changes that it is relied on to announce."""
        return self.told / (1 + self.told + self.untold) if self.is_heeded else 0.0

    def after_visit(self, moves: int, *, changed: bool) -> "Trust":
        """The trust after a visit to a page whose date has moved `moves` times since the visit before."""
        kept, trust = 1 - 1 / _SITEMAP_MEMORY, self
        if moves:
            trust = trust._replace(
                alarms=self.alarms * kept + 1, true_alarms=self.true_alarms * kept + changed / moves
            )
        if changed and moves:
            return trust._replace(told=self.told * kept + 1, untold=self.untold * kept)
        # Few pages are checked behind a trusted sitemap, so one caught out stands for many.
        return trust._replace(told=self.told / 2, untold=self.untold * kept + 1) if changed else trust


@dataclass(frozen=True, slots=True)
class Schedule:
    """All that a site's due times depend on, besides each page's own facts."""

    scale: float = math.sqrt(ChangeRate().rate)
    run_gap: float = 1.0
    reliance: float = 0.0
    heeds_sitemap: bool = True
    longest: float = LONGEST - 1
    """It leaves room for the wait until the next run."""

    def interval(self, rate: float, *, is_dated: bool) -> float:
        """Days between visits. A page that `is_dated` in the sitemap may have its changes announced."""
        unannounced = rate * (1 - self.reliance) if is_dated else rate
        return min(max(self.scale / math.sqrt(unannounced), SHORTEST), self.longest)

    def wait(self, change_rate: ChangeRate, chance: float, *, is_dated: bool) -> float:
        """Days until the page is due. `chance`, from 0 to 1, keeps pages from falling due together."""
        interval = self.interval(change_rate.rate, is_dated=is_dated)
        longest = self.longest * (1 - _JITTER * chance)
        # Due half a gap early, the page gets the run that is nearest to its time.
        wait = min(interval * (1 + _JITTER * (1 - 2 * chance)), longest) - self.run_gap / 2
        return max(wait, self.run_gap / 2, 0.9 * SHORTEST)

    def differs_much_from(self, other: "Schedule") -> bool:
        pairs = [
            (self.scale, other.scale),
            (self.run_gap, other.run_gap),
            (self.longest, other.longest),
            (1 - self.reliance, 1 - other.reliance),
        ]
        is_far = any(max(pair) / min(pair) > _WORTH_A_NEW_SCHEDULE for pair in pairs)
        return is_far or self.heeds_sitemap != other.heeds_sitemap


class Outlook(NamedTuple):
    """A day's expectations, for an average page."""

    changes: float
    requests: float
    staleness: float


@dataclass(frozen=True, slots=True)
class Learned:
    """What a site has learned so far, as its row stores it."""

    schedule: Schedule = field(default_factory=Schedule)
    trust: Trust = field(default_factory=Trust)
    tuned_at: float = -1.0
    outlook: Outlook | None = None

    def to_json(self) -> str:
        outlook = self.outlook and self.outlook._asdict()
        parts = {"schedule": asdict(self.schedule), "trust": self.trust._asdict(), "outlook": outlook}
        return json.dumps(parts | {"tuned_at": self.tuned_at})

    @classmethod
    def from_json(cls, text: str | None) -> "Learned":
        if text is None:
            return cls()
        stored = json.loads(text)
        outlook = Outlook(**stored["outlook"]) if stored["outlook"] else None
        return cls(Schedule(**stored["schedule"]), Trust(**stored["trust"]), stored["tuned_at"], outlook)

    def needs_tuning(self, now: float) -> bool:
        by_trust = replace(self.schedule, reliance=self.trust.level, heeds_sitemap=self.trust.is_heeded)
        return abs(now - self.tuned_at) >= _TUNE_EVERY or by_trust.differs_much_from(self.schedule)

    def tuned(
        self, pages: Iterable[tuple[ChangeRate, bool]], run_starts: Sequence[float], now: float
    ) -> "Learned":
        """Fits the schedule to a sample of pages, each with whether it is dated, and to past runs."""
        groups = Counter((_rounded(change_rate.rate), is_dated) for change_rate, is_dated in pages)
        if not groups:
            return self
        gap = _run_gap(run_starts)
        frame = Schedule(
            1.0, min(gap, 1.0), self.trust.level, self.trust.is_heeded, max(1.0, LONGEST - max(gap, 1))
        )
        best = _thriftiest(frame, groups)
        schedule = best if best.differs_much_from(self.schedule) else self.schedule
        return Learned(schedule, self.trust, now, _outlook(schedule, groups))


def stale_share(rate: float, interval: float) -> float:
    """The share of the time that a page is out of date, if its changes come at random."""
    expected = rate * interval
    return 1 + math.expm1(-expected) / expected if expected > 1e-9 else 0.0


def _thriftiest(frame: Schedule, groups: Counter[tuple[float, bool]]) -> Schedule:
    daily = sum(count * stale_share(rate, 1) for (rate, _), count in groups.items()) / groups.total()
    low, high = 0.001, 100.0
    while high / low > 1.005:
        middle = math.sqrt(low * high)
        is_fresh_enough = (
            _outlook(replace(frame, scale=middle), groups).staleness <= _STALENESS_ALLOWED * daily
        )
        low, high = (middle, high) if is_fresh_enough else (low, middle)
    return replace(frame, scale=low)


def _outlook(schedule: Schedule, groups: Counter[tuple[float, bool]]) -> Outlook:
    changes = requests = staleness = 0.0
    for (rate, is_dated), count in groups.items():
        announced = rate * schedule.reliance if is_dated else 0.0
        intervals = _between_visits(schedule.interval(rate, is_dated=is_dated), schedule.run_gap)
        changes += count * rate
        for interval in intervals:
            with_sitemap = stale_share(rate - announced, interval) + stale_share(announced, schedule.run_gap)
            staleness += count / len(intervals) * min(with_sitemap, stale_share(rate, interval))
            requests += count / len(intervals) * min(1 / schedule.run_gap, 1 / interval + announced)
    return Outlook(*(total / groups.total() for total in (changes, requests, staleness)))


def _between_visits(interval: float, gap: float) -> list[float]:
    """The likely days between visits, which happen only at runs. Jitter decides between two runs."""
    stretches = (1 - _JITTER, 1, 1 + 1.5 * _JITTER) if interval < 5 * gap else (1,)
    return [gap * max(1, round(interval * stretch / gap)) for stretch in stretches]


def _run_gap(run_starts: Sequence[float]) -> float:
    """The usual days between runs. Runs within minutes of each other are a restart, or several machines."""
    gaps = [later - earlier for earlier, later in pairwise(run_starts)]
    return max(median([gap for gap in gaps if gap > 1 / 300] or [1.0]), SHORTEST)


def _rounded(rate: float) -> float:
    return float(2 ** (round(math.log2(rate) * _RATE_STEPS_AN_OCTAVE) / _RATE_STEPS_AN_OCTAVE))
