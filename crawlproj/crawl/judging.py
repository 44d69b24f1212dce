"""Judges a run's doubts whenever it has run out of work: it believes them, holds them, or asks more pages."""

import shlex
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import filterfalse

from crawlproj.changes import bad_days, doubts
from crawlproj.changes.bad_days import FEWEST_PAGES, MOST_PROBES, Doubt, Evidence, Judgement
from crawlproj.common.text import counted, program
from crawlproj.common.times import CLOCK_SLACK
from crawlproj.common.urls import origin_of_row
from crawlproj.crawl.page_writer import PageWriter
from crawlproj.crawl.run import Run
from crawlproj.sites.frontier import make_due
from crawlproj.sites.registry import Site
from crawlproj.store.database import Database

_FIRST_RECHECKS = 3
_BELIEVED_AT_ONCE = 500


@dataclass
class _Group:
    """The doubts of an origin, or of all of a site's origins that have too few pages to be judged alone."""

    doubts: list[Doubt] = field(default_factory=list)
    healthy: int = 0
    unasked: int = 0
    others: int = 0
    healthy_probes: int = 0
    candidates: list[str] = field(default_factory=list)
    """Pages to probe."""


@dataclass
class _Round:
    """What one judging has come to."""

    believed: dict[str, None] = field(default_factory=dict)
    withheld: set[str] = field(default_factory=set)
    to_ask: list[str] = field(default_factory=list)


class Judge:
    """One run's judge. Its methods are for the store's thread."""

    def __init__(self, db: Database, writer: PageWriter, run: Run, *, accepts: bool) -> None:
        self.holds: dict[int, str] = {}
        """What is held back, by site."""
        self.notes: list[str] = []
        self.asked: set[str] = set()
        """The URLs that it has made due."""
        self._db = db
        self._writer = writer
        self._run = run
        self._accepts = accepts
        self._probes: defaultdict[tuple[int, str], set[str]] = defaultdict(set)
        self._lasted: set[int] = set()
        self._rechecked: set[int] = set()
        self._to_believe: list[str] = []

    def judge(self) -> bool:
        """Judges all doubts. Returns whether that has given the run more to do."""
        self.holds, self.notes, this_round = {}, [], _Round()
        for site in map(self._writer.planner.sites.get, doubts.sites_in_doubt(self._db)):
            self._judge_site(site, doubts.doubts_of(self._db, site.site_id), this_round)
        self._to_believe = [url for url in this_round.believed if url not in this_round.withheld]
        if to_ask := [url for url in this_round.to_ask if url not in self.asked]:
            self.asked.update(to_ask)
            make_due(self._db, to_ask)
        return bool(to_ask or self._to_believe)

    def believe_some(self) -> bool:
        """Writes a batch of the answers that were believed. Returns whether there was any."""
        some, self._to_believe = self._to_believe[:_BELIEVED_AT_ONCE], self._to_believe[_BELIEVED_AT_ONCE:]
        if some:
            self._writer.believe(some)
        return bool(some)

    def mark_holds(self) -> None:
        for site_id in self.holds:
            doubts.mark_as_held(self._db, [each.url for each in doubts.doubts_of(self._db, site_id)])

    def _judge_site(self, site: Site, found: list[Doubt], this_round: _Round) -> None:
        """Another site that shares a page only has a say if it holds that page's doubt."""
        is_own = site.site_id in self._run.info.site_ids
        if self._accepts or any(self._is_fresh(each) and each.has_lasted for each in found):
            self._lasted.add(site.site_id)
        held, waiting = ([], []) if site.site_id in self._lasted else self._withheld(site, found, this_round)
        withheld = {each.url for each in held + waiting * is_own}
        this_round.withheld |= withheld
        believed = [each for each in found if each.url not in withheld]
        # Another site's fresh doubts may be those of a run beside this one, which nobody has accepted.
        if is_own or not self._accepts:
            this_round.believed |= dict.fromkeys(each.url for each in believed if self._is_fresh(each))
        if is_own:
            # The site may have recovered since an earlier run's doubt.
            stale = [each for each in believed if not self._was_visited(each)]
            this_round.to_ask += [each.url for each in stale + self._to_recheck(site, held)]
            self._report(site, held, waiting)

    def _to_recheck(self, site: Site, held: list[Doubt]) -> list[Doubt]:
        """A few held pages if this run has not seen any fail, and all once those have recovered."""
        if not held or any(map(self._was_visited, held)):
            return []
        is_first = site.site_id not in self._rechecked
        self._rechecked.add(site.site_id)
        return held[:_FIRST_RECHECKS] if is_first else held

    def _report(self, site: Site, held: list[Doubt], waiting: list[Doubt]) -> None:
        if held:
            named = f"{'urls' if site.is_list else 'url'}={shlex.quote(site.name)}"
            advice = f"If it is real, run {program()} crawl site -a {named} -a accept=1"
            self.holds[site.site_id] = f"{bad_days.described(held)}, so that is held back. {advice}"
        elif waiting:
            pages = counted(len(waiting), "page")
            self.notes.append(f"{pages} may be lost, such as {waiting[0].url}. A later run will tell.")

    def _withheld(
        self, site: Site, found: list[Doubt], this_round: _Round
    ) -> tuple[list[Doubt], list[Doubt]]:
        """The doubts to hold, and those that wait for more pages."""
        held, waiting = bad_days.lookalikes(found), list[Doubt]()
        others = list(filterfalse(set(held).__contains__, found))
        losses = bad_days.losses_among(others)
        for name, group in self._groups(site, losses, edited=len(others) - len(losses)).items():
            probes = self._probes[site.site_id, name]
            evidence = Evidence(group.healthy, group.unasked, group.others, len(probes), group.healthy_probes)
            judgement = bad_days.judge(group.doubts, evidence)
            can_probe = site.site_id in self._run.info.site_ids and self._run.frontier.pages_left() != 0
            if judgement is Judgement.WAIT and can_probe and group.candidates:
                more = group.candidates[
                    : min(max(1, len(group.doubts) - group.healthy), MOST_PROBES - len(probes))
                ]
                probes.update(more)
                this_round.to_ask += more
            elif judgement is Judgement.WAIT and len(group.doubts) >= FEWEST_PAGES:
                judgement = Judgement.HOLD
            held += group.doubts * (judgement is Judgement.HOLD)
            waiting += group.doubts * (judgement is Judgement.WAIT)
        return held, waiting

    def _groups(self, site: Site, losses: list[Doubt], edited: int) -> dict[str, _Group]:
        if not losses:
            return {}
        pages = Counter(origin_of_row(each.url) for each in losses)
        pages.update(origin_of_row(each.url) for each in doubts.known_pages(self._db, site.site_id))

        def name_of(url: str) -> str:
            origin = origin_of_row(url)
            return origin if pages[origin] >= FEWEST_PAGES else ""

        groups: defaultdict[str, _Group] = defaultdict(lambda: _Group(healthy=edited))
        for doubt in losses:
            groups[name_of(doubt.url)].doubts.append(doubt)
        since = {name: self._began_at(group.doubts) for name, group in groups.items()}
        for url, visited_at, is_failing in doubts.known_pages(self._db, site.site_id):
            if group := groups.get(name := name_of(url)):
                # A home page often outlives the rest.
                is_start = site.scope.starts_at(url) and not site.is_list
                is_healthy = visited_at >= since[name] and not (is_start or is_failing)
                group.healthy += is_healthy
                group.others += is_failing or is_start
                group.unasked += not (is_healthy or is_failing or is_start)
                group.healthy_probes += is_healthy and url in self._probes[site.site_id, name]
                if (
                    not (is_healthy or is_start or is_failing or url in self.asked)
                    and len(group.candidates) < MOST_PROBES
                ):
                    group.candidates.append(url)
        return groups

    def _began_at(self, losses: list[Doubt]) -> float:
        """Since when a good answer vouches for the site. Many losses may mean that it broke in mid-run."""
        first = min(each.first_at for each in losses)
        return (first if len(losses) >= FEWEST_PAGES else min(first, self._run.info.started_at)) - 0.001

    def _was_visited(self, doubt: Doubt) -> bool:
        return (
            self._is_fresh(doubt)
            or self._run.info.started_at <= doubt.visited_at <= time.time() + CLOCK_SLACK
        )

    def _is_fresh(self, doubt: Doubt) -> bool:
        """Whether it was seen since this run began. A time in the future is a wrong clock's."""
        return self._run.info.started_at - 0.001 <= doubt.last_at <= time.time() + CLOCK_SLACK
