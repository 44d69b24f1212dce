"""Reads remembered sites from the store: their options, start URLs and passwords."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import chain, groupby
from typing import NamedTuple

from crawlproj.common.http import Outcome
from crawlproj.common.urls import Address, origin_of, without_route
from crawlproj.content.filters import WHOLE_PAGE, ContentFilter
from crawlproj.fetching.credentials import Credentials, is_secret_header
from crawlproj.sites.due import RevisitSignals, site_due_at
from crawlproj.sites.ignored_parts import IgnoredPart, parts_by_page
from crawlproj.sites.options import SiteOptions, shown
from crawlproj.sites.revisits import Learned
from crawlproj.sites.scope import FETCHED, Role, Scope
from crawlproj.sites.starts import (
    Start,
    add_starts,
    followed_redirects,
    start_ids_of,
    start_says,
    starts_among,
)
from crawlproj.sites.watches import Watch
from crawlproj.store.database import Database, batch
from crawlproj.store.visits import LastVisit

IS_CRAWLED = f"""EXISTS (SELECT 1 FROM site_urls WHERE site_urls.url_id = urls.url_id
    AND role = '{Role.CRAWL}' AND (:site IS NULL OR site_id = :site))"""
"""SQL: the site with the id `:site`, or any if that is NULL, crawls this row of `urls`."""

_Row = dict[str, str | None]
"""The stored options of a row of a watch list."""


class SiteName(NamedTuple):
    """A site's start URL, or its watch list's path."""

    name: str
    is_list: bool
    is_paused: bool


class Neighbour(NamedTuple):
    """A site that another may have to keep apart from."""

    site_id: int
    name: str
    view: str
    scope: Scope
    borrows_logins: bool


class _OtherStart(NamedTuple):
    site_id: int
    name: str
    view: str
    is_list: bool
    options: str
    start: str
    url: str
    login: str | None
    borrows_logins: bool


class _NamedId(NamedTuple):
    name: str
    site_id: int


class _Revisions(NamedTuple):
    site_id: int
    revision: int
    page_revision: int


class _SiteRow(NamedTuple):
    name: str
    is_list: bool
    options: str
    revision: int
    forced_at: float | None
    learned: str | None
    paused: bool
    asks_for_english: bool
    start_says_nofollow: bool
    view_hash: str
    may_widen: bool
    borrows_logins: bool
    stale_until: float | None
    refusals_stale_until: float | None


@dataclass(slots=True)
class Site:
    """A remembered site, with all that decides how it is crawled."""

    site_id: int
    name: str
    is_list: bool
    options: SiteOptions
    scope: Scope
    revision: int
    forced_at: float | None
    filters: dict[str, ContentFilter]
    """A watch list's own, by start URL and by the URLs that one redirects to."""
    watches: dict[str, list[Watch]]
    """Those of the rows that have options, by the same URLs. A list may name a URL several times."""
    learned: Learned
    is_paused: bool
    asks_for_english: bool
    start_says_nofollow: bool
    """Then it is a staging site, on which no page's own nofollow counts."""
    view: str
    """Sites share pages only if this is the same."""
    homes: dict[str, str]
    """The first start URL on each origin. Credentials are for these origins alone."""
    ignored_parts: dict[str | None, list[IgnoredPart]] = field(default_factory=dict)
    """By URL. Those of every page are under None."""
    may_widen: bool = False
    """Its start page has yet to show whether it is a folder."""
    borrows_logins: bool = False
    """Release 0.1 let it start among the pages of a site with a password, which it goes on using there."""
    stale_until: float | None = None
    """Visits up to this time were made with other credentials."""
    refusals_stale_until: float | None = None
    """And those up to this time with another password."""

    @property
    def has_sitemaps(self) -> bool:
        return not self.is_list and self.options.max_depth > 0

    @property
    def title(self) -> str:
        """What to call the site: its `name`, or else its start URL or its path."""
        return self.options.name or self.name

    @property
    def has_auto_pages(self) -> bool:
        return self.options.is_auto or any(
            row.max_age is None for rows in self.watches.values() for row in rows
        )

    def name_of(self, url: str) -> str | None:
        """The name that the user gave a page: its row's, or the site's if it is the start page."""
        if self.is_list:
            return next((each.name for each in self.watches.get(url, ()) if each.name), None)
        return self.options.name if self.scope.starts_at(url) else None

    def watches_of(self, url: str) -> list[Watch]:
        return self.watches.get(url) or [Watch.of(self.options, {})]

    def due_at(self, url: str, role: Role, last: LastVisit, signals: RevisitSignals) -> float | None:
        if role not in FETCHED:
            return None
        is_refusal = last.outcome is Outcome.REFUSED
        stale_until = max(self.stale_until or 0, is_refusal * (self.refusals_stale_until or 0))
        if last.time and 0 < last.time <= stale_until:
            return last.time
        ages = [each.max_age for each in self.watches.get(url, ())] or [self.options.max_age]
        max_age = min((each for each in ages if each is not None), default=self.learned.schedule)
        return site_due_at(last, signals, max_age, wants_body=role is Role.CRAWL)

    def filter_for(self, url: str) -> ContentFilter:
        return self.with_ignored_parts(url, self.filters.get(url, WHOLE_PAGE).over(self.options.filter))

    def with_ignored_parts(self, url: str, found: ContentFilter) -> ContentFilter:
        for part in (*self.ignored_parts.get(None, ()), *self.ignored_parts.get(url, ())):
            found = found.also_ignoring(part.selector, part.pattern)
        return found

    def credentials_for(self, url: str) -> Credentials | None:
        """What a request for any URL is sent with. Beyond the site's own origins, that is only its proxy."""
        origin = origin_of(url)
        if origin in self.homes:
            return self.options.credentials(self.homes[origin], self.scope.login_for(url))
        is_redirected_to = origin in self.scope.origins
        headers = tuple(
            each for each in self.options.header if is_redirected_to and not is_secret_header(each[0])
        )
        if not (headers or self.options.proxy):
            return None
        return Credentials(f"{origin}/", header=headers, proxy=self.options.proxy)


class Sites:
    """A cache of the store's sites. Each is read again once any process has revised it."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._read: dict[int, Site] = {}
        self._retries = db.retries

    def get(self, site_id: int, revision: int | None = None) -> Site:
        if self._retries != self._db.retries:
            self._read, self._retries = {}, self._db.retries
        if revision is None:
            revision = self._db.value("SELECT revision FROM sites WHERE site_id = :id", id=site_id)
        if site_id not in self._read or self._read[site_id].revision != revision:
            self._read[site_id] = self._load(site_id)
        return self._read[site_id]

    def named(self, name: str) -> Site | None:
        site_id = self._db.value("SELECT site_id FROM sites WHERE name = :name", name=name)
        return self.get(site_id) if site_id else None

    def all(self) -> list[Site]:
        return [
            self.get(site_id) for site_id in self._db.column("SELECT site_id FROM sites ORDER BY site_id")
        ]

    def revise(self, site_id: int, *, replan: bool = False) -> int:
        """Tells all processes to read a site again, and returns its new revision."""
        revision: int = self._db.value(
            """UPDATE sites SET revision = revision + 1, planned = planned AND NOT :replan
            WHERE site_id = :id RETURNING revision""",
            id=site_id,
            replan=replan,
        )
        return revision

    def replan_neighbours(self, *states: Site) -> None:
        """Has the sites that keep out of one's pages, in any of its states, plan their frontiers again."""
        origins = {origin for site in states for origin in site.scope.origins}
        found = (neighbours_of(self._db, site.site_id, site.view, site.scope.logins) for site in states)
        for other in {each.site_id: each for each in chain.from_iterable(found)}.values():
            if other.scope.options.external or not origins.isdisjoint(other.scope.origins):
                self.revise(other.site_id, replan=True)

    def follow_starts(self, site: Site, start_ids: list[int]) -> bool:
        """Let the scope follow where these start URLs now redirect. Says whether that changed."""
        known = {
            each[:2] for each in starts_among(self._db, site.site_id, start_ids) if each.start != each.url
        }
        found = set(followed_redirects(self._db, start_ids, to_any_host=site.is_list))
        found = {(start, url) for start, url in found if site.scope.may_start_at(url)}
        if found == known:
            return False
        self._db.run(
            f"""DELETE FROM starts
            WHERE site_id = :id AND start_id IN {batch("ids", "id")} AND url_id != start_id""",
            id=site.site_id,
            ids=start_ids,
        )
        add_starts(self._db, site.site_id, found)
        # Reading a long list again for each of its redirects would take quadratic time.
        site.scope.extend(found)
        site.filters |= {url: site.filters[start] for start, url in found if start in site.filters}
        site.watches |= {url: site.watches[start] for start, url in found if start in site.watches}
        site.revision = self.revise(site.site_id, replan=True)
        self.replan_neighbours(site)
        return True

    def follow_start_tags(self, site: Site, start_ids: list[int]) -> bool:
        """Notes whether the start page says nofollow, if one of these disagrees. True: that changed."""
        query = f"""SELECT 1 FROM starts CROSS JOIN copies USING (url_id)
            WHERE site_id = :id AND start_id IN {batch("ids", "id")} AND nofollow != :says LIMIT 1"""
        if not self._db.value(query, id=site.site_id, ids=start_ids, says=site.start_says_nofollow):
            return False
        says = start_says(self._db, site.site_id, "nofollow")
        if says == site.start_says_nofollow:
            return False
        update = "UPDATE sites SET start_says_nofollow = :says WHERE site_id = :id"
        self._db.run(update, id=site.site_id, says=says)
        site.start_says_nofollow, site.revision = says, self.revise(site.site_id, replan=True)
        return True

    def set_learned(self, site: Site, learned: Learned) -> None:
        self._db.run(
            "UPDATE sites SET learned = :json WHERE site_id = :id", id=site.site_id, json=learned.to_json()
        )
        site.learned, site.revision = learned, self.revise(site.site_id)

    def reread(self, site_id: int) -> Site:
        self._read.pop(site_id, None)
        return self.get(site_id)

    def _load(self, site_id: int) -> Site:
        (row,) = self._db.rows(
            _SiteRow, f"SELECT {', '.join(_SiteRow._fields)} FROM sites WHERE site_id = :id", id=site_id
        )
        options = read_options(row.options, row.is_list)
        starts = starts_among(self._db, site_id, start_ids_of(self._db, site_id))
        rows = _rows_by_url(starts)
        scope = Scope(options, [(each.start, each.url) for each in starts])
        scope.logins = logins_of(starts)
        for other in neighbours_of(self._db, site_id, row.view_hash, scope.logins):
            if other.view != row.view_hash:
                scope.apart_from.append(other.scope)
            elif not (
                row.borrows_logins or other.borrows_logins or scope.origins.isdisjoint(other.scope.origins)
            ):
                scope.keep_apart_by_user(other.scope)
        return Site(
            site_id,
            row.name,
            row.is_list,
            options,
            scope,
            row.revision,
            row.forced_at,
            _filters(rows),
            _watches(rows, options),
            Learned.from_json(row.learned),
            bool(row.paused),
            bool(row.asks_for_english),
            bool(row.start_says_nofollow),
            row.view_hash,
            {origin_of(url): without_route(url) for url in sorted(scope.starts, reverse=True)},
            ignored_parts=parts_by_page(self._db, site_id),
            may_widen=bool(row.may_widen),
            borrows_logins=bool(row.borrows_logins),
            stale_until=row.stale_until,
            refusals_stale_until=row.refusals_stale_until,
        )


def logins_of(starts: Iterable[Address | Start | _OtherStart]) -> dict[str, str]:
    return {key: each.login for each in starts if each.login for key in (each.url, origin_of(each.url))}


def neighbours_of(db: Database, site_id: int, view: str, logins: Mapping[str, str]) -> list[Neighbour]:
    """The other sites whose view or passwords may not be these."""
    differs = """site_id IN (SELECT site_id FROM sites WHERE view_hash < :view OR view_hash > :view
        UNION SELECT site_id FROM starts WHERE login IS NOT NULL)"""
    homes = {(origin_of(f"{place}/") + "/", login) for place, login in logins.items()}
    home, login = min(homes) if len(homes) == 1 else ("", "")
    if logins:
        differs = f"""site_id NOT IN (SELECT site_id FROM sites CROSS JOIN starts USING (site_id)
            WHERE NOT is_list AND view_hash = :view AND login = :login
                AND substr(name, 1, {len(home)}) = :home)"""
    rows = db.rows(
        _OtherStart,
        f"""SELECT site_id, name, view_hash, is_list, sites.options, start.url, entry.url,
            login, borrows_logins
        FROM sites CROSS JOIN starts USING (site_id)
        JOIN urls AS start ON start.url_id = start_id JOIN urls AS entry ON entry.url_id = starts.url_id
        WHERE site_id != :id AND {differs} ORDER BY site_id""",
        id=site_id,
        view=view,
        home=home,
        login=login,
    )
    sites = (tuple(starts) for _, starts in groupby(rows, lambda row: row.site_id))
    # Every site reads its neighbours, so they share these. A list may be too large to keep.
    return [_neighbour.__wrapped__(each) if each[0].is_list else _neighbour(each) for each in sites]


@lru_cache(maxsize=4096)
def _neighbour(starts: tuple[_OtherStart, ...]) -> Neighbour:
    site = starts[0]
    scope = Scope(read_options(site.options, site.is_list), [(each.start, each.url) for each in starts])
    scope.logins = logins_of(starts)
    return Neighbour(site.site_id, site.name, site.view, scope, bool(site.borrows_logins))


def revise_pages(db: Database, site_id: int) -> None:
    """Notes that other pages of a site may be documents now."""
    db.run("UPDATE sites SET page_revision = page_revision + 1 WHERE site_id = :site", site=site_id)


def revise_pages_at(db: Database, urls: list[str]) -> None:
    """The same for each site that knows any of these URLs."""
    db.run(
        f"""UPDATE sites SET page_revision = page_revision + 1 WHERE site_id IN (
            SELECT site_id FROM urls CROSS JOIN site_urls USING (url_id)
            WHERE url IN {batch("urls", "url")})""",
        urls=urls,
    )


def page_state(db: Database) -> object:
    """A value that stays the same while no site, and no page or link of one, has changed."""
    return db.rows(_Revisions, "SELECT site_id, revision, page_revision FROM sites ORDER BY site_id")


def id_of(site: Site | None) -> int | None:
    """A site's id for a query, where None means all sites."""
    return site.site_id if site else None


def site_ids_by_name(db: Database) -> dict[str, int]:
    return dict(db.rows(_NamedId, "SELECT name, site_id FROM sites ORDER BY site_id"))


def typed_options(db: Database, site_id: int) -> dict[str, str]:
    return dict(json.loads(db.value("SELECT options FROM sites WHERE site_id = :id", id=site_id)))


def shown_options(db: Database, site_id: int) -> dict[str, str]:
    """The same without their secrets."""
    return {name: shown(name, text) for name, text in typed_options(db, site_id).items()}


def site_names(db: Database) -> list[SiteName]:
    return db.rows(SiteName, "SELECT name, is_list, paused FROM sites ORDER BY site_id")


@lru_cache(maxsize=4096)
def read_options(stored: str, is_list: bool) -> SiteOptions:
    return SiteOptions.read(json.loads(stored), is_list=is_list)


def _rows_by_url(starts: list[Start]) -> dict[str, list[_Row]]:
    """The rows of a watch list that name each URL or lead to it, if any of them has options."""
    rows_of = {each.start: json.loads(each.options) for each in starts if each.options}
    rows: dict[str, list[_Row]] = defaultdict(list)
    for each in starts if rows_of else ():
        rows[each.url] += rows_of.get(each.start, [{}])
    return {url: each for url, each in rows.items() if any(each)}


def _filters(rows: dict[str, list[_Row]]) -> dict[str, ContentFilter]:
    """The filter of each of these URLs, unless it is the whole page."""
    filters: dict[str, ContentFilter] = {}
    for url, its_rows in rows.items():
        distinct = dict.fromkeys(ContentFilter(*map(row.get, ContentFilter._fields)) for row in its_rows)
        filters[url] = reduce(ContentFilter.joined, distinct)
    return {url: each for url, each in filters.items() if each != WHOLE_PAGE}


def _watches(rows: dict[str, list[_Row]], options: SiteOptions) -> dict[str, list[Watch]]:
    return {url: list(dict.fromkeys(Watch.of(options, row) for row in each)) for url, each in rows.items()}


def wanted_in_english(db: Database, urls: list[str]) -> set[str]:
    """Those of the URLs that any site asks for in English. Sites share a copy, so it has one language."""
    return set(
        db.column(
            f"""SELECT url FROM urls CROSS JOIN site_urls USING (url_id) CROSS JOIN sites USING (site_id)
            WHERE url IN {batch("urls", "url")} AND due_at IS NOT NULL AND asks_for_english""",
            urls=urls,
        )
    )


def crawling_site_ids(db: Database, url: str) -> list[int]:
    return db.column(
        """SELECT site_id FROM urls JOIN site_urls USING (url_id) WHERE url = :url AND role = :crawl
        ORDER BY site_id""",
        url=url,
        crawl=Role.CRAWL,
    )
