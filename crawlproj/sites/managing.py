"""Brings a remembered site in line with a command: its options, start URLs, passwords and views."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

from crawlproj.common.file_names import absolute_path
from crawlproj.common.text import printable
from crawlproj.common.urls import Address
from crawlproj.errors import UsageError
from crawlproj.sites.options import Job
from crawlproj.sites.registry import SiteName, Sites, add_entries, joined_filters, typed_options
from crawlproj.sites.url_lists import read_url_list
from crawlproj.store.database import Database, batch, batch_by_url
from crawlproj.store.urls import add_urls

_IS_THE_START = "site_id = :id AND start_id = given.url_id AND starts.url_id = given.url_id"

logger = logging.getLogger(__name__)

NOTHING_TO_CRAWL = "no site is remembered yet: name one with -a url=URL, or a watch list with -a urls=FILE"
_MOST_COMPLAINTS = 10
_OF_ONE_SITE = ("scope", "allow", "deny", "select", "ignore")


@dataclass(frozen=True, slots=True)
class SiteToCrawl:
    """A site to crawl, with the start URLs that it has today."""

    site: SiteName
    starts: list[Address]


def remember(db: Database, sites: Sites, site: SiteName, starts: list[Address], job: Job) -> tuple[int, bool]:
    """Add a site, or bring it in line with a command. Returns its id, and whether a password changed."""
    site_id: int = db.value("SELECT site_id FROM sites WHERE name = :name", name=site.name)
    site_id = site_id or db.value(
        "INSERT INTO sites (name, is_list) VALUES (:name, :is_list) RETURNING site_id",
        name=site.name,
        is_list=bool(site.is_list),
    )
    if _set_options(db, site_id, job) + _set_starts(db, site_id, starts):
        sites.revise(site_id, replan=True)
    new_logins = _set_logins(db, site_id, starts, forget_others=site.is_list)
    if new_logins + _set_filters(db, site_id, starts):
        sites.revise(site_id)
    return site_id, bool(new_logins)


def _set_options(db: Database, site_id: int, job: Job) -> int:
    remembered = typed_options(db, site_id)
    return db.run(
        "UPDATE sites SET options = :options WHERE site_id = :id AND options != :options",
        id=site_id,
        options=json.dumps(job.applied_to(remembered), sort_keys=True),
    )


def _set_starts(db: Database, site_id: int, starts: list[Address]) -> int:
    urls = [start.url for start in starts]
    add_urls(db, urls, planned=True)
    removed = db.run(
        f"""DELETE FROM starts WHERE site_id = :id
        AND start_id IN (SELECT start_id FROM starts WHERE site_id = :id
            EXCEPT SELECT url_id FROM urls WHERE url IN {batch("urls", "url")})""",
        id=site_id,
        urls=urls,
    )
    return removed + add_entries(db, site_id, [(url, url) for url in urls])


def _set_logins(db: Database, site_id: int, starts: list[Address], *, forget_others: bool) -> int:
    """A list is read anew each time, so it is the whole truth; a start URL keeps its last password."""
    logins: dict[str, str | None] = dict.fromkeys([start.url for start in starts] if forget_others else [])
    logins |= {start.url: start.login for start in starts if start.login}
    return db.run(
        f"""UPDATE starts SET login = given.login FROM {batch_by_url("logins", "login")} AS given
        WHERE {_IS_THE_START} AND starts.login IS DISTINCT FROM given.login""",
        id=site_id,
        logins=list(logins.items()),
    )


def _set_filters(db: Database, site_id: int, starts: list[Address]) -> int:
    filters = joined_filters((start.url, start.content_filter) for start in starts)
    return db.run(
        f"""UPDATE starts SET css_select = given.css_select, css_ignore = given.css_ignore
        FROM {batch_by_url("filters", "css_select", "css_ignore")} AS given WHERE {_IS_THE_START}
            AND (starts.css_select, starts.css_ignore) IS DISTINCT
            FROM (given.css_select, given.css_ignore)""",
        id=site_id,
        filters=[(url, *content_filter) for url, content_filter in filters.items()],
    )


def named_site(job: Job) -> SiteToCrawl | None:
    if job.watch_list:
        return _watch_list(str(absolute_path(job.watch_list)))
    return SiteToCrawl(SiteName(job.start.url, False), [job.start]) if job.start else None


def remembered_sites(sites: list[SiteName], job: Job) -> tuple[list[SiteToCrawl], UsageError | None]:
    """A list that cannot be read holds up no other site. Its error is returned, for the end of the run."""
    if not sites:
        raise UsageError(NOTHING_TO_CRAWL)
    # A forgotten url= would overwrite what each site had.
    if len(sites) > 1 and (own := [name for name in _OF_ONE_SITE if name in job.edits]):
        raise UsageError(f"{own[0]} belongs to one site: name it with -a url=URL")
    targets, error = [], None
    for site in sites:
        try:
            targets.append(
                _watch_list(site.name) if site.is_list else SiteToCrawl(site, [Address(site.name)])
            )
        except UsageError as unreadable:
            error = error or unreadable
    if error and not targets:
        raise error
    return targets, error


def _watch_list(path: str) -> SiteToCrawl:
    found = read_url_list(Path(path))
    for complaint in found.complaints[:_MOST_COMPLAINTS]:
        logger.warning("%s", printable(f"Skipped in {path}, {complaint}"))
    if len(found.complaints) > _MOST_COMPLAINTS:
        logger.warning("Skipped %d more lines.", len(found.complaints) - _MOST_COMPLAINTS)
    return SiteToCrawl(SiteName(path, True), found.addresses)
