"""Gives each URL its role and depth in each site, by following the stored links, in `site_urls`."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from crawlproj.common.batches import batches
from crawlproj.common.urls import identity, origin_of, page_identity
from crawlproj.fetching.host_records import add_origins
from crawlproj.sites.change_rates import due_facts
from crawlproj.sites.due import DueTime, RevisitSignals, after_plainer_urls, under_force
from crawlproj.sites.link_graph import IS_A_STYLE_SHEET
from crawlproj.sites.registry import Site, revise_pages
from crawlproj.sites.scope import FETCHED, Classification, LinkKind, Role
from crawlproj.store.database import Database, batch
from crawlproj.store.visits import LastVisit

_PAGES_AT_ONCE = 500
_PASS_LINKS_ON = (Role.CRAWL, Role.CHECK, Role.NOFOLLOW, Role.TOO_DEEP)


class _Link(NamedTuple):
    target_id: int
    url: str
    kind: int
    role: str
    depth: int
    hops: int
    trusted: bool


class _Classified(NamedTuple):
    url_id: int
    url: str
    has_links: bool
    role: str | None
    depth: int
    hops: int
    trusted: bool

    @property
    def classification(self) -> Classification | None:
        return (
            Classification(Role(self.role), self.depth, self.hops, bool(self.trusted)) if self.role else None
        )


class _Unlinked(NamedTuple):
    url_id: int
    url: str
    trusted: bool


@dataclass(slots=True)
class RoleCounts:
    """How many URLs this process has given each role in one site, for the summary."""

    roles: Counter[Role] = field(default_factory=Counter)
    outside_on_own_hosts: int = 0


class Classifier:
    """Writes a site's frontier: which URLs it crawls, checks or leaves out, and when each is due."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.role_counts: defaultdict[int, RoleCounts] = defaultdict(RoleCounts)

    def rebuild(self, site: Site, start_ids: list[int]) -> None:
        self._db.run("DELETE FROM site_urls WHERE site_id = :site", site=site.site_id)
        self.role_counts.pop(site.site_id, None)
        start = Classification(Role.CRAWL, 0, trusted=True)
        with_links = [
            each
            for ids in batches(start_ids, _PAGES_AT_ONCE)
            for each in self._offer(site, dict.fromkeys(ids, start))
        ]
        self.spread(site, with_links)
        # A sitemap outweighs nofollow, also until it is read again.
        listed = self._db.column(
            """SELECT url_id FROM hints CROSS JOIN site_urls USING (url_id, site_id)
            WHERE site_id = :site AND sitemap_id > 0 AND role IN (:nofollow, :check)""",
            site=site.site_id,
            nofollow=Role.NOFOLLOW,
            check=Role.CHECK,
        )
        self.adopt(site, listed, are_listed=True)

    def spread(self, site: Site, page_ids: list[int]) -> None:
        """Classifies what these pages link to, and goes on, breadth first, from what was visited before."""
        while page_ids:
            levels = (
                self._offer(site, self._offers_from(site, ids)) for ids in batches(page_ids, _PAGES_AT_ONCE)
            )
            page_ids = [url_id for level in levels for url_id in level]

    def adopt(self, site: Site, url_ids: list[int], *, are_listed: bool = False) -> None:
        """Take in the URLs in scope that no link of the site reaches, or else all that a sitemap lists."""
        for ids in batches(url_ids, _PAGES_AT_ONCE):
            found = [
                (row, url) for row in self._unlinked(site, ids, are_listed) if (url := page_identity(row.url))
            ]
            classifier = {
                row.url_id: site.scope.classify_unlinked(url, trusted=bool(row.trusted)) for row, url in found
            }
            offers = {
                url_id: classification
                for url_id, classification in classifier.items()
                if classification.role is Role.CRAWL
            }
            self.spread(site, self._offer(site, offers))

    def drop_unlinked_checks(self, site: Site, due_by: float) -> None:
        """Stops checking the URLs outside the scope that no page links to any more."""
        while self._db.run(
            """DELETE FROM site_urls WHERE site_id = :site AND due_at <= :due_by AND role = :check
            AND NOT EXISTS (
                SELECT 1 FROM links JOIN site_urls AS source ON source.url_id = source_id
                WHERE target_id = site_urls.url_id AND source.site_id = :site AND source.due_at IS NOT NULL
            )""",
            site=site.site_id,
            due_by=due_by,
            check=Role.CHECK,
        ):
            pass

    def _offers_from(self, site: Site, page_ids: list[int]) -> dict[int, Classification]:
        offers: dict[int, Classification] = {}
        for link in self._promising_links(site, page_ids):
            source = Classification(Role(link.role), link.depth, link.hops, bool(link.trusted))
            classification = site.scope.classify_link(source, LinkKind(link.kind), link.url)
            if classification.role is not Role.UNUSED:
                offers[link.target_id] = classification.merged(offers.get(link.target_id, classification))
        return offers

    def _promising_links(self, site: Site, page_ids: list[int]) -> list[_Link]:
        """The pages' links that may improve their target's classification. SQL drops the rest."""
        return self._db.rows(
            _Link,
            f"""SELECT found.target_id, url, kind, role, depth, hops, trusted FROM (
                SELECT DISTINCT target_id, source.role, source.depth, source.hops,
                    CASE WHEN kind = {LinkKind.LINK} AND copies.nofollow AND :obeys_pages
                        THEN {LinkKind.NOFOLLOW} ELSE kind END AS kind,
                    source.trusted AND page.private AS trusted
                FROM site_urls AS source JOIN urls AS page USING (url_id)
                LEFT JOIN copies ON copies.url_id = source.url_id
                JOIN links ON source_id = source.url_id
                LEFT JOIN site_urls AS target ON target.url_id = target_id AND target.site_id = :site
                WHERE source.url_id IN {batch("ids", "id")} AND source.site_id = :site
                    AND source.role IN {batch("roles", "role")}
                    AND (source.role != :check OR kind = :redirect OR {IS_A_STYLE_SHEET})
                    AND (target.role IS DISTINCT FROM :crawl OR target.hops > 0
                        OR target.depth > source.depth + CASE WHEN kind = :redirect THEN 0 ELSE 1 END
                        OR target.trusted < (source.trusted AND page.private))
            ) AS found JOIN urls ON urls.url_id = found.target_id""",
            ids=page_ids,
            site=site.site_id,
            obeys_pages=not site.start_says_nofollow,
            roles=list(_PASS_LINKS_ON),
            crawl=Role.CRAWL,
            check=Role.CHECK,
            redirect=LinkKind.REDIRECT,
        )

    def _unlinked(self, site: Site, url_ids: list[int], are_listed: bool) -> list[_Unlinked]:
        # A URL that only public pages link to is not the user's own, even on the user's host.
        return self._db.rows(
            _Unlinked,
            f"""SELECT url_id, url, private OR NOT EXISTS (SELECT 1 FROM links WHERE target_id = urls.url_id)
                OR EXISTS (SELECT 1 FROM links JOIN urls AS page ON page.url_id = source_id
                    WHERE target_id = urls.url_id AND page.private)
            FROM urls WHERE url_id IN {batch("ids", "id")} AND (:listed OR NOT embedded AND NOT by_spider
                AND NOT EXISTS (SELECT 1 FROM site_urls WHERE url_id = urls.url_id AND site_id = :site))""",
            listed=are_listed,
            ids=url_ids,
            site=site.site_id,
        )

    def _offer(self, site: Site, offers: dict[int, Classification]) -> list[int]:
        """Keeps the classifications that beat a URL's present one. Returns those URLs that have links."""
        improved = []
        for row in self._classified(site, list(offers)) if offers else []:
            old, offer = row.classification, offers[row.url_id]
            classification = offer.merged(old or offer)
            if classification != old:
                improved.append((row, classification))
                self._count(site, row.url, old, classification)
        if improved:
            self._save(site, improved)
            revise_pages(self._db, site.site_id)
        return [row.url_id for row, _ in improved if row.has_links]

    def _classified(self, site: Site, url_ids: list[int]) -> list[_Classified]:
        return self._db.rows(
            _Classified,
            f"""SELECT urls.url_id, url, EXISTS (SELECT 1 FROM links WHERE source_id = urls.url_id),
                role, depth, hops, trusted
            FROM urls LEFT JOIN site_urls ON site_urls.url_id = urls.url_id AND site_id = :site
            WHERE urls.url_id IN {batch("ids", "id")}""",
            ids=url_ids,
            site=site.site_id,
        )

    def _save(self, site: Site, improved: list[tuple[_Classified, Classification]]) -> None:
        origins = {
            row.url_id: origin_of(identity(row.url) or row.url)
            for row, classification in improved
            if classification.role in FETCHED
        }
        facts = due_facts(self._db, site.site_id, list(origins))
        add_origins(self._db, list(set(origins.values())))
        # A mere change of depth must not make a URL due again that this run has passed over.
        is_alike = "(site_urls.role, site_urls.trusted) = (excluded.role, excluded.trusted)"
        columns = ("url_id", "role", "depth", "hops", "trusted", "origin", "due_at", "waited")
        self._db.run(
            f"""INSERT INTO site_urls
                (url_id, site_id, role, depth, hops, trusted, origin_id, due_at, forced_wait)
            SELECT url_id, :site, role, depth, hops, trusted, origin_id, due_at, waited
            FROM {batch("rows", *columns)} AS new LEFT JOIN origins USING (origin) WHERE true
            ON CONFLICT (url_id, site_id) DO UPDATE SET role = excluded.role, depth = excluded.depth,
                hops = excluded.hops, trusted = excluded.trusted, origin_id = excluded.origin_id,
                due_at = CASE WHEN {is_alike} THEN site_urls.due_at ELSE excluded.due_at END,
                forced_wait = CASE WHEN {is_alike} THEN site_urls.forced_wait
                    ELSE excluded.forced_wait END""",
            site=site.site_id,
            rows=[
                (
                    *(row.url_id, new.role, new.depth, new.hops, new.trusted, origins.get(row.url_id)),
                    *(
                        _due_time(site, row.url, new.role, *facts[row.url_id])
                        if row.url_id in facts
                        else DueTime()
                    ),
                )
                for row, new in improved
            ],
        )

    def _count(self, site: Site, url: str, old: Classification | None, new: Classification) -> None:
        counts = self.role_counts[site.site_id]
        if old and old.role is new.role:
            return
        if old and counts.roles[old.role]:
            counts.roles[old.role] -= 1
        counts.roles[new.role] += 1
        if new.role is Role.OUTSIDE and origin_of(url) in site.scope.origins:
            counts.outside_on_own_hosts += 1


def _due_time(site: Site, url: str, role: Role, last: LastVisit, signals: RevisitSignals) -> DueTime:
    return under_force(
        after_plainer_urls(site.due_at(url, role, last, signals), url), last.time, site.forced_at
    )
