"""A site's changes over time, as stacked bars."""

import time
from collections import Counter, defaultdict
from typing import NamedTuple

from crawlproj.changes.kinds import Kind
from crawlproj.common.times import DAY, HOUR
from crawlproj.dashboard.queries import changes_by_period, first_run_at
from crawlproj.store.database import Database

BARS = 30
_GROUPS: dict[str, str] = {
    **dict.fromkeys([Kind.NEW, Kind.BACK], "new"),
    **dict.fromkeys([Kind.CHANGED, Kind.MOVED, Kind.TEMPLATE], "changed"),
}
_THINNEST = 3


class Segment(NamedTuple):
    """One part of a bar. Its measures are percentages of the chart's height."""

    group: str
    top: float
    height: float


class Bar(NamedTuple):
    """The changes of one hour or day."""

    label: str
    counts: Counter[str]
    segments: list[Segment]


class Chart(NamedTuple):
    """One site's bars, with their totals."""

    span: str
    bars: list[Bar]
    peak: int
    totals: Counter[str]


def charts(db: Database, sites: list[str], now: float) -> dict[str, Chart]:
    """Each site's chart: by the hour in a young store, and by the day after that."""
    period = HOUR if now - (first_run_at(db) or now) < BARS * HOUR else DAY
    start = (now // period - BARS + 1) * period
    counts: defaultdict[str, list[Counter[str]]] = defaultdict(lambda: [Counter() for _ in range(BARS)])
    for row in changes_by_period(db, start, period):
        counts[row.site][min(int(row.period), BARS - 1)][_GROUPS.get(row.kind, "gone")] += row.changes
    return {site: _chart(counts[site], start, period) for site in sites}


def _chart(counts: list[Counter[str]], start: float, period: float) -> Chart:
    peak, pattern = max(each.total() for each in counts), "%d %b, %H:00" if period == HOUR else "%d %b"
    bars = [
        Bar(time.strftime(pattern, time.gmtime(start + index * period)), each, _segments(each, peak))
        for index, each in enumerate(counts)
    ]
    return Chart(f"{BARS} {'hours' if period == HOUR else 'days'}", bars, peak, sum(counts, Counter()))


def _segments(counts: Counter[str], peak: int) -> list[Segment]:
    segments, top = [], 100.0
    for group in filter(counts.get, ("new", "changed", "gone")):
        height = max(_THINNEST, (100 - 2 * _THINNEST) * counts[group] / peak)
        top -= height
        segments.append(Segment(group, round(top, 1), round(height, 1)))
    return segments
