"""`scrapy linkcheck`: checks the links of sites, folders and files in one command."""

import argparse
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from crawlproj.cli.base import PlainCommand, add_json_option, checked
from crawlproj.cli.crawling import prepare_to_crawl
from crawlproj.cli.output import Colour, coloured, is_terminal, tell
from crawlproj.common.files import write_json
from crawlproj.errors import ExitCode, UsageError
from crawlproj.linkcheck.cache import read_cache, write_cache
from crawlproj.linkcheck.formats import FORMATS, Finding, text_lines
from crawlproj.linkcheck.plan import IGNORE_FILE, Plan, check_options, read_exclusions
from crawlproj.linkcheck.targets import base_url, read_targets
from crawlproj.sites.options import DEFAULT_MAX_AGE, SiteOptions, split_arguments

if TYPE_CHECKING:
    from crawlproj.linkcheck.results import Results


class Command(PlainCommand):
    """Check the links of sites, build folders, and HTML or Markdown files. It needs no store, and exits 4
    if a link is broken, or 3 if a target cannot be read."""

    requires_crawler_process = True
    usage = "[options] TARGET..."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add("--offline", action="store_true", help="skip links to hosts other than the targets'")
        add("--base-url", metavar="URL", type=checked(base_url), help="where the folder will be published")
        add("--root-dir", metavar="FOLDER", type=Path, help="the folder that / stands for in a link")
        excluding = f"leave out the links that match, as those in {IGNORE_FILE}; may be repeated"
        add("--exclude", metavar="REGEX", action="append", default=[], help=excluding)
        add("--cache", metavar="FILE", type=Path, help="remember which links worked, and which were broken")
        add("--new-only", action="store_true", help="fail only on what was not broken at the last run")
        taken = "a site option, such as login or render"
        add("-a", dest="options", metavar="NAME=VALUE", action="append", default=[], help=taken)
        form = parser.add_mutually_exclusive_group()
        add_json_option(form)
        form.add_argument("--format", choices=FORMATS, default="text", help="the form of the output")

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        opts.targets = [each for each in args if not each.startswith("-")]
        args[:] = [each for each in args if each.startswith("-") and each != "--"]
        prepare_to_crawl(self)

    def work(self, opts: argparse.Namespace) -> None:
        from crawlproj.linkcheck.running import check_links

        assert self.crawler_process
        plan = _plan_of(opts)
        with check_links(self.crawler_process, plan) as results:
            failures = results.failures
            _print(results, opts)
            for remark in results.remarks():
                tell(remark)
            if plan.cache:
                results.update(plan.cache)
                write_cache(opts.cache, plan.cache)
        if results.error:
            raise results.error
        self.exitcode = ExitCode.FINDINGS if failures else 0


def _plan_of(opts: argparse.Namespace) -> Plan:
    if not opts.targets:
        raise UsageError("name what to check: a URL, a folder, or HTML and Markdown files")
    if opts.new_only and not opts.cache:
        raise UsageError("--new-only needs --cache FILE, which remembers the last run")
    options = split_arguments(opts.options)
    is_rendered = options.get("render", "").strip().lower() not in ("", "never")
    targets = read_targets(opts.targets, root=opts.root_dir, base=opts.base_url, is_rendered=is_rendered)
    job = check_options(options, targets)
    excluded = read_exclusions(opts.exclude + options.get("deny", "").splitlines())
    plan = Plan(targets, options, excluded, opts.offline, opts.new_only)
    if opts.cache:
        max_age = SiteOptions.read(job.applied_to({}), is_list=False).max_age or DEFAULT_MAX_AGE
        plan.cache = read_cache(opts.cache, time.time(), 0 if job.revisit_all else max_age)
        if plan.cache.was_damaged:
            tell(f"The cache {opts.cache} is damaged, and starts afresh.")
    return plan


def _print(results: "Results", opts: argparse.Namespace) -> None:
    if opts.json:
        write_json(results.as_json(), sys.stdout)
    # A report that says "no broken links" must not come from a check that could not be made.
    elif (findings := results.findings()) or not results.error:
        is_painted = opts.format == "text" and is_terminal()
        for line in text_lines(findings, _verdict) if is_painted else FORMATS[opts.format](findings):
            print(line)


def _verdict(finding: Finding) -> str:
    return coloured(finding.verdict, Colour.RED if finding.fails else Colour.YELLOW)
