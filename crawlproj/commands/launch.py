"""`scrapy launch`: a crawl that is written on the command line."""

import argparse
import sys

from scrapy.commands import ScrapyCommand

from crawlproj.cli.crawling import prepare_to_crawl, report_failure
from crawlproj.cli.output import abandon_output, tell
from crawlproj.errors import IncompleteError, OutputError
from crawlproj.extensions.exit_status import as_crawl_error


class Command(ScrapyCommand):
    """Runs a chain. Scrapy imports every command at start-up, so the chain package is imported only here."""

    def syntax(self) -> str:
        return "[options] ELEMENT [NAME=VALUE ...] ! ELEMENT ..."

    def short_desc(self) -> str:
        return "Run a chain of elements, without a spider file"

    def long_desc(self) -> str:
        return (
            "Run a chain of elements, given as separate arguments or as one quoted string: "
            "GetPage url=https://example.com/ ! Select css=title::text ! FileOutput filename=title.txt. "
            "name=x names an element, and x. or x.PORT starts or ends a branch there."
        )

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--list", action="store_true", help="describe all elements, or those named")
        super().add_options(parser)

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        prepare_to_crawl(self)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
        try:
            if opts.list:
                _describe(args)
            else:
                self._launch(args)
        except KeyboardInterrupt:
            report_failure(self, IncompleteError("interrupted"))
        except Exception as error:
            self._fail(error)

    def _launch(self, args: list[str]) -> None:
        from crawlproj.chain import parse_chain
        from crawlproj.launching import run_chain

        assert self.crawler_process
        run_chain(self.crawler_process, parse_chain(*args, is_whole=True))

    def _fail(self, error: Exception) -> None:
        from crawlproj.chain.words import ChainError

        if isinstance(error, OutputError):
            abandon_output()
        report_failure(self, as_crawl_error(error))
        for line in error.marked_place if isinstance(error, ChainError) else ():
            tell(line)


def _describe(names: list[str]) -> None:
    from crawlproj.chain.catalogue import BUILT_IN, description, element_class
    from crawlproj.chain.elements.sinks import print_text

    print_text("".join(f"{description(element_class(name))}\n" for name in names or BUILT_IN))
