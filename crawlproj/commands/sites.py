"""`scrapy sites`: manages remembered sites, without making a request."""

import argparse
import re
import shlex
import sys
import time
from contextlib import suppress
from functools import partial

from crawlproj.changes import removal
from crawlproj.changes.reader import StoreReader
from crawlproj.cli.base import GroupCommand, add_json_option
from crawlproj.cli.output import HEALTH_COLOURS, print_table, tell
from crawlproj.common.file_names import absolute_path
from crawlproj.common.files import write_json
from crawlproj.common.text import printable, program, without_password
from crawlproj.common.urls import Address, parse_address
from crawlproj.errors import UsageError
from crawlproj.notify.apprise_channel import check_target
from crawlproj.sites.managing import SiteStarts, add_site, named_site, set_paused, update_sites
from crawlproj.sites.options import OPTIONS, Job, help_on, split_arguments
from crawlproj.sites.planner import Planner
from crawlproj.sites.registry import shown_options
from crawlproj.sites.status import site_report, status_rows

_LOOKS_LIKE_A_FILE = re.compile(r"[./~].*|.*\.(?:csv|tsv|txt)", re.I)


class Command(GroupCommand):
    """Add, edit, list, pause or remove sites, without crawling them."""

    def add_subcommands(self) -> None:
        add_json_option(self.subcommand("list", self._list, "List the sites and their options"))
        names = [name for name, option in OPTIONS.items() if not option.not_remembered]
        remembered = help_on(names).replace("%", "%%")  # argparse formats it
        for name, work, meaning in (
            ("add", self._add, "Remember a site or a watch list, for the next crawl"),
            ("edit", self._edit, "Change a site's options"),
            ("pause", partial(self._pause, is_paused=True), "Leave a site out of crawls that name no site"),
            ("resume", partial(self._pause, is_paused=False), "End a site's pause"),
            ("remove", self._remove, "Drop a site, with its history"),
        ):
            parser = self.subcommand(f"{name} URL|FILE", work, meaning)
            parser.add_argument("site", metavar="URL|FILE", help="a start URL, or a watch list's path")
            if name == "edit":
                parser.add_argument(
                    "others", metavar="URL|FILE", nargs="*", help="further sites to change in the same way"
                )
            if name in ("add", "edit"):
                parser.add_argument(
                    "-a", dest="options", action="append", metavar="NAME=VALUE", help=remembered
                )

    def _list(self, opts: argparse.Namespace) -> None:
        with self.reading() as reader:
            reports = [site_report(reader.db, site, time.time()) for site in reader.sites.all()]
            rows = ((each.site.name, each.health, _options_of(reader, each.site.site_id)) for each in reports)
            if opts.json:
                write_json(status_rows(reader.db, reports), sys.stdout)
            elif not print_table(("site", "health", "options"), rows, HEALTH_COLOURS):
                tell(f"No site is remembered yet. Add one with {program()} sites add URL")

    def _add(self, opts: argparse.Namespace) -> None:
        job = _job(opts, **{"urls" if _is_a_file(opts.site) else "url": opts.site})
        site = named_site(job)
        assert site
        with self.writing(create=True) as reader, reader.db.transaction():
            done = _save(reader, [site], job)
        print(done)

    def _edit(self, opts: argparse.Namespace) -> None:
        job, typed = _job(opts), [opts.site, *opts.others]
        if not (opts.options or any(map(_login_in, typed))):
            raise UsageError("say what to change with -a NAME=VALUE; --help lists the options")
        with self.writing() as reader, reader.db.transaction():
            done = _save(reader, [_as_edited(reader, each) for each in typed], job)
        print(done)

    def _pause(self, opts: argparse.Namespace, *, is_paused: bool) -> None:
        with self.writing() as reader, reader.db.transaction():
            site = reader.site_meant_by(opts.site)
            set_paused(reader.db, site, is_paused=is_paused)
        print(printable(f"{'Paused' if is_paused else 'Resumed'} {site.name}"))

    def _remove(self, opts: argparse.Namespace) -> None:
        with self.writing() as reader, removal.removing(reader.db):
            site = reader.site_meant_by(opts.site)
            removed = removal.forget_site(reader.db, site)
        print(printable(f"Forgot the site {site.name}: {removed.described()}"))


def _is_a_file(typed: str) -> bool:
    """Whether it names a watch list. A mistyped file must not be remembered as a host."""
    if "://" in typed or without_password(typed) != typed:
        return False
    return bool(_LOOKS_LIKE_A_FILE.fullmatch(typed)) or (bool(typed) and absolute_path(typed).is_file())


def _login_in(typed: str) -> str | None:
    with suppress(ValueError):
        return parse_address(typed).login
    return None


def _job(opts: argparse.Namespace, **site: str) -> Job:
    given = split_arguments(opts.options or [])
    if of_a_run := [name for name in given if name in OPTIONS and OPTIONS[name].not_remembered]:
        raise UsageError(f"{of_a_run[0]} is an option of {program()} crawl site, and is not remembered")
    job = Job.read(given | site)
    if job.revisit_all:
        raise UsageError(f"max_age=0 holds for one run: give it to {program()} crawl site")
    if job.notify:
        check_target(job.notify)
    return job


def _as_edited(reader: StoreReader, typed: str) -> SiteStarts:
    site = reader.site_meant_by(typed)
    return SiteStarts(
        site.name, site.is_list, None if site.is_list else [Address(site.name, _login_in(typed))]
    )


def _save(reader: StoreReader, sites: list[SiteStarts], job: Job) -> str:
    """Returns a line for each site."""
    done = "Updated" if reader.sites.named(sites[0].name) else "Added"
    by_id = {add_site(reader.db, site): site for site in sites}
    update_sites(reader.db, Planner(reader.db), by_id, job)
    return "\n".join(f"{done} {_described(reader, site_id)}" for site_id in by_id)


def _described(reader: StoreReader, site_id: int) -> str:
    site = reader.sites.get(site_id)
    pause = "(paused)" if site.is_paused else ""
    return printable(" ".join(filter(None, (site.name, _options_of(reader, site_id), pause))))


def _options_of(reader: StoreReader, site_id: int) -> str:
    options = shown_options(reader.db, site_id).items()
    return " ".join(f"{name}={shlex.quote(line)}" for name, text in options for line in text.split("\n"))
