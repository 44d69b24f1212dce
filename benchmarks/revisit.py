#!/usr/bin/env python3
"""Plays a site's history to the rules of `max_age=auto`, and compares the result with a daily crawl.

    benchmarks/revisit.py TRACE.csv [--sitemap truthful|frozen|now] [--every 1h]
    benchmarks/revisit.py --mix static|busy

A trace has the columns `page` and `unix_time`, and a page's first row is its creation. The last line
of output is JSON: `requests` and `staleness`, each as a ratio to the daily crawl's.
`requests_with_overhead` also counts robots.txt and the search for a sitemap, on both sides. Both crawls
learn of a new page at their next run.
"""

import argparse
import csv
import json
import math
import random
from bisect import bisect_right
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from pathlib import Path

from crawlproj.common.times import DAY, parse_duration
from crawlproj.sites.revisits import RUNS_TO_RECALL, ChangeRate, Learned

History = list[float]
"""In days: when a page was created, and then each time that it changed."""

_MIXES = {"static": (0.5, 30.0), "busy": (0.3, 4.0)}
"""The share of pages that never change, and the median days between changes of the rest."""
_MIX_PAGES, _MIX_DAYS, _MIX_SIGMA = 1000, 730.0, 2.0
_DAILY_PHASES = 24


@dataclass(slots=True, eq=False)
class Page:
    history: History
    """Only `visit` and the sitemap may look at this."""
    visited_at: float = 0.0
    version: int = 0
    change_rate: ChangeRate = field(default_factory=ChangeRate)
    moves: int = 0
    due_run: int = 0
    chance: float = 0.0

    def visit(self, now: float) -> tuple[bool, float]:
        """Whether it has changed, and for how long it was out of date."""
        version = bisect_right(self.history, now)
        changed = 0 < self.version < version
        stale = now - self.history[self.version] if changed else 0.0
        self.version, self.visited_at = version, now
        return changed, stale


class AutoCrawl:
    """A run every `gap` days, in the order of a real one: the sitemap, what is due, and then learning."""

    def __init__(self, histories: list[History], gap: float, sitemap: str | None) -> None:
        self.requests, self.staleness, self.learned = 0, 0.0, Learned()
        self._gap, self._sitemap, self._random = gap, sitemap, random.Random(0)
        self._known: list[Page] = []
        self._due: dict[int, list[Page]] = defaultdict(list)
        self._edited: dict[int, list[Page]] = defaultdict(list)
        self._starts: deque[float] = deque(maxlen=RUNS_TO_RECALL)
        for page in map(Page, histories):
            self._plan(page, math.ceil(page.history[0] / gap))
            for run in {math.ceil(time / gap) for time in page.history[1:]} if sitemap == "truthful" else ():
                self._edited[run].append(page)

    def play(self, days: float) -> None:
        for run in range(math.floor(days / self._gap) + 1):
            self._starts.append(run * self._gap)
            self._read_sitemap(run)
            for page in dict.fromkeys(self._due.pop(run, [])):
                if page.due_run == run:
                    self._visit(page, run)
            self._learn(run)
        self.staleness += sum(page.visit(days)[1] for page in self._known)

    def _read_sitemap(self, run: int) -> None:
        self.requests += self._sitemap is not None
        for page in self._known if self._sitemap == "now" else self._edited.pop(run, []):
            if page.version:
                page.moves += 1
                if self.learned.schedule.heeds_sitemap:
                    self._plan(page, run)

    def _visit(self, page: Page, run: int) -> None:
        now, is_new = run * self._gap, not page.version
        waited = now - page.visited_at
        changed, stale = page.visit(now)
        self.requests, self.staleness = self.requests + 1, self.staleness + stale
        if is_new:
            self._known.append(page)
        else:
            page.change_rate = page.change_rate.after_visit(waited, changed=changed)
            if self._sitemap and (changed or page.moves):
                self.learned = replace(
                    self.learned, trust=self.learned.trust.after_visit(page.moves, changed=changed)
                )
        page.moves, page.chance = 0, self._random.random()
        self._plan_next(page, run)

    def _learn(self, run: int) -> None:
        now, before = run * self._gap, self.learned.schedule
        if self.learned.needs_tuning(now):
            pages = ((page.change_rate, self._sitemap is not None) for page in self._known)
            self.learned = self.learned.tuned(pages, list(self._starts), now)
        if self.learned.schedule != before:
            for page in self._known:
                self._plan_next(page, run)

    def _plan_next(self, page: Page, run: int) -> None:
        schedule = self.learned.schedule
        wait = schedule.wait(page.change_rate, page.chance, is_dated=self._sitemap is not None)
        due_at = 0 if page.moves and schedule.heeds_sitemap else page.visited_at + wait
        self._plan(page, max(run + 1, math.ceil(due_at / self._gap)))

    def _plan(self, page: Page, run: int) -> None:
        page.due_run = run
        self._due[run].append(page)


def daily_crawl(histories: list[History], days: float, phases: int = _DAILY_PHASES) -> tuple[float, float]:
    """Its requests and staleness, averaged over the hour of the day at which it runs."""
    requests = staleness = 0.0
    for phase in (number / phases for number in range(phases)):
        for created, *changes in histories:
            first = math.ceil(created - phase)
            requests += max(0, math.floor(days - phase) - first + 1)
            earliest = {math.ceil(time - phase): time for time in reversed(changes)}
            staleness += sum(min(day + phase, days) - time for day, time in earliest.items() if day > first)
    return requests / phases, staleness / phases


def read_trace(path: Path) -> list[History]:
    times = defaultdict(list)
    with path.open(newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            times[row["page"]].append(float(row["unix_time"]) / DAY)
    start = min(map(min, times.values()))
    return [sorted(time - start for time in history) for history in times.values()]


def generate_mix(name: str, seed: int, pages: int = _MIX_PAGES, days: float = _MIX_DAYS) -> list[History]:
    never, median_days = _MIXES[name]
    chance, histories = random.Random(seed), []
    for _ in range(pages):
        # Past one change an hour, a page is out of date whatever one does.
        rate = (
            0
            if chance.random() < never
            else min(24, chance.lognormvariate(-math.log(median_days), _MIX_SIGMA))
        )
        history = [0.0]
        while rate and (time := history[-1] + chance.expovariate(rate)) < days:
            history.append(time)
        histories.append(history)
    return histories


def simulate(histories: list[History], gap: float, sitemap: str | None) -> dict[str, float]:
    days = max(history[-1] for history in histories)
    crawl = AutoCrawl(histories, gap, sitemap)
    crawl.play(days)
    # A crawl that runs once a day is held against one at the same hour.
    requests, staleness = daily_crawl(histories, days, _DAILY_PHASES if gap < 1 else 1)
    if not staleness:
        raise ValueError("no page in it ever changes")
    return {
        "requests": round(crawl.requests / requests, 3),
        "staleness": round(crawl.staleness / staleness, 3),
        "requests_with_overhead": round(
            (crawl.requests + days / gap * (1 if sitemap else 2)) / (requests + 2 * days), 3
        ),
        "sitemap_trust": round(crawl.learned.trust.level, 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("trace", nargs="?", type=Path)
    source.add_argument("--mix", choices=_MIXES)
    parser.add_argument("--seed", type=int, default=1, help="of the mix")
    parser.add_argument("--sitemap", choices=["truthful", "frozen", "now"])
    parser.add_argument("--every", type=parse_duration, default="1h", help="the time between runs")
    options = parser.parse_args()
    try:
        histories = read_trace(options.trace) if options.trace else generate_mix(options.mix, options.seed)
        print(json.dumps(simulate(histories, max(options.every, 60) / DAY, options.sitemap)))
    except (OSError, KeyError, TypeError, ValueError) as error:
        parser.exit(2, f"Error: cannot use {options.trace} as a trace of page and unix_time: {error}\n")


if __name__ == "__main__":
    main()
