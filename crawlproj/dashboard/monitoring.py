"""`/healthz` and `/metrics`. No query here runs once for each site, or reads the whole change log."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from crawlproj.changes.log import last_seq
from crawlproj.dashboard.context import RequestContext
from crawlproj.errors import CrawlError
from crawlproj.feeds.registry import count_feeds
from crawlproj.notify.targets import without_keys
from crawlproj.sites.due import USUAL_DUE_AT
from crawlproj.store.database import Database
from crawlproj.store.heartbeats import live_worker_ids
from crawlproj.store.opening import open_existing
from crawlproj.store.urls import IS_IN_TROUBLE

_LAST_FINISHED = """FROM run_sites CROSS JOIN runs USING (run_id)
    WHERE site_id = sites.site_id AND finished_at IS NOT NULL ORDER BY run_sites.run_id DESC LIMIT 1"""
_FRONTIER = "FROM site_urls WHERE site_id = sites.site_id AND due_at IS NOT NULL"


class _SiteFigures(NamedTuple):
    site_id: int
    name: str
    urls: int
    due_urls: int
    failing_urls: int
    held_urls: int
    paused: bool
    last_run_timestamp_seconds: float | None
    last_run_incomplete: bool | None


_MEANINGS = {
    "urls": "URLs that the site visits.",
    "due_urls": "URLs that are due for a visit.",
    "failing_urls": "URLs whose last visit failed.",
    "held_urls": "URLs whose answers are held back until they are accepted.",
    "paused": "1 if the site is paused.",
    "last_run_timestamp_seconds": "When its last finished run ended.",
    "last_run_incomplete": "1 if its last finished run had a problem.",
}


def health_check(location: str, is_alive: Callable[[], bool]) -> Callable[[Request], Response]:
    """The handler of `/healthz`. Anybody may ask, so it names neither the store nor the cause."""

    def answer(_: Request) -> Response:
        try:
            with closing(open_existing(location, to_write=False)) as db, db.snapshot():
                last_seq(db)
        except CrawlError:
            return PlainTextResponse("the store cannot be read\n", 503)
        return (
            PlainTextResponse("ok\n") if is_alive() else PlainTextResponse("the scheduler has stopped\n", 503)
        )

    return answer


def metrics(context: RequestContext) -> Response:
    lines = [*_of_store(context.db), *_of_sites(context.db)]
    return Response("".join(f"{line}\n" for line in lines), media_type="text/plain; version=0.0.4")


def _of_store(db: Database) -> Iterator[str]:
    def count(rows: str) -> int:
        return int(db.value(f"SELECT count(*) FROM {rows}"))

    # The last ids, unlike counts, do not fall when history is pruned.
    for name, meaning, value in (
        ("changes_total", "Changes that were logged.", db.last_id("changes", "seq")),
        ("runs_total", "Runs that were begun.", db.last_id("runs", "run_id")),
        ("sites", "Sites and watch lists.", count("sites")),
        ("feeds", "Feeds.", count_feeds(db)),
        ("failing_feeds", "Feeds whose last poll failed.", count("feeds WHERE error IS NOT NULL")),
        ("unsent_messages", "Messages that wait to be sent.", count("outbox WHERE NOT is_set_aside")),
        ("set_aside_messages", "Messages that were given up on.", count("outbox WHERE is_set_aside")),
        ("workers", "Processes that crawl, poll or send.", len(live_worker_ids(db))),
        ("store_bytes", "The size of the store.", db.size()),
    ):
        yield from _family(name, meaning, {"": value})


def _of_sites(db: Database) -> Iterator[str]:
    sites = {
        f'{{id="{site.site_id}",site="{_escaped(without_keys(site.name))}"}}': site
        for site in _site_figures(db, time.time())
    }
    for name, meaning in _MEANINGS.items():
        yield from _family(f"site_{name}", meaning, {key: getattr(site, name) for key, site in sites.items()})


def _site_figures(db: Database, now: float) -> list[_SiteFigures]:
    return db.rows(
        _SiteFigures,
        f"""WITH failing AS MATERIALIZED (
            SELECT site_id, count(*) AS number FROM urls CROSS JOIN site_urls USING (url_id)
            WHERE {IS_IN_TROUBLE} AND failures > 0 AND due_at IS NOT NULL GROUP BY site_id
        ), holding AS MATERIALIZED (
            SELECT site_id, count(*) AS number FROM doubts CROSS JOIN site_urls USING (url_id)
            WHERE held AND due_at IS NOT NULL GROUP BY site_id
        )
        SELECT site_id, name, (SELECT count(*) {_FRONTIER}),
            (SELECT count(*) {_FRONTIER} AND due_at <= :now AND {USUAL_DUE_AT} <= :now),
            coalesce(failing.number, 0), coalesce(holding.number, 0), paused,
            (SELECT finished_at {_LAST_FINISHED}), (SELECT problem IS NOT NULL {_LAST_FINISHED})
        FROM sites LEFT JOIN failing USING (site_id) LEFT JOIN holding USING (site_id) ORDER BY site_id""",
        now=now,
    )


def _family(name: str, meaning: str, by_labels: dict[str, float | None]) -> Iterator[str]:
    """One metric in Prometheus' text format."""
    yield f"# HELP crawlproj_{name} {meaning}"
    yield f"# TYPE crawlproj_{name} {'counter' if name.endswith('_total') else 'gauge'}"
    for labels, value in by_labels.items():
        if value is not None:
            yield f"crawlproj_{name}{labels} {float(value):.15g}"


def _escaped(label: str) -> str:
    return label.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
