"""Which sites a command means."""

import logging
from pathlib import Path

from crawlproj.errors import UsageError
from crawlproj.parsing.url_lists import read_url_list
from crawlproj.rules.file_names import absolute_path
from crawlproj.rules.options import Job
from crawlproj.rules.urls import Address
from crawlproj.store.runs import Target
from crawlproj.store.sites import SiteName
from crawlproj.text import printable

logger = logging.getLogger(__name__)

NOTHING_TO_CRAWL = "no site is remembered yet: name one with -a url=URL, or a watch list with -a urls=FILE"
_MOST_COMPLAINTS = 10
_OF_ONE_SITE = ("scope", "allow", "deny", "select", "ignore")


def named_target(job: Job) -> Target | None:
    if job.watch_list:
        return _watch_list(str(absolute_path(job.watch_list)))
    return Target(SiteName(job.start.url, False), [job.start]) if job.start else None


def remembered_targets(sites: list[SiteName], job: Job) -> tuple[list[Target], UsageError | None]:
    """A list that cannot be read holds up no other site. Its error is returned, for the end of the run."""
    if not sites:
        raise UsageError(NOTHING_TO_CRAWL)
    # A forgotten url= would overwrite what each site had.
    if len(sites) > 1 and (own := [name for name in _OF_ONE_SITE if name in job.edits]):
        raise UsageError(f"{own[0]} belongs to one site: name it with -a url=URL")
    targets, error = [], None
    for site in sites:
        try:
            targets.append(_watch_list(site.name) if site.is_list else Target(site, [Address(site.name)]))
        except UsageError as unreadable:
            error = error or unreadable
    if error and not targets:
        raise error
    return targets, error


def _watch_list(path: str) -> Target:
    found = read_url_list(Path(path))
    for complaint in found.complaints[:_MOST_COMPLAINTS]:
        logger.warning("%s", printable(f"Skipped in {path}, {complaint}"))
    if len(found.complaints) > _MOST_COMPLAINTS:
        logger.warning("Skipped %d more lines.", len(found.complaints) - _MOST_COMPLAINTS)
    return Target(SiteName(path, True), found.addresses)
