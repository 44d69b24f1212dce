"""Looks back on a run: what it left out, and where it fell short."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from crawlproj.changes.kinds import Kind
from crawlproj.common.http import Outcome, outcome_of
from crawlproj.common.text import counted
from crawlproj.common.urls import origin_of
from crawlproj.crawl.run import Run, StartState
from crawlproj.crawl.workers import WorkerStats
from crawlproj.sites.classifier import RoleCounts
from crawlproj.sites.registry import Site, Sites
from crawlproj.sites.scope import FETCHED, Role
from crawlproj.store.visits import Block


@dataclass(frozen=True, slots=True)
class RunReport0:
    still_due: int
    changes: dict[Kind, int]
    left_out: Counter[Role]
    shortfalls: list[str]
    """Each makes the run incomplete."""
    dead_starts: list[str]
    notes: list[str]
    problems: dict[int, str]
    """Each site's first shortfall, or else its dead start URL."""


def review(run: Run, all_sites: Sites, worker_stats: list[WorkerStats]) -> RunReport0:
    """To be called in the store's thread, once every worker has stopped."""
    sites, starts = run.sites(), run.start_states()
    own_origins = {origin for site in sites for origin in site.scope.origins}
    problems = dict(_unreached(starts, {origin for stats in worker_stats for origin in stats.answered}))
    problems |= {origin: problem for stats in worker_stats for origin, problem in stats.problems.items()}
    shortfalls = [f"{origin} {problem}" for origin, problem in problems.items() if origin in own_origins]
    shortfalls += [f"{start.url} is {Block(start.blocked).words}" for start in starts if start.blocked]

    role_counts = [_role_counts_of(site, worker_stats) for site in sites]
    notes = [
        note
        for site, counts in zip(sites, role_counts, strict=True)
        for note in _advice(site, all_sites, counts)
    ]
    dead_starts = list(_dead_starts(sites, starts))
    notes += [f"{origin} {problem}." for origin, problem in problems.items() if origin not in own_origins]
    if idle := [url for stats in worker_stats for url in stats.idle_selects]:
        notes.append(f"select finds nothing on {counted(len(idle), 'new page')}, such as {idle[0]}")
    placed = sum((counts.roles for counts in role_counts), Counter[Role]())
    left_out = Counter({role: count for role, count in placed.items() if role not in FETCHED})
    return RunReport0(
        run.frontier.count_due(),
        run.count_changes(),
        left_out,
        shortfalls,
        dead_starts,
        notes,
        _by_site(shortfalls + dead_starts, sites),
    )


def _by_site(shortfalls: list[str], sites: list[Site]) -> dict[int, str]:
    """Each begins with an origin or a URL."""
    origins = [(origin_of(f"{each.partition(' ')[0]}/"), each) for each in reversed(shortfalls)]
    return {site.site_id: each for site in sites for origin, each in origins if origin in site.scope.origins}


def _role_counts_of(site: Site, worker_stats: list[WorkerStats]) -> RoleCounts:
    parts = [stats.role_counts[site.site_id] for stats in worker_stats if site.site_id in stats.role_counts]
    return RoleCounts(
        sum((part.roles for part in parts), Counter()), sum(part.outside_on_own_hosts for part in parts)
    )


def _unreached(starts: list[StartState], answered: set[str]) -> Iterator[tuple[str, str]]:
    """Origins where every start URL failed at its last visit, and no page has answered in this run."""
    by_origin = defaultdict(list)
    for start in starts:
        by_origin[origin_of(start.url)].append(start)
    for origin, states in by_origin.items():
        all_failed = all(
            each.was_visited and outcome_of(each.status_code) is Outcome.FAILED for each in states
        )
        if all_failed and origin not in answered:
            yield origin, f"cannot be reached: {states[0].error or f'it answers {states[0].status_code}'}"


def _dead_starts(sites: list[Site], starts: list[StartState]) -> Iterator[str]:
    names = {site.name for site in sites}
    for start in starts:
        if start.start in names and outcome_of(start.status_code) in (Outcome.DEAD, Outcome.REFUSED):
            yield f"{start.url} answers {start.status_code}"


def _advice(site: Site, all_sites: Sites, counts: RoleCounts) -> Iterator[str]:
    for move in all_sites.moves(site):
        yield f"{move.start} has moved to {move.target}, which is another site and is not crawled."
    inside = sum(counts.roles[role] for role in (Role.CRAWL, Role.TOO_DEEP, Role.FILTERED))
    if counts.outside_on_own_hosts > inside and site.options.max_depth and not site.is_list:
        root = origin_of(max(site.scope.prefixes))
        yield f"Most links on this host lie outside the scope. To crawl them too, add -a scope={root}/"
