"""`scrapy status`."""

import argparse
import sys
import time
from typing import Any

from crawlproj.cli.conduct import tell
from crawlproj.cli.output import print_table, shown_time, write_json
from crawlproj.cli.report_command import ReportCommand, add_site_option, chosen_site
from crawlproj.reports.archive import Archive
from crawlproj.rules.moments import iso_time
from crawlproj.store.cursors import cursor_names
from crawlproj.store.database import Database
from crawlproj.store.sitemaps import count_listed
from crawlproj.store.sites import Site
from crawlproj.store.status import SiteStatus, site_status
from crawlproj.text import printable, rough_size


class Command(ReportCommand):
    def syntax(self) -> str:
        return "[--site URL] [--json]"

    def short_desc(self) -> str:
        return "Show how each remembered site stands"

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add_site_option(parser)
        parser.add_argument("--json", action="store_true", help="print JSON Lines")

    def report(self, archive: Archive, opts: argparse.Namespace) -> None:
        db, now, chosen = archive.db, time.time(), chosen_site(archive, opts)
        sites = [chosen] if chosen else archive.sites.all()
        found = {site.name: site_status(db, site, now) for site in sites}
        if opts.json:
            rows = (
                _as_json(site.name, found[site.name]) | _learning(db, site, found[site.name])
                for site in sites
            )
            write_json((row | {"store_size": db.size()} for row in rows), sys.stdout)
            return
        headings = ("site", "known", "due", "failing", "last run", "next run", "workers")
        if not print_table(headings, (_as_row(*each, now) for each in found.items())):
            tell("No site is remembered yet.")
        for site in sites:
            if words := _in_words(_learning(db, site, found[site.name])):
                print(printable(f"{site.name}: {words}"))
        tell(f"Store: {db.name}, {rough_size(db.size())}")
        if names := cursor_names(db):
            tell(f"Cursors: {', '.join(names)}")


def _as_json(site: str, status: SiteStatus) -> dict[str, object]:
    times = {"last_run": status.last_run, "next_run": status.next_run}
    return {"site": site, **status._asdict(), **{name: at and iso_time(at) for name, at in times.items()}}


def _as_row(site: str, status: SiteStatus, now: float) -> tuple[object, ...]:
    next_run = "now" if status.next_run == now else shown_time(status.next_run)
    return (
        site,
        status.known,
        status.due,
        status.failing,
        shown_time(status.last_run),
        next_run,
        status.workers,
    )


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
        verdict = (
            "are trusted to announce {sitemap_trust:.0%} of changes"
            if learning["sitemap_heeded"]
            else "move without changes, and are ignored"
        )
        sentences.append(f"Its sitemaps list {{sitemap_urls:,}} URLs; their dates {verdict}.")
    return " ".join(sentences).format(**learning)
