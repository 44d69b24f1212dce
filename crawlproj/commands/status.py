"""`scrapy status`: prints each site's health and what is due."""

import argparse
import sys
import time
from typing import Any

from crawlproj.changes.reader import StoreReader
from crawlproj.cli.base import ReportCommand, add_json_option, add_site_option, chosen_site
from crawlproj.cli.output import HEALTH_COLOURS, print_table, tell
from crawlproj.common.files import write_json
from crawlproj.common.text import one_line, printable, program, rough_size
from crawlproj.common.times import shown_time
from crawlproj.content.template import STEP
from crawlproj.corpus.replicas import all_cursor_names
from crawlproj.sites.status import SiteReport, learned_about, site_report, status_rows

_MOST_PLACES = 12


class Command(ReportCommand):
    """Show the health of each site, and what is due."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add_site_option(parser)
        add_json_option(parser)

    def report(self, reader: StoreReader, opts: argparse.Namespace) -> None:
        db, now, chosen = reader.db, time.time(), chosen_site(reader, opts)
        reports = [site_report(db, site, now) for site in ([chosen] if chosen else reader.sites.all())]
        if opts.json:
            write_json(status_rows(db, reports), sys.stdout)
            return
        headings = ("site", "known", "due", "failing", "last run", "next run", "workers", "health")
        if not print_table(headings, (_as_row(each, now) for each in reports), HEALTH_COLOURS):
            tell(f"No site is remembered yet. Crawl one with {program()} crawl site -a url=URL")
        for each in reports:
            learned = learned_about(db, each.site, each.status)
            for words in filter(None, [each.problem, _template_in_words(learned), _in_words(learned)]):
                print(printable(f"{each.site.name}: {words}"))
        tell(f"Store: {db.name}, {rough_size(db.size())}")
        if names := all_cursor_names(db):
            tell(f"Cursors: {', '.join(names)}")


def _as_row(report: SiteReport, now: float) -> tuple[object, ...]:
    known, due, failing, last_run, next_run, workers = report.status
    times = shown_time(last_run), "now" if next_run == now else shown_time(next_run)
    return report.site.name, known, due, failing, *times, workers, report.health


def _template_in_words(learning: dict[str, Any]) -> str:
    """Names the places by their last step. `--json` has their whole paths."""
    places = _some_of([path.rpartition(STEP)[2] for path in learning["template"]])
    volatile = _some_of([one_line(path.rpartition(STEP)[2], 60) for path in learning["volatile"]])
    sentences = [
        places and f"Its template is {places}.",
        volatile and f"No longer told, as it differed in three runs in a row: {volatile}",
    ]
    return " ".join(filter(None, sentences))


def _some_of(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:_MOST_PLACES]) + f" and {len(names) - _MOST_PLACES} more" * (
        len(names) > _MOST_PLACES
    )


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
