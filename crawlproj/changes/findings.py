"""Holds each visit against what the store knew of its URL. What needs no other page is logged at once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from crawlproj.changes.kinds import SAYS_NOINDEX, Kind, leads_elsewhere, news, trouble_after
from crawlproj.changes.log import Entry, add_changes
from crawlproj.changes.pending import Finding, add_pending, waiting_at
from crawlproj.changes.versions import Snapshot
from crawlproj.common.http import BROKEN, Outcome
from crawlproj.sites.change_rates import Observation, record_observations
from crawlproj.sites.link_graph import redirect_target
from crawlproj.sites.registry import Site, Sites
from crawlproj.sites.scope import Role
from crawlproj.store.database import Database, batch, seconds
from crawlproj.store.visits import Visit


class _Stored(NamedTuple):
    """A URL's state before the visit."""

    url: str
    url_id: int
    trouble: str | None
    failures: int
    had_page: bool
    visited_at: float | None
    digest: str | None
    content_type: str | None
    size: int | None
    downloaded_at: float
    noindex: bool | None
    canonical: str | None

    @property
    def snapshot(self) -> Snapshot | None:
        return (
            Snapshot(self.digest, self.content_type, self.size, self.downloaded_at) if self.digest else None
        )


class _SiteRole(NamedTuple):
    url: str
    site_id: int
    revision: int
    role: str
    is_omitted: bool


class _Revisit(NamedTuple):
    """A visit, with the state that it met."""

    visit: Visit
    stored: _Stored
    target: str | None
    """Where it redirects to."""
    leads_elsewhere: bool

    @property
    def old_trouble(self) -> Kind | None:
        return Kind(self.stored.trouble) if self.stored.trouble else None

    @property
    def trouble(self) -> Kind | None:
        outcome, stored = self.visit.outcome, self.stored
        failures = stored.failures + 1 if outcome in BROKEN else 0
        return trouble_after(self.old_trouble, outcome, had_page=bool(stored.had_page), failures=failures)

    @property
    def new_body(self) -> Snapshot | None:
        visit = self.visit
        digest = visit.copy.digest if visit.copy and visit.outcome is Outcome.PAGE else None
        is_new = digest and digest != self.stored.digest
        return Snapshot(digest, visit.content_type, visit.size, visit.time) if digest and is_new else None

    @property
    def has_new_tags(self) -> bool:
        tags, stored = self.visit.copy and self.visit.copy.tags, self.stored
        if not tags or stored.noindex is None:
            return False
        return (tags.noindex, tags.canonical) != (bool(stored.noindex), stored.canonical)

    @property
    def turns_noindex(self) -> bool:
        tags = self.visit.copy and self.visit.copy.tags
        return bool(self.has_new_tags and tags and tags.noindex and not self.stored.noindex)

    @property
    def waited(self) -> float | None:
        """The seconds since the last visit, if this one says whether the page has changed meanwhile."""
        if self.stored.visited_at is None or not self.stored.had_page or self.visit.outcome is Outcome.FAILED:
            return None
        return max(0.0, self.visit.time - self.stored.visited_at)


def record_findings(
    db: Database, sites: Sites, visits: Sequence[Visit], targets: Mapping[str, str], run_id: int | None
) -> None:
    """Records what visits found, for each site that covers them. Call it before the visits are written."""
    urls = [visit.url for visit in visits]
    revisits, covering, waiting = (
        _revisits(db, visits, targets),
        _covering(db, sites, urls),
        waiting_at(db, urls),
    )
    entries, pending, observations = [], [], []
    for revisit in revisits:
        for site, role, is_omitted in covering[revisit.visit.url]:
            findings = list(_if_a_document(revisit, site) if is_omitted else _findings(revisit, site, role))
            for each in findings:
                # A page's changes are logged in their order.
                if each.kind is None or _may_be_omitted(each, site) or (each.url, site.site_id) in waiting:
                    pending.append(each)
                else:
                    entries.append(Entry.of(each, site.name, each.kind))
            if (
                role is Role.CRAWL
                and revisit.waited is not None
                and all(each.waited is None for each in findings)
            ):
                changed = any(each.kind not in (None, Kind.NEW, Kind.BROKEN) for each in findings)
                changed |= is_omitted and bool(findings)
                observations.append(Observation(revisit.stored.url_id, site.site_id, revisit.waited, changed))
    _set_troubles(db, revisits)
    add_changes(db, entries, run_id)
    if pending:
        add_pending(db, pending)
    if observations:
        record_observations(db, observations)


def _may_be_omitted(finding: Finding, site: Site) -> bool:
    """Whether the finding has to wait until it is known which pages are documents."""
    depends_on_it = finding.kind is Kind.NEW or finding.detail == SAYS_NOINDEX
    return depends_on_it and not site.scope.starts_at(finding.url)


def _if_a_document(revisit: _Revisit, site: Site) -> Iterator[Finding]:
    """A page that is no document has one thing to tell: it is new, should it turn out to be one now."""
    visit = revisit.visit
    is_back = revisit.old_trouble in (Kind.GONE, Kind.MOVED)
    if visit.outcome is Outcome.PAGE and (revisit.new_body or revisit.has_new_tags or is_back):
        body = revisit.new_body or revisit.stored.snapshot
        yield Finding(visit.url, site.site_id, visit.time, visit.status_code, None, Kind.NEW, new=body)


def _findings(revisit: _Revisit, site: Site, role: Role) -> Iterator[Finding]:
    visit, old = revisit.visit, revisit.stored.snapshot
    new = revisit.new_body if role is Role.CRAWL else None
    found = Finding(
        visit.url, site.site_id, visit.time, visit.status_code, visit.error or revisit.target, None
    )
    if new and not old:
        yield found._replace(kind=Kind.NEW, new=new)
        if (content_filter := site.filter_for(visit.url)).select or content_filter.select_json:
            yield found._replace(new=new)
        return
    if visit.is_known_redirect:
        return
    kind = news(revisit.old_trouble, revisit.trouble, visit.outcome)
    # Whoever watches `/latest` wants to hear when it points to another page.
    if kind or (revisit.leads_elsewhere and site.scope.starts_at(visit.url)):
        yield found._replace(kind=kind or Kind.MOVED)
    if new and not visit.is_baseline:
        yield found._replace(old=old, new=new, waited=None if kind else revisit.waited)
    if role is Role.CRAWL and revisit.turns_noindex and not site.scope.starts_at(visit.url):
        yield found._replace(kind=Kind.GONE, detail=SAYS_NOINDEX)


def _revisits(db: Database, visits: Sequence[Visit], targets: Mapping[str, str]) -> list[_Revisit]:
    rows = db.rows(
        _Stored,
        f"""SELECT url, urls.url_id, trouble, failures,
            copies.url_id IS NOT NULL OR trouble IN ('gone', 'moved')
                OR (urls.status_code BETWEEN 200 AND 299 AND NOT by_spider),
            {seconds("mtime")}, digest, copies.content_type, copies.size, downloaded_at, noindex, canonical
        FROM urls LEFT JOIN copies USING (url_id) WHERE url IN {batch("urls", "url")}""",
        urls=[visit.url for visit in visits],
    )
    stored = {row.url: row for row in rows}
    moved = {url for url, target in targets.items() if leads_elsewhere(redirect_target(db, url), target)}
    known = (visit for visit in visits if visit.url in stored)
    return [_Revisit(each, stored[each.url], targets.get(each.url), each.url in moved) for each in known]


def _covering(db: Database, sites: Sites, urls: list[str]) -> dict[str, list[tuple[Site, Role, bool]]]:
    covering = defaultdict(list)
    for row in db.rows(
        _SiteRole,
        f"""SELECT url, site_id, revision, role, role = '{Role.CRAWL}' AND EXISTS (
            SELECT 1 FROM omissions WHERE url_id = urls.url_id AND site_id = sites.site_id)
        FROM urls CROSS JOIN site_urls USING (url_id) CROSS JOIN sites USING (site_id)
        WHERE url IN {batch("urls", "url")} AND due_at IS NOT NULL ORDER BY site_id""",
        urls=urls,
    ):
        covering[row.url].append((sites.get(row.site_id, row.revision), Role(row.role), bool(row.is_omitted)))
    return covering


def _set_troubles(db: Database, revisits: list[_Revisit]) -> None:
    if troubles := [
        (each.visit.url, each.trouble) for each in revisits if each.trouble is not each.old_trouble
    ]:
        db.run(
            f"""UPDATE urls SET trouble = given.trouble FROM {batch("troubles", "url", "trouble")} AS given
            WHERE urls.url = given.url""",
            troubles=troubles,
        )
