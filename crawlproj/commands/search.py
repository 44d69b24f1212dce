"""`scrapy search`: finds the sections of stored pages that hold some words."""

import argparse
import sys

from crawlproj.cli.base import PlainCommand, add_json_option, add_site_option, number_from
from crawlproj.cli.output import Colour, coloured, is_terminal, print_table, tell
from crawlproj.common.files import write_json
from crawlproj.corpus.search import DEFAULT_LIMIT, Hit, nothing_found, search
from crawlproj.corpus.search_index import searchable

_MOST_RESULTS = 1_000_000


class Command(PlainCommand):
    """Search the stored pages. It lists the sections that hold all of the words, best first."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("words", nargs="+", metavar="WORDS", help="""a phrase goes in quotes: '"a b"'""")
        add_site_option(parser)
        parser.add_argument(
            "--limit",
            type=number_from(1, _MOST_RESULTS),
            default=DEFAULT_LIMIT,
            metavar="N",
            help=f"list at most N results ({DEFAULT_LIMIT})",
        )
        add_json_option(parser)

    def work(self, opts: argparse.Namespace) -> None:
        site_id, typed = None, " ".join(opts.words)
        if opts.site is not None:
            # A mistyped site is refused before the index is built.
            with self.reading() as reader:
                site_id = reader.site_meant_by(opts.site).site_id
        with searchable(self.location, tell) as db, db.snapshot():
            hits = search(db, typed, site_id, limit=opts.limit)
        if opts.json:
            write_json((hit.as_json() for hit in hits), sys.stdout)
        elif not hits:
            tell(nothing_found(typed))
        elif is_terminal():
            print("\n\n".join(map(_for_terminal, hits)))
        else:
            print_table((), ((hit.url, hit.name, _excerpt(hit, with_colour=False)) for hit in hits))


def _for_terminal(hit: Hit) -> str:
    has_colours = coloured("x", Colour.BOLD) != "x"
    lines = coloured(hit.name, Colour.BOLD), coloured(hit.url, Colour.CYAN)
    return "\n".join(filter(None, [*lines, _excerpt(hit, with_colour=has_colours)]))


def _excerpt(hit: Hit, *, with_colour: bool) -> str:
    return "".join(
        (coloured(text, Colour.YELLOW) if with_colour else f"**{text}**") if is_marked else text
        for text, is_marked in hit.excerpt.pieces()
    )
