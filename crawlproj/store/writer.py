"""Writes what a crawl found, with all that follows from it."""

from collections.abc import Sequence

from crawlproj.store import copies, frontier, hosts, links, urls
from crawlproj.store.database import Database
from crawlproj.store.planner import Planner
from crawlproj.store.records import PageLinks, Pause, Record, Skip, Visit


def write(db: Database, planner: Planner, records: Sequence[Record]) -> None:
    """To be called in a transaction: a page's row, copy, links and claim change together."""
    visits = list({each.url: each for each in records if isinstance(each, Visit)}.values())
    pages = list({each.source: each for each in records if isinstance(each, PageLinks)}.values())
    if visits:
        urls.record_visits(db, visits)
        copies.record_copies(db, visits)
        frontier.release_claims(db, [visit.url for visit in visits])
        planner.follow_mtimes()
    if pages:
        planner.follow_links(links.replace_links(db, pages))
    if reopened := [visit.reopens for visit in visits if visit.reopens]:
        frontier.make_due(db, reopened)
    if skips := [each for each in records if isinstance(each, Skip)]:
        urls.record_blocks(db, skips)
        frontier.put_off(db, skips)
        frontier.release_claims(db, [skip.url for skip in skips])
    if pauses := [each for each in records if isinstance(each, Pause)]:
        hosts.record_pauses(db, pauses)
