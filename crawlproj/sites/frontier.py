"""The due URLs of one run, and the claims that keep two processes from fetching the same one."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawlproj.common.urls import host_of, identity, route_in
from crawlproj.content.filters import WHOLE_PAGE, ContentFilter
from crawlproj.fetching.credentials import Credentials
from crawlproj.fetching.rendering import Render
from crawlproj.fetching.requests import Access
from crawlproj.fetching.validators import Validators
from crawlproj.sites.due import AT_ONCE, FORCED_LEAD, NEVER_VISITED
from crawlproj.sites.registry import Site, Sites, crawling_site_ids
from crawlproj.sites.scope import Role
from crawlproj.sites.variant_records import leave_out_barren
from crawlproj.sites.variants import pattern_of
from crawlproj.store.database import Database, batch, batch_by_url
from crawlproj.store.urls import IDS_OF_URLS
from crawlproj.store.visits import Skip

_OF_ORIGIN = "site_id = :site AND origin_id = (SELECT origin_id FROM origins WHERE origin = :origin)"
# The recursion steps from origin to origin in the index, without reading the rows between.
_ORIGINS_OF_SITES = f"""WITH RECURSIVE step(site_id, origin_id) AS (
    SELECT id, CAST(0 AS BIGINT) FROM {batch("sites", "id")} AS given
    UNION ALL
    SELECT site_id, (
        SELECT min(origin_id) FROM site_urls
        WHERE site_id = step.site_id AND origin_id > step.origin_id AND due_at IS NOT NULL
    ) FROM step WHERE origin_id IS NOT NULL
)"""
_IS_UNCLAIMED = f"""{_OF_ORIGIN} AND due_at <= :due_by
    AND NOT EXISTS (SELECT 1 FROM claims WHERE url_id = due.url_id)"""


class RunInfo(NamedTuple):
    """What identifies a run, and what a further worker needs to join it."""

    run_id: int
    started_at: float
    site_ids: list[int]
    sitemap_hosts: set[str]


class StoredResponse(NamedTuple):
    """The stored copy of a page, as a 304 would confirm it."""

    status_code: int
    content_type: str | None
    size: int | None
    validators: Validators
    may_be_a_shell: bool
    """Release 0.1 stored it, and nothing has read it since."""


@dataclass(frozen=True, slots=True)
class Claim:
    """A due URL that one worker has taken, with all that its request needs."""

    url: str
    """The key of the row, which a person may have spelled."""
    request_url: str
    wants_body: bool
    access: Access
    stored: StoredResponse | None = None
    """None: ask unconditionally."""
    needed_cookies: bool = False
    digest: str | None = None
    """Of the stored copy."""
    filter: ContentFilter = WHOLE_PAGE
    site_id: int | None = None
    """None: it is only for a look at the page, and nobody holds it."""
    is_start: bool = False
    is_live: bool = False
    """It has a copy, and is not known to be gone or moved."""
    content_type: str | None = None
    """Of that copy."""
    render: Render = Render.NEVER
    wait_for: str | None = None
    wants_anchors: bool = False
    """A link with a fragment leads to it."""

    @property
    def page_url(self) -> str:
        """The URL that is asked for, with the page's route if it has one."""
        return self.request_url + route_in(self.url)


class _DueRow(NamedTuple):
    url_id: int
    url: str
    trusted: bool
    was_visited: bool
    wants_body: bool
    checked_only: bool | None
    with_cookies: bool | None
    downloaded_at: float | None
    status_code: int
    content_type: str | None
    size: int | None
    etag: str | None
    last_modified: str | None
    digest: str | None
    trouble: str | None
    is_unread: bool
    wants_anchors: bool


class _Held(NamedTuple):
    url: str
    is_wanted: bool


class _DueOrigin(NamedTuple):
    origin: str
    site_id: int


class _SiteProblem(NamedTuple):
    site_id: int
    problem: str


class Frontier:
    """One worker's access to a run's due URLs. Only what was due when the run began counts, so it ends."""

    def __init__(self, db: Database, sites: Sites, run: RunInfo, worker_id: int) -> None:
        self._db = db
        self._sites = sites
        self._run_id, self._due_by, self._site_ids = run.run_id, run.started_at, run.site_ids
        self._worker_id = worker_id
        self.barren_variants: Counter[str] = Counter()
        """How many URLs this worker has left out, by their pattern."""

    def pages_left(self) -> int | None:
        """What remains of `max_pages`, which all workers share. None: there is no limit."""
        left: int | None = self._db.value("SELECT pages_left FROM runs WHERE run_id = :run", run=self._run_id)
        return left

    def give_up_on(self, site_id: int, cause: str) -> None:
        """Has every worker leave a site alone for the rest of the run."""
        self._db.run(
            """UPDATE run_sites SET problem = :cause
            WHERE run_id = :run AND site_id = :site AND problem IS NULL""",
            run=self._run_id,
            site=site_id,
            cause=cause,
        )

    def sites_given_up(self) -> dict[int, str]:
        query = "SELECT site_id, problem FROM run_sites WHERE run_id = :run AND problem IS NOT NULL"
        return dict(self._db.rows(_SiteProblem, query, run=self._run_id))

    def due_origins(self) -> dict[str, list[int]]:
        """Origins with due URLs, claimed or not, and the sites that they are due for."""
        rows = self._db.rows(
            _DueOrigin,
            f"""{_ORIGINS_OF_SITES}
            SELECT origin, site_id FROM step CROSS JOIN origins USING (origin_id) WHERE EXISTS (
                SELECT 1 FROM site_urls CROSS JOIN urls USING (url_id)
                WHERE site_id = step.site_id AND origin_id = step.origin_id AND due_at <= :due_by
            )""",
            sites=self._still_crawled(self._site_ids),
            due_by=self._due_by,
        )
        origins = defaultdict(list)
        for row in rows:
            origins[row.origin].append(row.site_id)
        return origins

    def count_due(self) -> int:
        count: int = self._db.value(
            f"""{_ORIGINS_OF_SITES} SELECT count(DISTINCT url_id)
            FROM step CROSS JOIN site_urls USING (site_id, origin_id) WHERE due_at <= :due_by""",
            sites=self._site_ids,
            due_by=self._due_by,
        )
        return count

    def claim(self, origin: str, site_ids: list[int], limit: int, now: float) -> list[Claim]:
        """Claims up to `limit` of the origin's due URLs, within `max_pages`."""
        claims: list[Claim] = []
        if (left := self.pages_left()) is not None:
            limit = min(limit, left)
        for site in map(self._sites.get, self._still_crawled(site_ids)):
            share = self._fair_share(origin, site, limit - len(claims))
            if rows := self._next_rows(origin, site, share, is_limited=left is not None):
                self._db.run(
                    f"""INSERT INTO claims (url_id, worker_id, host)
                    SELECT id, :me, :host FROM {batch("ids", "id")} AS given""",
                    ids=[row.url_id for row in rows],
                    me=self._worker_id,
                    host=host_of(origin),
                )
                claims += [_claim_of(row, site, self._credentials_for(row, site), now) for row in rows]
            if len(claims) == limit:
                break
        if left is not None:
            _add_to_pages_left(self._db, self._run_id, -len(claims))
        return claims

    def still_claimed(self, urls: list[str]) -> list[str]:
        """Those of this worker's URLs whose visits have not been committed yet."""
        return self._db.column(
            f"""SELECT url FROM urls CROSS JOIN claims USING (url_id)
            WHERE url IN {batch("urls", "url")} AND worker_id = :me""",
            urls=urls,
            me=self._worker_id,
        )

    def hold_host(self, host: str, now: float) -> int | None:
        """Claims a host without a URL, for a sitemap under a `Crawl-delay`. None: it is not our turn."""
        if not self.is_our_turn(host, now):
            return None
        hold: int = self._db.value("SELECT coalesce(min(url_id), 0) - 1 FROM claims WHERE url_id < 0")
        add = "INSERT INTO claims (url_id, worker_id, host) VALUES (:hold, :me, :host)"
        self._db.run(add, hold=hold, me=self._worker_id, host=host)
        return hold

    def end_hold(self, hold: int) -> None:
        self._db.run(
            "DELETE FROM claims WHERE url_id = :hold AND worker_id = :me", hold=hold, me=self._worker_id
        )

    def is_our_turn(self, host: str, now: float) -> bool:
        """Whether a host with a `Crawl-delay` is free: no process has a claim on it, and it has no pause."""
        return not self._db.value(
            """SELECT EXISTS (SELECT 1 FROM claims WHERE host = :host)
            OR EXISTS (SELECT 1 FROM pauses WHERE host = :host AND ends_at > :now)""",
            host=host,
            now=now,
        )

    def trusts_any(self, origin: str, site: Site) -> bool:
        """Whether the site has a URL on the origin that may be private."""
        query = f"SELECT 1 FROM site_urls WHERE {_OF_ORIGIN} AND due_at IS NOT NULL AND trusted LIMIT 1"
        return site.scope.names_host_of(origin) or bool(
            self._db.value(query, site=site.site_id, origin=origin)
        )

    def probe_page(self, origin: str, site_ids: list[int]) -> Claim | None:
        """The page that answered last, unclaimed, to tell a failing host from failing pages."""
        for site in map(self._sites.get, self._still_crawled(site_ids)):
            if url := self._db.value(
                f"""SELECT url FROM site_urls JOIN urls USING (url_id)
                WHERE {_OF_ORIGIN} AND due_at IS NOT NULL AND status_code = 200 AND blocked IS NULL
                    AND NOT EXISTS (SELECT 1 FROM claims WHERE url_id = urls.url_id)
                ORDER BY mtime DESC LIMIT 1""",
                site=site.site_id,
                origin=origin,
            ):
                request_url, trusted = identity(url) or url, self.trusts_any(origin, site)
                return Claim(
                    url,
                    request_url,
                    False,
                    Access(trusted=trusted, credentials=site.credentials_for(request_url)),
                )
        return None

    def _still_crawled(self, site_ids: list[int]) -> list[int]:
        given_up = self.sites_given_up()
        return [site_id for site_id in site_ids if site_id not in given_up]

    def _credentials_for(self, row: _DueRow, site: Site) -> Credentials | None:
        url = identity(row.url) or row.url
        if site.borrows_logins and not site.scope.login_for(url):
            others = map(self._sites.get, crawling_site_ids(self._db, row.url))
            site = next(
                (each for each in others if each.view == site.view and each.scope.login_for(url)), site
            )
        return site.credentials_for(url)

    def _fair_share(self, origin: str, site: Site, limit: int) -> int:
        """How many URLs to claim. Where few are due, a worker that took them all would leave others idle."""
        workers = self._db.value(
            "SELECT count(*) FROM workers JOIN run_sites USING (run_id) WHERE site_id = :site",
            site=site.site_id,
        )
        if workers <= 1:
            return limit
        unclaimed = self._db.value(
            f"""SELECT count(*) FROM (SELECT 1
            FROM site_urls AS due WHERE {_IS_UNCLAIMED} LIMIT :most) AS some_due""",
            site=site.site_id,
            origin=origin,
            due_by=self._due_by,
            most=limit * workers,
        )
        share: int = math.ceil(unclaimed / workers)
        return share

    def _next_rows(self, origin: str, site: Site, limit: int, *, is_limited: bool) -> list[_DueRow]:
        """The URLs to claim. Under `max_pages` half are revisits, or endless new URLs would take all."""
        after = NEVER_VISITED - FORCED_LEAD * bool(site.forced_at)
        revisits = self._unclaimed(origin, site, (limit + self._run_id % 2) // 2, after) if is_limited else []
        while True:
            rows = self._unclaimed(origin, site, limit)
            unvisited = [row.url for row in rows if row.wants_body and not row.was_visited]
            barren = [] if site.options.all_variants else leave_out_barren(self._db, site.site_id, unvisited)
            if not barren:
                return list(dict.fromkeys([*(row for row in revisits if row.was_visited), *rows]))[:limit]
            self.barren_variants.update(filter(None, map(pattern_of, barren)))

    def _unclaimed(
        self, origin: str, site: Site, limit: int, due_after: float = -2 * FORCED_LEAD
    ) -> list[_DueRow]:
        return self._db.rows(
            _DueRow,
            f"""SELECT due.url_id, url, trusted, mtime IS NOT NULL,
                digest IS NOT NULL
                    OR EXISTS (SELECT 1 FROM site_urls WHERE url_id = due.url_id AND role = :crawl),
                checked_only, with_cookies, downloaded_at,
                copies.status_code, copies.content_type, copies.size, etag, last_modified,
                digest, trouble, heading IS NULL,
                (SELECT is_wanted FROM anchors WHERE url_id = due.url_id)
            FROM site_urls AS due CROSS JOIN urls USING (url_id) LEFT JOIN copies USING (url_id)
            WHERE {_IS_UNCLAIMED} AND due_at > :after
            ORDER BY due_at, depth LIMIT :limit""",
            site=site.site_id,
            origin=origin,
            due_by=self._due_by,
            limit=limit,
            after=due_after,
            crawl=Role.CRAWL,
        )


def held_claims(db: Database, urls: list[str], worker_id: int | None) -> dict[str, bool]:
    """The URLs that a worker still has a claim on, and whether any site still wants each."""
    rows = db.rows(
        _Held,
        f"""SELECT url, EXISTS (SELECT 1 FROM site_urls WHERE url_id = urls.url_id AND due_at IS NOT NULL)
        FROM urls CROSS JOIN claims USING (url_id) WHERE url IN {batch("urls", "url")} AND worker_id = :me""",
        urls=urls,
        me=worker_id,
    )
    return dict(rows)


def release_claims(db: Database, urls: list[str]) -> None:
    db.run(
        f"DELETE FROM claims WHERE url_id IN {IDS_OF_URLS}",
        urls=urls,
    )


def give_back(db: Database, run_id: int | None, urls: list[str]) -> None:
    """Releases claims that ended without a visit, and returns them to the run's `max_pages`."""
    release_claims(db, urls)
    _add_to_pages_left(db, run_id, len(urls))


def put_off(db: Database, skips: Sequence[Skip]) -> None:
    """Move due times to now, which is past this run's start and before the next one's."""
    _move_due_times(db, [(skip.url, skip.time) for skip in skips], "due_at < given.time")


def make_due(db: Database, urls: list[str]) -> None:
    _move_due_times(db, [(url, AT_ONCE) for url in urls], "due_at > given.time")


def _add_to_pages_left(db: Database, run_id: int | None, pages: int) -> None:
    update = "UPDATE runs SET pages_left = pages_left + :pages WHERE run_id = :run AND pages_left IS NOT NULL"
    db.run(update, run=run_id, pages=pages)


def _move_due_times(db: Database, times: list[tuple[str, float]], condition: str) -> None:
    db.run(
        f"""UPDATE site_urls SET due_at = given.time FROM {batch_by_url("times", "time")} AS given
        WHERE site_urls.url_id = given.url_id AND {condition}""",
        times=times,
    )


def _claim_of(row: _DueRow, site: Site, credentials: Credentials | None, now: float) -> Claim:
    url, access = identity(row.url) or row.url, Access(trusted=bool(row.trusted), credentials=credentials)
    validators = Validators(row.etag, row.last_modified, row.downloaded_at or 0)
    can_revalidate = (
        row.was_visited and validators.headers(url, now) and not (row.wants_body and row.checked_only)
    )
    if site.options.render is Render.ALWAYS and "html" in (row.content_type or ""):
        can_revalidate = False
    stored = (
        StoredResponse(row.status_code, row.content_type, row.size, validators, row.is_unread)
        if can_revalidate
        else None
    )
    return Claim(
        row.url,
        url,
        bool(row.wants_body),
        access,
        stored,
        bool(row.with_cookies),
        row.digest,
        site.filter_for(row.url),
        site.site_id,
        site.scope.starts_at(row.url),
        bool(row.digest) and row.trouble not in ("gone", "moved"),
        row.content_type,
        site.options.render,
        site.options.wait_for,
        bool(row.wants_anchors),
    )
