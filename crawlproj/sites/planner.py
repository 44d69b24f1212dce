"""Keeps the frontier in line with the sites, the links and each URL's `mtime`."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from crawlproj.common.batches import batches
from crawlproj.common.urls import identity
from crawlproj.sites.change_rates import due_facts, learn
from crawlproj.sites.classifier import Classifier
from crawlproj.sites.due import FORCED_LEAD, NEVER_VISITED, USUAL_DUE_AT, under_force
from crawlproj.sites.registry import Site, Sites
from crawlproj.sites.scope import Role
from crawlproj.sites.starts import start_ids_of
from crawlproj.sites.widening import widen_scope
from crawlproj.store.database import Database, batch, seconds
from crawlproj.store.urls import IS_UNPLANNED, restore_replaced_ids

_ROWS_AT_ONCE = 5000
# The sum keeps the database from reading the site's whole frontier for each slice of it.
_IS_GIVEN = f"url_id IN {batch('ids', 'id')} AND site_id + 0 = :site"


class _Retiming(NamedTuple):
    site_id: int
    retimed_to: int


class _Timing(NamedTuple):
    forced_at: float | None
    has_new_schedule: bool


class _Unplanned(NamedTuple):
    url_id: int
    url: str
    is_new: bool


class _Classified(NamedTuple):
    url_id: int
    site_id: int
    revision: int
    role: str
    url: str


class _Member(NamedTuple):
    site_id: int
    revision: int
    url_id: int


class Planner:
    """Decides which parts of the frontier must be worked out again, and has the `Classifier` do it."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.sites = Sites(db)
        self.classifier = Classifier(db)

    def prepare(self, site_id: int) -> None:
        """Bring a site's frontier up to date, before a run."""
        if not self.replan_if_revised(site_id):
            self._adopt_new_urls(self.sites.get(site_id))

    def replan_if_revised(self, site_id: int) -> bool:
        if self._db.value("SELECT planned FROM sites WHERE site_id = :site", site=site_id):
            return False
        start_ids = start_ids_of(self._db, site_id)
        self.sites.follow_starts(self.sites.get(site_id), start_ids)
        self.sites.follow_start_tags(self.sites.get(site_id), start_ids)
        widen_scope(self._db, self.sites, self.sites.reread(site_id))
        site = self.sites.get(site_id)
        self._db.run("UPDATE sites SET planned = true, adopted_to = 0 WHERE site_id = :site", site=site_id)
        self._db.run("UPDATE sitemaps SET digest = NULL WHERE site_id = :site", site=site_id)
        self.classifier.rebuild(site, start_ids)
        self._adopt_new_urls(site)
        return True

    def follow_mtimes(self) -> None:
        """Derive due times from every `mtime` that moved, whether a crawl or a person moved it."""
        restore_replaced_ids(self._db)
        unplanned = f"SELECT url_id, url, NOT planned FROM urls WHERE {IS_UNPLANNED} LIMIT {_ROWS_AT_ONCE}"
        while rows := self._db.rows(_Unplanned, unplanned):
            url_ids = [row.url_id for row in rows]
            self.set_due_times(url_ids)
            self._db.run(
                f"UPDATE urls SET planned = true, planned_mtime = mtime WHERE url_id IN {batch('ids', 'id')}",
                ids=url_ids,
            )
            if new_rows := [row for row in rows if row.is_new]:
                self._offer_to_all_sites(new_rows)
            if len(rows) < _ROWS_AT_ONCE:
                break

    def set_due_times(self, url_ids: list[int]) -> None:
        for some in batches(url_ids, _ROWS_AT_ONCE):
            self._db.run(
                f"""UPDATE site_urls SET due_at = given.due_at, forced_wait = given.waited
                FROM {batch("times", "url_id", "site_id", "due_at", "waited")} AS given
                WHERE site_urls.url_id = given.url_id AND site_urls.site_id = given.site_id""",
                times=list(self._due_times(some)),
            )

    def learn(self, site: Site, now: float, *, sitemap_failed: bool) -> None:
        before, learned = site.learned, learn(self._db, site, now, sitemap_failed=sitemap_failed)
        if learned != before:
            self.sites.set_learned(site, learned)
        if learned.schedule != before.schedule:
            self._db.run("UPDATE sites SET has_new_schedule = true WHERE site_id = :site", site=site.site_id)
            self._start_retiming(site.site_id)

    def follow_links(self, page_ids: list[int]) -> None:
        """Pass the pages' new links on, in every site that holds them."""
        for before, start_ids in self._by_site("start_id", "starts", page_ids):
            # An earlier site's redirect may just have taken pages that this one's leads to.
            site = self.sites.get(before.site_id)
            # A list has many starts, so it is planned anew only once nothing else is due.
            is_revised = self.sites.follow_starts(site, start_ids) | self.sites.follow_start_tags(
                site, start_ids
            )
            if not site.is_list and (is_revised or widen_scope(self._db, self.sites, site)):
                self.replan_if_revised(site.site_id)
        for site, url_ids in self._by_site("url_id", "site_urls", page_ids):
            self.classifier.spread(site, url_ids)

    def force(self, site_id: int, now: float) -> None:
        """Begins a round of `max_age=0`, which makes all of a site's URLs due."""
        self._set_forced_at(site_id, now)

    def unforce(self, site_id: int) -> None:
        if self.sites.get(site_id).forced_at is not None:
            self._set_forced_at(site_id, None)

    def retime_some(self, site_ids: list[int]) -> bool:
        """Carries a round's start or end, or a new schedule, a step further through a large site.

        Returns False once nothing is left. Any process may take the next step, also after a kill.
        """
        query = (
            f"SELECT site_id, retimed_to FROM sites WHERE site_id IN {batch('ids', 'id')} AND retimed_to >= 0"
        )
        if (unfinished := self._db.row(_Retiming, query, ids=site_ids)) is None:
            return False
        # No index has one site's URLs in a fixed order, so this walks those of all sites.
        url_ids = self._db.column(
            f"SELECT url_id FROM site_urls WHERE url_id > :after ORDER BY url_id LIMIT {_ROWS_AT_ONCE}",
            after=unfinished.retimed_to,
        )
        self._retime(unfinished.site_id, url_ids, is_resumed=True)
        self._note_retimed_to(unfinished.site_id, max(url_ids, default=None))
        return True

    def retry_refused(self, site_id: int) -> None:
        """Makes the pages that answered 401 or 403 due, for a site that has a new password."""
        self._note_last_visit(site_id, "refusals_stale_until")
        self._db.run(
            """UPDATE site_urls SET due_at = 0 WHERE site_id = :site AND due_at > 0
            AND (SELECT status_code FROM urls WHERE url_id = site_urls.url_id) IN (401, 403)""",
            site=site_id,
        )

    def fetch_anew(self, site_id: int) -> None:
        """Has all of a site's pages downloaded at once, as it will be shown others than before."""
        self._note_last_visit(site_id, "stale_until")
        fetched = "site_id = :site AND due_at IS NOT NULL"
        self._db.run(
            f"""UPDATE copies SET etag = NULL, last_modified = NULL
            WHERE url_id IN (SELECT url_id FROM site_urls WHERE {fetched})""",
            site=site_id,
        )
        self._db.run(f"UPDATE site_urls SET due_at = 0 WHERE {fetched} AND due_at > 0", site=site_id)

    def _note_last_visit(self, site_id: int, column: str) -> None:
        """Stores up to when visits are stale, as replanning works out all due times anew."""
        self._db.run(
            f"""UPDATE sites SET {column} = (SELECT max({seconds("mtime")})
                FROM site_urls CROSS JOIN urls USING (url_id) WHERE site_id = :site) WHERE site_id = :site""",
            site=site_id,
        )
        self.sites.revise(site_id)

    def _offer_to_all_sites(self, rows: list[_Unplanned]) -> None:
        spelled = sorted((url, row.url_id) for row in rows if (url := identity(row.url)))
        for site in self.sites.all():
            spans = (
                slice(bisect_left(spelled, (low,)), bisect_left(spelled, (high,)))
                for low, high in _ranges(site)
            )
            self.classifier.adopt(site, sorted({url_id for span in spans for _, url_id in spelled[span]}))

    def _set_forced_at(self, site_id: int, time: float | None) -> None:
        self._db.run("UPDATE sites SET forced_at = :time WHERE site_id = :site", site=site_id, time=time)
        self.sites.revise(site_id)
        self._start_retiming(site_id)

    def _start_retiming(self, site_id: int) -> None:
        """Moves a small site's due times at once. A large one's are left to `retime_some`."""
        url_ids = self._db.column(
            "SELECT url_id FROM site_urls WHERE site_id = :site AND due_at IS NOT NULL LIMIT :most",
            most=_ROWS_AT_ONCE,
            site=site_id,
        )
        if is_small := len(url_ids) < _ROWS_AT_ONCE:
            self._retime(site_id, url_ids, is_resumed=False)
        self._note_retimed_to(site_id, None if is_small else 0)

    def _note_retimed_to(self, site_id: int, url_id: int | None) -> None:
        self._db.run(
            """UPDATE sites SET retimed_to = :url, has_new_schedule = has_new_schedule AND :url IS NOT NULL
            WHERE site_id = :site""",
            site=site_id,
            url=url_id,
        )

    def _retime(self, site_id: int, url_ids: list[int], *, is_resumed: bool) -> None:
        """Brings these URLs' due times in line with the site's schedule and its round."""
        (state,) = self._db.rows(
            _Timing, "SELECT forced_at, has_new_schedule FROM sites WHERE site_id = :site", site=site_id
        )
        if state.has_new_schedule:
            fetched = f"""SELECT url_id FROM site_urls CROSS JOIN urls USING (url_id)
                WHERE {_IS_GIVEN} AND due_at IS NOT NULL AND blocked IS NULL"""
            self.set_due_times(self._db.column(fetched, site=site_id, ids=url_ids))
        if state.forced_at is None:
            update = f"""UPDATE site_urls SET due_at = {USUAL_DUE_AT}, forced_wait = 0
                WHERE {_IS_GIVEN} AND due_at < 0"""
            self._db.run(update, site=site_id, ids=url_ids)
        else:
            self._force_urls(site_id, url_ids, spare_from=state.forced_at if is_resumed else None)

    def _force_urls(self, site_id: int, url_ids: list[int], spare_from: float | None) -> None:
        """It is `under_force` in SQL. URLs that have been visited since `spare_from` stay as they are."""
        # As a join, PostgreSQL may read the slice once for each of its rows.
        visited_at = f"(SELECT {seconds('mtime')} FROM urls WHERE url_id = site_urls.url_id)"
        wait = f"""coalesce((SELECT due_at - visited_at
            FROM (SELECT {visited_at} AS visited_at LIMIT ALL) AS visit
            WHERE {NEVER_VISITED} < visited_at AND visited_at < due_at), 0)"""
        self._db.run(
            f"""UPDATE site_urls SET due_at = due_at - {wait} - {FORCED_LEAD}, forced_wait = {wait}
            WHERE {_IS_GIVEN} AND due_at >= 0 AND coalesce({visited_at} < :spare_from, true)""",
            site=site_id,
            ids=url_ids,
            spare_from=spare_from,
        )

    def _due_times(self, url_ids: list[int]) -> Iterator[tuple[int, int, float | None, float]]:
        rows = self._db.rows(
            _Classified,
            f"""SELECT url_id, site_id, revision, role, (SELECT url FROM urls WHERE url_id = site_urls.url_id)
            FROM site_urls CROSS JOIN sites USING (site_id)
            WHERE url_id IN {batch("ids", "id")} AND due_at IS NOT NULL""",
            ids=url_ids,
        )
        urls = {row.url_id: row.url for row in rows}
        roles: dict[tuple[int, int], dict[int, Role]] = defaultdict(dict)
        for row in rows:
            roles[row.site_id, row.revision][row.url_id] = Role(row.role)
        for (site_id, revision), role_of in roles.items():
            site = self.sites.get(site_id, revision)
            for url_id, (last, signals) in due_facts(self._db, site_id, list(role_of)).items():
                due = site.due_at(urls[url_id], role_of[url_id], last, signals)
                yield url_id, site_id, *under_force(due, last.time, site.forced_at)

    def _by_site(self, column: str, table: str, url_ids: list[int]) -> list[tuple[Site, list[int]]]:
        rows = self._db.rows(
            _Member,
            f"""SELECT DISTINCT site_id, revision, {column} FROM {table} CROSS JOIN sites USING (site_id)
            WHERE url_id IN {batch("ids", "id")}""",
            ids=url_ids,
        )
        members = defaultdict(list)
        for row in rows:
            members[row.site_id, row.revision].append(row.url_id)
        return [(self.sites.get(*site), ids) for site, ids in members.items()]

    def _adopt_new_urls(self, site: Site) -> None:
        """Takes in the URLs in scope that other sites have found. A watch list takes none."""
        since = self._db.value("SELECT adopted_to FROM sites WHERE site_id = :site", site=site.site_id)
        newest = self._db.value("SELECT max(url_id) FROM urls")
        if newest == since or site.is_list or site.options.max_depth == 0:
            return
        candidates = self._db.column(
            f"""SELECT DISTINCT url_id FROM {batch("ranges", "low", "high")} AS scope CROSS JOIN urls
            WHERE url >= low AND url < high AND url_id > :since
                AND NOT EXISTS (SELECT 1 FROM site_urls WHERE url_id = urls.url_id AND site_id = :site)""",
            ranges=_ranges(site),
            since=since,
            site=site.site_id,
        )
        self.classifier.adopt(site, sorted(candidates))
        self._db.run(
            "UPDATE sites SET adopted_to = :newest WHERE site_id = :site", site=site.site_id, newest=newest
        )


def _ranges(site: Site) -> list[tuple[str, str]]:
    """Ranges of text, in sorted order, that hold every URL of the site's scope."""
    stems = (prefix.removesuffix("/") for prefix in site.scope.prefixes)
    return [(stem, stem + "\uffff") for stem in stems]
