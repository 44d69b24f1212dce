"""Decides a run's pending findings, in a thread and on a connection of their own."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from crawlproj.changes.comparison import SELECTS_NOTHING
from crawlproj.changes.pending import sites_with_pending
from crawlproj.changes.sampling import IS_HTML, LIVE_COPIES
from crawlproj.changes.verdicts import Verdicts, Warnings
from crawlproj.common.memory import release_freed_memory
from crawlproj.common.text import counted
from crawlproj.crawl.run import Run
from crawlproj.sites.registry import Site, Sites
from crawlproj.sites.status import count_workers
from crawlproj.store.database import Database
from crawlproj.store.opening import open_store
from crawlproj.store.thread import StoreThread

_HEARTBEAT_SECONDS = 2
_NEEDS = {
    "select": ("HTML", IS_HTML),
    "ignore": ("HTML", IS_HTML),
    "select_json": (
        "JSON",
        "(lower(copies.content_type) LIKE '%json%' OR lower(copies.content_type) LIKE 'text/plain%')",
    ),
}


async def decide_pending(store: StoreThread, location: str, run: Run) -> list[str]:
    """Logs what the run has found, and returns notes for the summary. If cancelled, the next run does it."""
    await store.flush()
    release_freed_memory()
    is_cancelled = threading.Event()

    def work() -> list[str]:
        with closing(open_store(location)) as db:
            db.is_patient = lambda: not is_cancelled.is_set()
            return db.retrying(lambda: decide(db, run, time.time, is_cancelled.is_set))

    working = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        while not working.done():
            await asyncio.wait([working], timeout=_HEARTBEAT_SECONDS)
            await store.transact(run.catch_up, time.time())
        return working.result()
    finally:
        is_cancelled.set()
        with suppress(Exception):
            await working


def decide(
    db: Database, run: Run, clock: Callable[[], float], is_cancelled: Callable[[], bool] = lambda: False
) -> list[str]:
    """Decides for the run's sites, and for others that share pages with them and are not being crawled."""
    sites, warnings, own = Sites(db), Warnings(), run.info.site_ids
    others = [each for each in sites_with_pending(db) if each not in own and not count_workers(db, each)]
    notes: list[str] = []
    for site in map(sites.get, own + others):
        has_visited = site.site_id in own and run.has_visited(db, site)
        if has_visited or site.site_id in sites_with_pending(db):
            for _ in Verdicts(db, site, run.info, warnings).steps(clock(), has_visited=has_visited):
                if is_cancelled():
                    return []
        notes += _idle_options(db, site) if has_visited else ()
    return notes + [_note(cause, pages, warnings.examples[cause]) for cause, pages in warnings.pages.items()]


def _note(cause: str, pages: int, url: str) -> str:
    return f"{cause} on {counted(pages, 'new page' if cause == SELECTS_NOTHING else 'page')}, such as {url}"


def _idle_options(db: Database, site: Site) -> Iterator[str]:
    """Names each option that is for a format which none of the site's pages has."""
    filters = [site.options.filter, *site.filters.values()]
    for name, (form, condition) in _NEEDS.items():
        if any(getattr(each, name) for each in filters):
            any_page = f"SELECT 1 FROM {LIVE_COPIES} AND {{}} LIMIT 1".format
            if db.value(any_page("true"), site=site.site_id) and not db.value(
                any_page(condition), site=site.site_id
            ):
                yield f"{name} has no effect on {site.name}: it is for {form}, and none of the pages is."
