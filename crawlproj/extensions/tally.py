"""What a run has done so far, as the progress display and the summary tell it."""

from dataclasses import dataclass, field

from scrapy.crawler import Crawler

from crawlproj.rules.outcomes import BROKEN, Outcome
from crawlproj.store.records import Skip, Visit
from crawlproj.store.writer import Record

run_began = object()
"""Signal, with `count_due`: a coroutine function that counts the run's due URLs."""
run_finished = object()
"""Signal, with `site_ids`, for a run that was not cut short. Handlers may be `async`, and may write."""
run_ended = object()
"""Signal, with `report`."""


@dataclass(slots=True)
class RunReport:
    still_due: int
    was_forced: bool
    notes: list[str] = field(default_factory=list)


def count(crawler: Crawler, record: Record) -> None:
    """Counts live in Scrapy's stats, so they reach scrapyd's logs and other extensions too."""
    if isinstance(record, Skip):
        crawler.stats.inc_value(f"left_out/{record.block}" if record.block else "visits/put_off")
    if isinstance(record, Visit):
        crawler.stats.inc_value("visits/checked")
        crawler.stats.inc_value(f"visits/{_kind_of(record)}")


def counts(crawler: Crawler) -> dict[str, int]:
    stats = crawler.stats.get_stats()
    return {name: number for name, number in stats.items() if name.startswith(("visits/", "left_out/"))}


def _kind_of(visit: Visit) -> str:
    if visit.not_modified:
        return "not_modified"
    if visit.outcome in BROKEN:
        return "broken"
    if visit.outcome is Outcome.REDIRECT:
        return "redirected"
    if visit.copy is None or visit.copy.body is not None:
        return "downloaded"
    return "working" if visit.copy.checked_only else "too_large"
