"""`scrapy repos`."""

import argparse
import sys
import time
from contextlib import closing
from pathlib import Path

from crawlproj.cli.base import Actions, PlainCommand, checked
from crawlproj.cli.output import print_table, tell
from crawlproj.common.files import write_json
from crawlproj.common.text import counted, printable, program, rough_size
from crawlproj.common.times import iso_time, parse_duration, shown_time
from crawlproj.common.user_input import worker_count
from crawlproj.errors import ExitCode, IncompleteError, UsageError
from crawlproj.repos import RepoCache
from crawlproj.repos.bulk import get_all, listed_urls
from crawlproj.repos.remotes import parse_remote, shown_url

_ACTIONS = Actions(
    "repos",
    {
        "get": ("[URL...]", ("from", "jobs", "max_age")),
        "list": ("", ("json",)),
        "prune": ("", ()),
        "forget": ("URL", ()),
    },
)


class Command(PlainCommand):
    def syntax(self) -> str:
        return _ACTIONS.syntax

    def short_desc(self) -> str:
        return "Clone Git repositories once, into a cache that all projects share"

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add("action", choices=_ACTIONS.names, metavar="|".join(_ACTIONS.names))
        add("--from", type=Path, metavar="FILE", help="get: a list of URLs, or a CSV with a URL column")
        add("-j", "--jobs", type=checked(worker_count), metavar="N", help="get: this many at once (4)")
        add(
            "--max-age",
            type=checked(parse_duration),
            metavar="DURATION",
            help="get: update older clones (1d)",
        )
        add("--json", action="store_true", default=None, help="list: print JSON Lines")

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        opts.urls = _ACTIONS.take_subjects(args, opts)

    def work(self, opts: argparse.Namespace) -> None:
        assert self.settings is not None
        cache = RepoCache.from_settings(self.settings)
        if opts.max_age is not None:
            cache.max_age = opts.max_age
        if opts.action == "get":
            _get(cache, opts.urls, getattr(opts, "from"), opts.jobs or 4)
        elif opts.action == "forget":
            _forget(cache, opts.urls[0])
        elif not cache.clones_folder.exists:
            tell(f"There is no cache at {cache.folder} yet. Fill it with {program()} repos get URL")
        elif opts.action == "list":
            _list(cache, as_json=bool(opts.json))
        else:
            _prune(cache)


def _get(cache: RepoCache, urls: list[str], file: Path | None, jobs: int) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

    listed, troubles = listed_urls(file) if file else ([], [])
    if not (urls := urls + listed):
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
        closing(get_all(cache, urls, jobs)) as results,
    ):
        for url, result in progress.track(results, len(urls)):
            if isinstance(result, Path):
                print(printable(f"{shown_url(url)}\t{result}"), flush=True)
            else:
                complain(f"Error: {result}")
    if troubles:
        sys.exit(ExitCode.INCOMPLETE)


def _list(cache: RepoCache, *, as_json: bool) -> None:
    clones_folder = cache.clones_folder
    sized, timed = (int, iso_time) if as_json else (rough_size, shown_time)
    clones = [clone for clone in reversed(clones_folder.index.clones()) if clones_folder.has(clone.key)]
    rows: list[tuple[object, ...]] = [
        (url, sized(size), uses, used_at and timed(used_at), str(clones_folder.path_of(key)), None)
        for key, url, size, *_, uses, used_at in clones
    ]
    rows += [
        (bad.url, *[None] * 4, bad.cause) for bad in clones_folder.index.bad_urls() if bad.until > time.time()
    ]
    if as_json:
        keys = ("url", "size", "uses", "last_use", "path", "error")
        write_json((dict(zip(keys, row, strict=True)) for row in rows), sys.stdout)
    else:
        print_table(("url", "size", "uses", "last use", "path", "error"), rows)
        used = rough_size(sum(clone.size for clone in clones))
        tell(f"Cache: {cache.folder}, {used} of {rough_size(cache.max_size)}")


def _prune(cache: RepoCache) -> None:
    cache.clones_folder.tidy()
    removed = cache.clones_folder.make_room(cache.max_size)
    expired = counted(cache.clones_folder.index.drop_expired(time.time()), "expired bad URL")
    freed = rough_size(sum(clone.size for clone in removed))
    print(f"Removed {counted(len(removed), 'clone')} and {expired}, and freed {freed}.")


def _forget(cache: RepoCache, url: str) -> None:
    clones_folder, shown = cache.clones_folder, shown_url(url)
    try:
        key = parse_remote(url).key
    except ValueError as error:
        raise UsageError(f"cannot forget {shown}: {error}") from None
    if not (
        clones_folder.exists
        and (clones_folder.has(key) or clones_folder.index.clone(key) or clones_folder.index.bad_urls(key))
    ):
        raise UsageError(f"the cache does not know {shown}")
    if not clones_folder.remove(key):
        raise IncompleteError(f"{shown} is in use, and stays")
    print(printable(f"Forgot {shown}"))
