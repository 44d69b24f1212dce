"""Adds, edits and pauses remembered sites, for `scrapy sites` and `scrapy crawl site` alike."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace

from crawlproj.common.file_names import absolute_path
from crawlproj.common.secrets import is_one_reference, reads_environment
from crawlproj.common.text import counted, printable, program
from crawlproj.common.urls import Address, origin_of, page_identity, parse_page_address
from crawlproj.errors import UsageError
from crawlproj.fetching.credentials import has_secret_header, url_login_reads_environment
from crawlproj.notify.apprise_channel import file_parameter, is_target
from crawlproj.notify.subscribers import set_row_subscribers, set_site_subscriber
from crawlproj.notify.targets import key_of
from crawlproj.sites.options import SITE_OPTIONS, Job, SiteOptions
from crawlproj.sites.overlaps import next_view, refuse_overlap, refuse_shared_password
from crawlproj.sites.planner import Planner
from crawlproj.sites.registry import Site, SiteName, Sites, logins_of, revise_pages, typed_options
from crawlproj.sites.run_requests import withdraw_request
from crawlproj.sites.scope import Scope
from crawlproj.sites.starts import add_starts, start_ids_of
from crawlproj.sites.url_lists import read_url_list
from crawlproj.sites.widening import settle_scope
from crawlproj.store.database import Database, batch, batch_by_url
from crawlproj.store.urls import add_urls

logger = logging.getLogger(__name__)

NOTHING_TO_CRAWL = "no site is remembered yet: name one with -a url=URL, or a watch list with -a urls=FILE"
STORED_LIST = "list:"
"""Starts the name of a watch list that was pasted, and so has no file."""
_MOST_COMPLAINTS = 10


@dataclass(frozen=True, slots=True)
class SiteStarts:
    """A site's name, with the start URLs that it has today."""

    name: str
    is_list: bool
    starts: list[Address] | None
    """None leaves the stored ones as they are."""


def named_site(job: Job) -> SiteStarts | None:
    """The site that a command names with `url` or `urls`. A watch list is read here."""
    if job.urls:
        typed = str(job.urls)
        return _watch_list(typed if typed.startswith(STORED_LIST) else str(absolute_path(typed)))
    return SiteStarts(job.url.url, False, [job.url]) if job.url else None


def remembered_sites(sites: list[SiteName], job: Job) -> tuple[list[SiteStarts], UsageError | None]:
    """The sites that are not paused, for a command that names none.

    A list that cannot be read holds up no other site. Its error is returned, for the end of the run.
    """
    if not sites:
        raise UsageError(NOTHING_TO_CRAWL)
    if job.edits and all(site.is_paused for site in sites):
        raise UsageError("every site is paused: name the one that the options are for with -a url=URL")
    if len(sites) > 1 and (own := [name for name in job.edits if SITE_OPTIONS[name].needs_named_site]):
        raise UsageError(f"{own[0]} belongs to one site: name it with -a url=URL")
    found, error = [], None
    for name, is_list, _ in (site for site in sites if not site.is_paused):
        try:
            found.append(current_starts(name, is_list))
        except UsageError as unreadable:
            error = error or unreadable
    if error and not found:
        raise error
    return found, error


def current_starts(name: str, is_list: bool) -> SiteStarts:
    """A remembered site's start URLs of today. Raises UsageError if its watch list cannot be read."""
    return _watch_list(name) if is_list else _start_url(name)


def add_site(db: Database, site: SiteStarts) -> int:
    """Returns the site's id, and adds its row if there is none. `update_sites` must follow."""
    add = """INSERT INTO sites (name, is_list, may_widen) VALUES (:name, :is_list, NOT :is_list)
        RETURNING site_id"""
    known = db.value("SELECT site_id FROM sites WHERE name = :name", name=site.name)
    if not known and site.starts is None:
        raise UsageError(f"no site is remembered as {site.name}")
    return int(known or db.value(add, name=site.name, is_list=site.is_list))


def update_sites(db: Database, planner: Planner, sites: Mapping[int, SiteStarts], job: Job) -> None:
    """Stores these sites' options, start URLs and passwords, and brings their frontiers in line with them.

    A `UsageError` comes before any write for its own site.
    """
    later, refreshes = set(sites), {}
    for site_id, site in sites.items():
        # An overlap of two of them is judged when both have their new options.
        later.remove(site_id)
        refreshes[site_id] = _store_site(db, planner, site_id, site, job, later)
    for site_id, refresh in refreshes.items():
        planner.prepare(site_id)
        if refresh:
            refresh(site_id)


def _store_site(
    db: Database, planner: Planner, site_id: int, site: SiteStarts, job: Job, later: Container[int]
) -> Callable[[int], None] | None:
    """Returns what makes pages due again, if the site may now be shown others."""
    old = planner.sites.get(site_id)
    old_starts, view = set(start_ids_of(db, site_id)), _checked_view(db, old, site, job, later)
    if "scope" in job.edits:
        settle_scope(db, old)
        planner.sites.revise(site_id)
    has_new_options = _set_options(db, planner.sites, site_id, job)
    has_new_login = site.starts is not None and _set_starts(
        db, planner.sites, site_id, site.starts, site.is_list
    )
    if site.is_list and site.starts is not None:
        _set_row_targets(db, old, site.starts)
    if job.notify is not None:
        set_site_subscriber(db, site_id, job.notify)
    if view != old.view:
        db.run("UPDATE sites SET view_hash = :view WHERE site_id = :id", id=site_id, view=view)
        planner.sites.revise(site_id, replan=True)
    if has_new_options or has_new_login or old_starts != set(start_ids_of(db, site_id)):
        planner.sites.replan_neighbours(old, planner.sites.get(site_id))
    if old_starts and planner.sites.get(site_id).options.view != old.options.view:
        return planner.fetch_anew
    has_new_password = has_new_login or (has_new_options and "login_password" in job.edits)
    return planner.retry_refused if has_new_password else None


def set_paused(db: Database, site: Site, *, is_paused: bool) -> None:
    """A pause also withdraws a requested check, so that a service stops the run that makes it."""
    if is_paused:
        withdraw_request(db, site.site_id)
    update = "UPDATE sites SET paused = :paused, revision = revision + 1 WHERE site_id = :id"
    db.run(update, id=site.site_id, paused=is_paused)


def _start_url(name: str) -> SiteStarts:
    """Of two stored sites with one identity, one keeps another spelling of it as its name."""
    return SiteStarts(name, False, [Address(page_identity(name) or name)])


def _watch_list(path: str) -> SiteStarts:
    if path.startswith(STORED_LIST):
        return SiteStarts(path, True, None)
    found = read_url_list(absolute_path(path), parse_page_address)
    _refuse_local_secrets(path, found.addresses)
    for complaint in found.complaints[:_MOST_COMPLAINTS]:
        logger.warning("%s", printable(f"Skipped in {path}, {complaint}"))
    if len(found.complaints) > _MOST_COMPLAINTS:
        logger.warning("Skipped %d more lines.", len(found.complaints) - _MOST_COMPLAINTS)
    return SiteStarts(path, True, _with_usable_targets(path, found.addresses))


def _refuse_local_secrets(path: str, rows: list[Address]) -> None:
    """Raises UsageError if a row would send a variable or a file to a host of its own choice.

    Anyone may have written the list. A variable that is a whole target names its host itself.
    """
    for target, row in {row.options.get("notify", ""): row for row in rows}.items():
        if reads_environment(target) and not is_one_reference(target):
            raise _refusal(path, row, "notify holds a variable. Put the whole Apprise URL in the variable")
        if "://" in target and (name := file_parameter(target)):
            raise _refusal(path, row, f"{name}= names a local file. Put the whole Apprise URL in a variable")
    for row in rows:
        if row.login and url_login_reads_environment(row.login):
            raise _refusal(path, row, "the login holds a variable. Add that URL as a site of its own")


def _refusal(path: str, row: Address, cause: str) -> UsageError:
    return UsageError(f"the list {path} could send a secret away: in the row of {row.url}, {cause}")


def _with_usable_targets(path: str, rows: list[Address]) -> list[Address]:
    """The rows without the `notify` cells that are no targets. Such a column may well hold people's names."""
    cells = {row.options["notify"] for row in rows if "notify" in row.options}
    unusable = {cell for cell in cells if not is_target(cell)}
    if urls := [row.url for row in rows if row.options.get("notify") in unusable]:
        where = f"{counted(len(urls), 'row')} of {path}, such as that of {urls[0]}"
        logger.warning("%s", printable(f"notify is no Apprise URL in {where}. The list's own applies there."))
    return [
        replace(row, options={name: text for name, text in row.options.items() if name != "notify"})
        if row.options.get("notify") in unusable
        else row
        for row in rows
    ]


def _set_row_targets(db: Database, old: Site, rows: list[Address]) -> None:
    """Gives each target that rows name a subscriber, and tells it which targets its rows had before."""
    former_keys: dict[str, set[str | None]] = defaultdict(set)
    for row in rows:
        if target := row.options.get("notify"):
            former_keys[target] |= {each.target_key for each in old.watches_of(row.url)}
    set_row_subscribers(db, old.site_id, former_keys)


def _checked_view(db: Database, old: Site, site: SiteStarts, job: Job, later: Container[int]) -> str:
    """The site's view under its new options. Raises UsageError if those cannot work, or would leak."""
    options = SiteOptions.read(job.applied_to(typed_options(db, old.site_id)), is_list=site.is_list)
    options.check_login()
    starts = old.scope.starts if site.starts is None else {start.url for start in site.starts}
    _refuse_further_origins(old, options, set(map(origin_of, starts)))
    view = next_view(old.view, old.options, options)
    scope = Scope(options, [(url, url) for url in starts])
    given = logins_of(site.starts or [])
    scope.logins = given if site.is_list and site.starts else {**old.scope.logins, **given}
    refuse_overlap(db, old.site_id, site.name, view, scope, later)
    refuse_shared_password(db, old, scope, later)
    return view


def _refuse_further_origins(old: Site, options: SiteOptions, origins: set[str]) -> None:
    """A login or a secret header is for one origin, which an edit to a list's file must not change."""
    had_secret, has_secret = (each.login or has_secret_header(each.header) for each in (old.options, options))
    if has_secret and len(origins) > 1:
        raise UsageError(f"{old.name} names several origins, and a login or a secret header is for one")
    is_file = old.is_list and not old.name.startswith(STORED_LIST)
    if is_file and had_secret and has_secret and (new := origins - set(old.homes)):
        raise UsageError(
            f"{old.name} now names {min(new)}, but its login or secret header was given for another origin. "
            f"If that is right, clear those options with {program()} sites edit, and give them again"
        )


def _set_options(db: Database, sites: Sites, site_id: int, job: Job) -> bool:
    """Returns whether any has changed."""
    old = typed_options(db, site_id)
    new = job.applied_to(old)
    if changed := [name for name in old | new if old.get(name) != new.get(name)]:
        update = "UPDATE sites SET options = :options WHERE site_id = :id"
        db.run(update, id=site_id, options=json.dumps(new, sort_keys=True))
        revise_pages(db, site_id)
        sites.revise(site_id, replan=any(SITE_OPTIONS[name].replans for name in changed))
    return bool(changed)


def _set_starts(db: Database, sites: Sites, site_id: int, starts: list[Address], is_list: bool) -> bool:
    """Returns whether a password changed. A start URL keeps its last one, but a list is the whole truth."""
    urls = [start.url for start in starts]
    add_urls(db, urls, planned=True)
    removed = db.run(
        f"""DELETE FROM starts WHERE site_id = :id
        AND start_id IN (SELECT start_id FROM starts WHERE site_id = :id
            EXCEPT SELECT url_id FROM urls WHERE url IN {batch("urls", "url")})""",
        id=site_id,
        urls=urls,
    )
    added = add_starts(db, site_id, [(url, url) for url in urls])
    logins = dict.fromkeys(urls if is_list else []) | {
        start.url: start.login for start in starts if start.login
    }
    new_logins = _set_column(db, site_id, "login", logins)
    new_options = _set_column(db, site_id, "options", _row_options(starts))
    if removed or added or new_logins or new_options:
        sites.revise(site_id, replan=True)
    return bool(new_logins)


def _row_options(starts: list[Address]) -> dict[str, str | None]:
    """Each URL's rows as a JSON list, since a watch list may name one URL several times."""
    rows = defaultdict(list)
    for start in starts:
        target = start.options.get("notify")
        rows[start.url].append(start.options | ({"notify": key_of(target)} if target else {}))
    return {url: json.dumps(each, sort_keys=True) if any(each) else None for url, each in rows.items()}


def _set_column(db: Database, site_id: int, column: str, values: dict[str, str | None]) -> int:
    return db.run(
        f"""UPDATE starts SET {column} = given.text FROM {batch_by_url("rows", "text")} AS given
        WHERE site_id = :id AND start_id = given.url_id AND starts.url_id = given.url_id
            AND starts.{column} IS DISTINCT FROM given.text""",
        id=site_id,
        rows=list(values.items()),
    )
