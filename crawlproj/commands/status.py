"""`scrapy status`."""

import argparse
import sys
import time
from typing import Any

from crawlproj.changes.cursors import cursor_names
from crawlproj.changes.reader import StoreReader
from crawlproj.cli.base import ReportCommand, add_site_option, chosen_site
from crawlproj.cli.output import Colour, print_table, tell
from crawlproj.common.files import write_json
from crawlproj.common.text import printable, program, rough_size
from crawlproj.common.times import iso_time, shown_time
from crawlproj.sites.registry import Site, typed_options
from crawlproj.sites.sitemap_entries import count_listed
from crawlproj.sites.status import Health, SiteReport, SiteStatus, site_report
from crawlproj.store.database import Database

_COLOURS: dict[str, Colour] = {
    Health.OK: Colour.GREEN,
    Health.OVERDUE: Colour.YELLOW,
    Health.INTERRUPTED: Colour.YELLOW,
    Health.INCOMPLETE: Colour.RED,
}


class Command(ReportCommand):
    def syntax(self) -> str:
        return "[--site URL] [--json]"

    def short_desc(self) -> str:
        return "Show how each remembered site stands"

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add_site_option(parser)
        parser.add_argument("--json", action="store_true", help="print JSON Lines")

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        db, now, chosen = reader.db, time.time(), chosen_site(reader, opts)
        sites = [chosen] if chosen else reader.sites.all()
        found = [(each := site_report(db, site, now), _learning(db, site, each.status)) for site in sites]
        if opts.json:
            write_json(
                (_as_json(db, each) | learning | {"store_size": db.size()} for each, learning in found),
                sys.stdout,
            )
            return
        headings = ("site", "known", "due", "failing", "last run", "next run", "workers", "health")
        if not print_table(headings, (_as_row(each, now) for each, _ in found), _COLOURS):
            tell(f"No site is remembered yet. Crawl one with {program()} crawl site -a url=URL")
        for each, learning in found:
            for words in filter(None, [each.problem, _in_words(learning)]):
                print(printable(f"{each.site.name}: {words}"))
        tell(f"Store: {db.name}, {rough_size(db.size())}")
        if names := cursor_names(db):
            tell(f"Cursors: {', '.join(names)}")


def _as_json(db: Database, report: SiteReport) -> dict[str, object]:
    status = report.status
    times = {"last_run": status.last_run, "next_run": status.next_run}
    return {
        "site": report.site.name,
        **status._asdict(),
        **{name: at and iso_time(at) for name, at in times.items()},
        "options": typed_options(db, report.site.site_id),
        "health": report.health,
        "problem": report.problem,
    }


def _as_row(report: SiteReport, now: float) -> tuple[object, ...]:
    known, due, failing, last_run, next_run, workers = report.status
    times = shown_time(last_run), "now" if next_run == now else shown_time(next_run)
    return report.site.name, known, due, failing, *times, workers, report.health


def _learning(db: Database, site: Site, status: SiteStatus) -> dict[str, Any]:
    listed, trust = count_listed(db, site.site_id), site.learned.trust
    outlook = site.learned.outlook if site.options.is_auto else None
    return {
        "changes_a_day": outlook and round(outlook.changes * status.known, 1),
        "requests_a_day": outlook and round(outlook.requests * status.known, 1),
        "sitemap_urls": listed,
        "sitemap_trust": round(trust.level, 3) if listed else None,
        "sitemap_heeded": (trust.is_heeded or not site.options.is_auto) if listed else None,
    }


def _in_words(learning: dict[str, Any]) -> str:
    sentences = []
    if learning["requests_a_day"] is not None:
        sentences.append(
            "auto plans {requests_a_day:,.0f} requests a day, for about {changes_a_day:,} changes."
        )
    if learning["sitemap_urls"]:
        judgement = (
            "are trusted to announce {sitemap_trust:.0%} of changes"
            if learning["sitemap_heeded"]
            else "move without changes, and are ignored"
        )
        sentences.append(f"Its sitemaps list {{sitemap_urls:,}} URLs; their dates {judgement}.")
    return " ".join(sentences).format(**learning)
