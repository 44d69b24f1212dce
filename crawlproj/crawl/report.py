"""The report on a run that has ended: what it found, what it left out, and its problems."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from crawlproj.changes.kinds import Kind
from crawlproj.common.http import Outcome, outcome_of
from crawlproj.common.text import counted
from crawlproj.common.urls import origin_of
from crawlproj.crawl.run import Run, StartState
from crawlproj.crawl.workers import WorkerStats
from crawlproj.sites.classifier import RoleCounts
from crawlproj.sites.options import Job
from crawlproj.sites.registry import Site
from crawlproj.sites.scope import FETCHED, Role
from crawlproj.store.visits import NOT_RENDERED, Block


class ProblemKind(Enum):
    """What went wrong: a login, an origin or most pages failed, or a start URL is blocked or answers 4xx."""

    GIVEN_UP = auto()
    FAILED_ORIGIN = auto()
    BAD_DAY = auto()
    BLOCKED_START = auto()
    DEAD_START = auto()


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that kept a run from crawling an origin or a start URL."""

    kind: ProblemKind
    subject: str
    """The origin or the URL, unless the cause names it."""
    cause: str
    site_ids: frozenset[int]
    """The sites that it concerns. There are none for an origin that is only linked to."""

    def __str__(self) -> str:
        return f"{self.subject} {self.cause}".strip()

    @property
    def makes_run_incomplete(self) -> bool:
        """A dead start URL is a definite answer, so another run would do no better."""
        return bool(self.site_ids) and self.kind is not ProblemKind.DEAD_START


@dataclass(frozen=True, slots=True)
class RunReport:
    """What the summary, the exit code and each site's status are made from."""

    still_due: int
    was_forced: bool
    changes: dict[Kind, int]
    left_out: dict[Role, int]
    problems: list[Problem]
    """The gravest first."""
    notes: list[str]
    omissions: dict[str, int]
    """How many of the sites' pages are no documents, by reason."""

    def problem_of_each_site(self) -> dict[int, str]:
        return {site_id: str(problem) for problem in reversed(self.problems) for site_id in problem.site_ids}


def report_on(run: Run, workers: list[WorkerStats], job: Job, holds: dict[int, str]) -> RunReport:
    """Builds the report. Call it in the store's thread, once every worker has stopped."""
    sites, starts = run.sites(), run.start_states()
    problems = [
        Problem(ProblemKind.BAD_DAY, "", hold, frozenset([site_id])) for site_id, hold in holds.items()
    ]
    problems += [
        *_sites_given_up(run, sites),
        *_failed_origins(sites, starts, workers),
        *_walls(run, sites),
        *_failed_starts(sites, starts),
    ]
    counts = [(site, _role_counts_of(site, workers)) for site in sites]
    # The exit status names the first problem that makes the run incomplete.
    notes = [f"{problem}." for problem in problems if problem.makes_run_incomplete][1:]
    widened = run.take_widened()
    for site, of_site in counts:
        notes += _advice(run, site, of_site, was_widened=site.site_id in widened)
    notes += [f"{problem}." for problem in problems if not problem.site_ids]
    for pattern, count in sum((worker.barren_variants for worker in workers), Counter[str]()).most_common():
        variants = f"{counted(count, 'variant')} of {pattern}"
        notes.append(f"Left out {variants}, as they bring nothing new. -a all_variants=1 crawls them.")
    left_out = sum((_left_out(site, of_site) for site, of_site in counts), Counter[Role]())
    return RunReport(
        run.frontier.count_due(),
        job.revisit_all,
        run.count_changes(),
        left_out,
        problems,
        notes,
        run.count_omissions(),
    )


def _failed_origins(
    sites: list[Site], starts: list[StartState], workers: list[WorkerStats]
) -> Iterator[Problem]:
    causes = dict(_unreached(starts, {origin for worker in workers for origin in worker.answered_origins}))
    causes |= {origin: cause for worker in workers for origin, cause in worker.failed_origins.items()}
    for origin, cause in causes.items():
        site_ids = frozenset(site.site_id for site in sites if origin in site.scope.origins)
        yield Problem(ProblemKind.FAILED_ORIGIN, origin, cause, site_ids)


def _sites_given_up(run: Run, sites: list[Site]) -> Iterator[Problem]:
    causes = run.frontier.sites_given_up()
    for site in sites:
        if site.site_id in causes:
            yield Problem(ProblemKind.GIVEN_UP, site.name, causes[site.site_id], frozenset([site.site_id]))


def _walls(run: Run, sites: list[Site]) -> Iterator[Problem]:
    for site in sites:
        if wall := run.wall_around(site):
            yield Problem(ProblemKind.BAD_DAY, site.name, wall, frozenset([site.site_id]))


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


def _failed_starts(sites: list[Site], starts: list[StartState]) -> list[Problem]:
    """A watch list's dead rows are findings, and no problem of the run."""
    lists = {site.site_id for site in sites if site.is_list}
    site_ids: defaultdict[tuple[ProblemKind, str, str], set[int]] = defaultdict(set)
    for start in starts:
        if start.blocked:
            site_ids[ProblemKind.BLOCKED_START, start.url, f"is {Block(start.blocked).words}"].add(
                start.site_id
            )
    for start in starts:
        if start.site_id not in lists and outcome_of(start.status_code) in (Outcome.DEAD, Outcome.REFUSED):
            site_ids[ProblemKind.DEAD_START, start.url, f"answers {start.status_code}"].add(start.site_id)
        elif start.site_id not in lists and start.error and start.error.startswith(NOT_RENDERED):
            site_ids[ProblemKind.BLOCKED_START, start.url, start.error].add(start.site_id)
    return [Problem(*problem, frozenset(ids)) for problem, ids in site_ids.items()]


def _role_counts_of(site: Site, workers: list[WorkerStats]) -> RoleCounts:
    parts = [worker.role_counts[site.site_id] for worker in workers if site.site_id in worker.role_counts]
    return RoleCounts(
        sum((part.roles for part in parts), Counter()), sum(part.outside_on_own_hosts for part in parts)
    )


def _left_out(site: Site, counts: RoleCounts) -> Counter[Role]:
    """A watch list is not meant to follow links, so those on its pages are not worth a mention."""
    only_watches = site.is_list and not site.options.max_depth
    unsaid = FETCHED | {Role.TOO_DEEP, Role.OUTSIDE, Role.NOFOLLOW} if only_watches else FETCHED
    return Counter({role: count for role, count in counts.roles.items() if role not in unsaid})


def _advice(run: Run, site: Site, counts: RoleCounts, *, was_widened: bool) -> Iterator[str]:
    if site.is_paused:
        yield f"{site.name} stays paused, and is crawled only when you name it."
    for move in run.moves(site):
        yield f"{move.start} has moved to {move.target}, which is another site and is not crawled."
    if site.options.has_session and not site.is_list and (others := site.scope.origins - set(site.homes)):
        yield f"{min(others)} gets none of the credentials of {site.name}. If it needs them, start there."
    inside = sum(counts.roles[role] for role in (Role.CRAWL, Role.TOO_DEEP, Role.FILTERED))
    if was_widened:
        yield (
            f"{site.name} links to no page beneath it, so its scope was widened to {site.options.scope}. "
            "-a scope= undoes that."
        )
    elif counts.outside_on_own_hosts > inside and site.options.max_depth and not site.is_list:
        root = origin_of(max(site.scope.prefixes))
        yield f"Most links on this host lie outside the scope. To crawl them too, add -a scope={root}/"
