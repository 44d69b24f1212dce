"""Looks back on a run: what it left out, and where it fell short."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from crawlproj.rules.changes import Kind
from crawlproj.rules.outcomes import Outcome, outcome_of
from crawlproj.rules.scope import FETCHED, Role
from crawlproj.rules.urls import origin_of
from crawlproj.scheduler.lanes import Lane
from crawlproj.store.places import Tally
from crawlproj.store.planner import Planner
from crawlproj.store.records import Block
from crawlproj.store.runs import Run, StartState
from crawlproj.store.sites import Site
from crawlproj.store.writer import Writer
from crawlproj.text import counted


@dataclass(frozen=True, slots=True)
class Review:
    still_due: int
    changes: dict[Kind, int]
    left_out: Counter[Role]
    shortfalls: list[str]
    """Each makes the run incomplete."""
    notes: list[str]


def review(run: Run, writer: Writer, lanes: Mapping[str, Lane]) -> Review:
    """To be called in the store's thread, once the lanes have stopped."""
    planner, sites, starts = writer.planner, run.sites(), run.start_states()
    own_origins = {origin for site in sites for origin in site.scope.origins}
    problems = dict(_unreached(starts, lanes)) | {
        origin: lane.problem for origin, lane in lanes.items() if lane.problem
    }
    shortfalls = [f"{origin} {problem}" for origin, problem in problems.items() if origin in own_origins]
    shortfalls += [f"{start.url} is {Block(start.blocked).words}" for start in starts if start.blocked]
    notes = [note for site in sites for note in _advice(site, planner, starts)]
    notes += [f"{origin} {problem}." for origin, problem in problems.items() if origin not in own_origins]
    if idle := writer.idle_selects:
        notes.append(f"select matches nothing on {counted(len(idle), 'new page')}, such as {idle[0]}")
    placed = sum((planner.places.tallies[site.site_id] for site in sites), Counter[Role]())
    left_out = Counter({role: count for role, count in placed.items() if role not in FETCHED})
    return Review(run.frontier.count_due(), run.count_changes(), left_out, shortfalls, notes)


def _unreached(starts: list[StartState], lanes: Mapping[str, Lane]) -> Iterator[tuple[str, str]]:
    """Origins where every start URL failed at its last visit, and no page has answered in this run."""
    by_origin = defaultdict(list)
    for start in starts:
        by_origin[origin_of(start.url)].append(start)
    for origin, states in by_origin.items():
        all_failed = all(
            each.was_visited and outcome_of(each.status_code) is Outcome.FAILED for each in states
        )
        if all_failed and not (origin in lanes and lanes[origin].health.has_answered):
            yield origin, f"cannot be reached: {states[0].error or f'it answers {states[0].status_code}'}"


def _advice(site: Site, planner: Planner, starts: list[StartState]) -> Iterator[str]:
    for move in planner.sites.moves(site):
        yield f"{move.start} has moved to {move.target}, which is another site and is not crawled."
    if site.is_list:
        return
    for start in starts:
        if start.start == site.name and outcome_of(start.status_code) in (Outcome.DEAD, Outcome.REFUSED):
            yield f"The start URL {start.url} answers {start.status_code}."
    if _left_most_out(planner.places.tallies[site.site_id]) and site.options.max_depth:
        root = origin_of(max(site.scope.prefixes))
        yield f"Most links on this host lie outside the scope. To crawl them too, add -a scope={root}/"


def _left_most_out(tally: Tally) -> bool:
    return tally.outside_on_own_hosts > tally[Role.CRAWL] + tally[Role.TOO_DEEP] + tally[Role.FILTERED]
