"""`scrapy crawl`, with a quiet log and true exit codes."""

import argparse

from scrapy import exceptions
from scrapy.commands import crawl

# Its import inspects every loaded module for each frame of the stack, so it takes far less time this early.
from scrapy.core.downloader import contextfactory  # noqa: F401

from crawlproj.cli.crawling import crawl_to_end, prepare_to_crawl, report_failure
from crawlproj.common.text import program, without_password
from crawlproj.crawl.summary import drop_reports
from crawlproj.crawl.workers import ChildWorker, LeadWorker, fork_workers
from crawlproj.errors import CrawlError, IncompleteError, UsageError
from crawlproj.extensions.tuning import import_components
from crawlproj.sites.options import OPTIONS, Job, help_on, split_arguments
from crawlproj.spiders.site import SiteSpider


class Command(crawl.Command):
    """Runs a spider, in several processes under `workers=N`."""

    _worker: LeadWorker | ChildWorker | None = None
    _early_error: CrawlError | None = None

    def long_desc(self) -> str:
        return (
            "Run a spider. `scrapy crawl site -a url=URL` starts, resumes or refreshes a crawl of a site; "
            "`-a urls=FILE` does so for a watch list, and with neither, for every remembered site. "
            f"Its -a options are {help_on(OPTIONS)}. "
            "`scrapy crawl feeds` polls the due feeds, and with `-a watch=1` keeps doing so."
        )

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        # Scrapy keeps the last of a repeated option, and prints its usage for a malformed one.
        typed_options, opts.spargs = opts.spargs, [option for option in opts.spargs if "=" in option]
        super().process_options(args, opts)
        prepare_to_crawl(self, lambda: self._read_job(args, opts, typed_options))

    def _read_job(self, args: list[str], opts: argparse.Namespace, typed_options: list[str]) -> None:
        try:
            opts.spargs = split_arguments(typed_options)
            if args == [SiteSpider.name]:
                if any(each.startswith("CRAWL_MAX_AGE=") for each in opts.set):
                    raise UsageError(
                        "CRAWL_MAX_AGE is for your own spiders: a site takes -a max_age=DURATION"
                    )
                self._start_workers(Job.read(opts.spargs))
        except CrawlError as error:
            self._early_error = error

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if not args:
            raise exceptions.UsageError
        try:
            if self._early_error:
                raise self._early_error
            self._crawl(self._spider_named(args), opts.spargs)
        except CrawlError as error:
            if not isinstance(self._worker, ChildWorker):
                report_failure(self, error)
            elif not isinstance(error, IncompleteError):
                self._worker.send(error)
        finally:
            if isinstance(self._worker, LeadWorker):
                self._worker.close()
        if isinstance(self._worker, ChildWorker):
            self._worker.exit()

    def _start_workers(self, job: Job) -> None:
        """Forks the workers. This is the last moment for it, as the event loop is made next."""
        assert self.settings is not None
        if job.workers == 1:
            return
        if self.settings.getdict("FEEDS"):
            raise UsageError(
                f"workers cannot share the file of -o or -O: use {program()} export after the crawl"
            )
        import_components(self.settings)
        self._worker = fork_workers(job.workers)
        if isinstance(self._worker, ChildWorker):
            drop_reports(self.settings)

    def _spider_named(self, args: list[str]) -> str:
        assert self.crawler_process
        names = self.crawler_process.spider_loader.list()
        if "/" in args[0]:
            raise UsageError(f"write it as {program()} crawl site -a url={without_password(args[0])}")
        if args[0] not in names:
            raise UsageError(f"no spider is named {without_password(args[0])}; there is {', '.join(names)}")
        if len(args) > 1:
            raise UsageError(f"cannot place {without_password(args[1])}: options are given as -a NAME=VALUE")
        return args[0]

    def _crawl(self, spider: str, options: dict[str, object]) -> None:
        if isinstance(self._worker, ChildWorker):
            # It takes all else from the run that it joins.
            options = {"workers": self._worker.share.workers, "accept": options.get("accept", "")}
        if self._worker:
            options = options | {"_worker": self._worker}
        assert self.crawler_process
        crawler = self.crawler_process.create_crawler(spider)
        crawl_to_end(
            self.crawler_process, crawler, options, hears_signals=not isinstance(self._worker, ChildWorker)
        )
