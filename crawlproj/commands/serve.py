"""`scrapy serve`: crawls, polls, notifies and serves the dashboard, until it is stopped."""

import argparse

from scrapy.settings import SETTINGS_PRIORITIES, Settings
from scrapy.utils.log import configure_logging

from crawlproj.cli.base import PlainCommand, checked, number_from
from crawlproj.cli.crawling import prepare_settings
from crawlproj.cli.output import tell
from crawlproj.common.times import parse_duration
from crawlproj.common.user_input import MOST_WORKERS
from crawlproj.dashboard.starting import add_listening_options, listening, require_extra
from crawlproj.logins.sessions import refuse_global_credentials


class Command(PlainCommand):
    """Keep all sites and feeds up to date, and serve the dashboard. It runs until it is stopped."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add_listening_options(parser)
        add = parser.add_argument
        add(
            "--runs",
            type=number_from(1, MOST_WORKERS),
            default=4,
            metavar="N",
            help="how many runs may crawl at once (4)",
        )
        add("--history", type=_duration, metavar="DURATION", help="drop older versions, changes and runs")

    def work(self, opts: argparse.Namespace) -> None:
        require_extra()
        from crawlproj.dashboard.server import serving
        from crawlproj.service.main_loop import MainLoop

        assert self.settings is not None
        _prepare(self.settings)
        with self.writing(create=True) as reader:
            name = reader.db.name
        main_loop = MainLoop(self.settings, opts.runs, opts.history)
        with listening(self.location, opts, may_write=True, is_alive=main_loop.is_alive) as (app, listener):
            tell(f"Serving {name}. Ctrl-C stops it.")
            with serving(app, listener):
                main_loop.run()


def _prepare(settings: Settings) -> None:
    """Refuses now the settings that every run would refuse, and gives the quiet log's lines their time."""
    prepare_settings(settings)
    refuse_global_credentials(settings)
    if settings.getpriority("LOG_FORMAT") == SETTINGS_PRIORITIES["command"]:
        settings.set("LOG_FORMAT", "%(asctime)s %(message)s", priority="command")
    configure_logging(settings)


@checked
def _duration(text: str) -> float:
    if (seconds := parse_duration(text)) < 1:
        raise ValueError("expected a second or more, such as 90d; without the flag, all history is kept")
    return seconds
