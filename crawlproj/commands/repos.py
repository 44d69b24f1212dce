"""`scrapy repos`: fills, lists and prunes the repository cache."""

import argparse
import sys
import time
from contextlib import closing
from pathlib import Path

from crawlproj.cli.base import GroupCommand, add_json_option, checked
from crawlproj.cli.output import print_table, tell
from crawlproj.common.files import write_json
from crawlproj.common.text import counted, printable, program, rough_size
from crawlproj.common.times import iso_time, parse_duration, shown_time
from crawlproj.common.user_input import worker_count
from crawlproj.errors import ExitCode, IncompleteError, UsageError
from crawlproj.repos import RepoCache
from crawlproj.repos.bulk import get_all, listed_urls
from crawlproj.repos.remotes import parse_remote, shown_url


class Command(GroupCommand):
    """Clone Git repositories once, into a cache that all projects share."""

    def add_subcommands(self) -> None:
        add = self.subcommand(
            "get [URL...]", _get, "Clone or update repositories, and print their paths"
        ).add_argument
        add("urls", nargs="*", metavar="URL")
        add(
            "--from",
            dest="file",
            type=Path,
            metavar="FILE",
            help="a list of URLs, or a CSV with a URL column",
        )
        add("-j", "--jobs", type=checked(worker_count), default=4, metavar="N", help="this many at once (4)")
        add("--max-age", type=checked(parse_duration), metavar="DURATION", help="update older clones (1d)")
        add_json_option(self.subcommand("list", _list, "List the clones, and the URLs that failed"))
        self.subcommand("prune", _prune, "Bring the cache within its size")
        parser = self.subcommand("forget URL", _forget, "Remove a clone, or let a bad URL be tried again")
        parser.add_argument("url", metavar="URL")

    def work(self, opts: argparse.Namespace) -> None:
        assert self.settings is not None
        cache = opts.cache = RepoCache.from_settings(self.settings)
        if opts.work in (_list, _prune) and not cache.disk.exists:
            tell(f"There is no cache at {cache.folder} yet. Fill it with {program()} repos get URL")
        else:
            super().work(opts)


def _get(opts: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

    cache: RepoCache = opts.cache
    if opts.max_age is not None:
        cache.max_age = opts.max_age
    listed, troubles = listed_urls(opts.file) if opts.file else ([], [])
    if not (urls := opts.urls + listed):
        raise UsageError("give a repository's URL, or a list with --from FILE")
    for complaint in troubles:
        tell(complaint)

    def complain(line: str) -> None:
        troubles.append(line)
        print(printable(line), file=sys.stderr)

    cache.on_stale = complain
    with (
        Progress(
            *(SpinnerColumn(), "Getting", MofNCompleteColumn(), TimeElapsedColumn()),
            console=Console(stderr=True, markup=False, highlight=False, soft_wrap=True),
            transient=True,
            disable=not sys.stderr.isatty(),
            redirect_stdout=sys.stdout.isatty(),
        ) as progress,
        closing(get_all(cache, urls, opts.jobs)) as results,
    ):
        for url, result in progress.track(results, len(urls)):
            if isinstance(result, Path):
                print(printable(f"{shown_url(url)}\t{result}"), flush=True)
            else:
                complain(f"Error: {result}")
    if troubles:
        sys.exit(ExitCode.INCOMPLETE)


def _list(opts: argparse.Namespace) -> None:
    cache: RepoCache = opts.cache
    disk = cache.disk
    sized, timed = (int, iso_time) if opts.json else (rough_size, shown_time)
    clones = [clone for clone in reversed(disk.index.clones()) if disk.has(clone.key)]
    rows: list[tuple[object, ...]] = [
        (url, sized(size), uses, used_at and timed(used_at), str(disk.path_of(key)), None)
        for key, url, size, *_, uses, used_at in clones
    ]
    rows += [(bad.url, *[None] * 4, bad.cause) for bad in disk.index.bad_urls() if bad.until > time.time()]
    if opts.json:
        keys = ("url", "size", "uses", "last_use", "path", "error")
        write_json((dict(zip(keys, row, strict=True)) for row in rows), sys.stdout)
    else:
        print_table(("url", "size", "uses", "last use", "path", "error"), rows)
        used = rough_size(sum(clone.size for clone in clones))
        tell(f"Cache: {cache.folder}, {used} of {rough_size(cache.max_size)}")


def _prune(opts: argparse.Namespace) -> None:
    cache: RepoCache = opts.cache
    cache.prepare()
    cache.disk.tidy()
    removed = cache.disk.make_room(cache.max_size)
    expired = counted(cache.disk.index.drop_expired(time.time()), "expired bad URL")
    freed = rough_size(sum(clone.size for clone in removed))
    print(f"Removed {counted(len(removed), 'clone')} and {expired}, and freed {freed}.")


def _forget(opts: argparse.Namespace) -> None:
    disk, shown = opts.cache.disk, shown_url(opts.url)
    try:
        key = parse_remote(opts.url).key
    except ValueError as error:
        raise UsageError(f"cannot forget {shown}: {error}") from None
    if not (disk.exists and (disk.has(key) or disk.index.clone(key) or disk.index.bad_urls(key))):
        raise UsageError(f"the cache does not know {shown}")
    if not disk.remove(key):
        raise IncompleteError(f"{shown} is in use, and stays")
    print(printable(f"Forgot {shown}"))
