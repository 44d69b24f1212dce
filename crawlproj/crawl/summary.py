"""The lines that close a run, and the signals that mark its beginning and end."""

import logging
import time
from collections.abc import Iterator
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from crawlproj.changes.kinds import Kind
from crawlproj.changes.omission_rules import Reason
from crawlproj.common.text import counted, printable
from crawlproj.crawl.report import RunReport
from crawlproj.extensions import NOTICE, Component
from crawlproj.store.thread import StoreThread

run_began = object()
"""Signal, with `count_due`: a coroutine function that counts the run's due URLs."""
run_ended = object()
"""Signal, with `report`."""

logger = logging.getLogger(__name__)

_VISITS = {
    "downloaded": "downloaded",
    "not_modified": "not modified",
    "redirected": "redirected",
    "working": "working (checked only)",
    "too_large": "too large to download",
    "broken": "broken",
}
_CHANGES = {kind.value: kind.value for kind in Kind} | {
    Kind.BROKEN: "newly broken",
    Kind.TEMPLATE: "to the template",
}
_ALWAYS_SHOWN = ("downloaded", "broken", "new", "changed", "gone")
_LEFT_OUT = {
    "outside": "outside the scope",
    "filtered": "by allow or deny",
    "too_deep": "beyond max_depth",
    "nofollow": "by nofollow",
    "robots": "by robots.txt",
    "robots_failing": "on hosts whose robots.txt fails",
    "private": "on a private network",
    "browser": "for want of a browser",
    "anothers": "to sites with other credentials",
    "action": "as links that log out or act",
    "trap": "as crawl traps",
    "too_many_redirects": "after too many redirects",
}
_OMITTED = {
    Reason.NOINDEX: "with noindex",
    Reason.CANONICAL: "with another page as canonical",
    Reason.DUPLICATE: "with another page's content",
}
_MOST_NOTES = 10


class Summary(Component):
    """The Scrapy extension that logs where the store is, and what a run has done."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._started = time.monotonic()
        crawler.signals.connect(self._name_store, signals.spider_opened)
        crawler.signals.connect(self._log, run_ended)

    def _name_store(self) -> None:
        if store := self._crawler.get_extension(StoreThread):
            logger.log(NOTICE, "Store: %s", printable(store.db.name))

    def _log(self, report: RunReport) -> None:
        for line in _lines(self._crawler.stats.get_stats(), report, time.monotonic() - self._started):
            logger.log(NOTICE, "%s", printable(line))


def drop_reports(settings: BaseSettings, *, keeps_progress: bool = False) -> None:
    """Turns off the summary and the progress bar, for a crawl that is part of another command's work."""
    paths = [f"{__name__}.Summary"] + ["crawlproj.crawl.progress.Progress"] * (not keeps_progress)
    settings.set("EXTENSIONS", settings.getdict("EXTENSIONS") | dict.fromkeys(paths), "cmdline")


def _lines(stats: dict[str, Any], report: RunReport, seconds: float) -> Iterator[str]:
    checked = stats.get("visits/checked", 0)
    still_due = report.still_due + stats.get("visits/put_off", 0)
    left_out = _listed(stats, "left_out", _LEFT_OUT)
    if checked:
        yield f"Checked {counted(checked, 'URL')} in {seconds:.1f} s: {_listed(stats, 'visits', _VISITS)}."
    elif still_due or left_out or report.was_forced or report.changes:
        yield "Checked 0 URLs."
    else:
        yield "Checked 0 URLs: nothing was due. -a max_age=0 checks every page now."
    if checked or report.changes:
        yield f"Changes: {_listed(stats, 'changes', _CHANGES)}."
    if left_out:
        yield f"Left out: {left_out}."
    if checked and (counts := report.omissions):
        omitted = (f"{counts[reason]:,} {words}" for reason, words in _OMITTED.items() if reason in counts)
        yield f"Not documents: {', '.join(omitted)}."
    if still_due:
        yield f"{'Left for another run' if report.was_forced else 'Still due'}: {counted(still_due, 'URL')}."
    yield from report.notes[:_MOST_NOTES]
    if len(report.notes) > _MOST_NOTES:
        yield f"And {len(report.notes) - _MOST_NOTES} more; -L INFO lists them."
    for note in report.notes[_MOST_NOTES:]:
        logger.info("%s", printable(note))


def _listed(stats: dict[str, Any], group: str, words: dict[str, str]) -> str:
    counts = {name: stats.get(f"{group}/{name}", 0) for name in words}
    return ", ".join(
        f"{count:,} {words[name]}" for name, count in counts.items() if count or words[name] in _ALWAYS_SHOWN
    )
