"""Decides whether a page has changed: it compares a visit with the stored copy, for each of its sites."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from crawlproj.changes.kinds import Kind, leads_elsewhere, news, trouble_after
from crawlproj.changes.versions import Snapshot, Version, versions_of
from crawlproj.common.http import BROKEN, Outcome
from crawlproj.common.urls import identity
from crawlproj.content.extraction import Content, read_content
from crawlproj.content.filters import ContentFilter
from crawlproj.sites.change_rates import Observation
from crawlproj.sites.link_graph import redirect_target
from crawlproj.sites.registry import Site, Sites
from crawlproj.sites.scope import Role
from crawlproj.store.copies import body_with_digest
from crawlproj.store.database import Database, batch, seconds
from crawlproj.store.visits import Visit


class Finding(NamedTuple):
    """One change to log for one site."""

    site: str
    kind: Kind
    version: int | None = None
    base: int | None = None
    """The version that a `changed` page differs from."""


@dataclass(slots=True)
class Comparison:
    """All that follows from one visit: its changes, and the versions to keep."""

    visit: Visit
    target: str | None
    """Where it redirects to."""
    trouble: Kind | None
    findings: list[Finding] = field(default_factory=list)
    new_versions: list[Version] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    select_finds_nothing: bool = False
    """The page is new, and a site's `select` finds nothing in it."""


class _Before(NamedTuple):
    url: str
    trouble: str | None
    failures: int
    had_page: bool
    last_number: int | None
    digest: str | None
    content_type: str | None
    size: int | None
    downloaded_at: float
    url_id: int
    visited_at: float | None

    @property
    def snapshot(self) -> Snapshot | None:
        return (
            Snapshot(self.digest, self.content_type, self.size, self.downloaded_at) if self.digest else None
        )


class _Cover(NamedTuple):
    url: str
    site_id: int
    revision: int
    role: str


class _Difference(NamedTuple):
    kind: Kind
    body: Snapshot
    base: Snapshot | None = None


def compare(
    db: Database, sites: Sites, visits: Sequence[Visit], targets: Mapping[str, str]
) -> list[Comparison]:
    """Compares visits with the store. It only reads, before the transaction, as a PDF takes a while."""
    urls = [visit.url for visit in visits]
    befores = {before.url: before for before in _befores(db, urls)}
    covering = defaultdict(list)
    for cover in _covers(db, urls):
        covering[cover.url].append((sites.get(cover.site_id, cover.revision), Role(cover.role)))
    known = (visit for visit in visits if visit.url in befores)
    return [
        _compare(db, each, targets.get(each.url), befores[each.url], covering[each.url]) for each in known
    ]


def _compare(
    db: Database, visit: Visit, target: str | None, before: _Before, covering: list[tuple[Site, Role]]
) -> Comparison:
    old_trouble = Kind(before.trouble) if before.trouble else None
    failures = before.failures + 1 if visit.outcome in BROKEN else 0
    trouble = trouble_after(old_trouble, visit.outcome, had_page=bool(before.had_page), failures=failures)
    result = Comparison(visit, target, trouble)
    if visit.outcome is Outcome.PAGE and visit.copy and visit.copy.digest not in (None, before.digest):
        _Bodies(db, visit, before).report([site for site, role in covering if role is Role.CRAWL], result)
    if kind := news(old_trouble, trouble, visit.outcome):
        told_it_is_new = {finding.site for finding in result.findings if finding.kind is Kind.NEW}
        result.findings[:0] = [
            Finding(site.name, kind) for site, _ in covering if site.name not in told_it_is_new
        ]
    elif target and leads_elsewhere(redirect_target(db, visit.url), target):
        # Whoever watches `/latest` wants to hear when it points to another page.
        result.findings += [
            Finding(site.name, Kind.MOVED) for site, _ in covering if site.scope.starts_at(visit.url)
        ]
    result.observations = _observations(
        result, before, [site for site, role in covering if role is Role.CRAWL]
    )
    return result


def _observations(result: Comparison, before: _Before, sites: list[Site]) -> list[Observation]:
    if before.visited_at is None or not before.had_page or result.visit.outcome is Outcome.FAILED:
        return []
    waited = max(0.0, result.visit.time - before.visited_at)
    changed = {finding.site for finding in result.findings if finding.kind not in (Kind.NEW, Kind.BROKEN)}
    return [Observation(before.url_id, site.site_id, waited, site.name in changed) for site in sites]


class _Bodies:
    """Compares the old and the new body of a page whose bytes differ. Both are read under today's options."""

    def __init__(self, db: Database, visit: Visit, before: _Before) -> None:
        assert visit.copy
        assert visit.copy.digest
        self._db = db
        self._url = visit.url
        self._body = visit.copy.body
        self._new = Snapshot(visit.copy.digest, visit.content_type, visit.size, visit.time)
        self._old = before.snapshot
        self._last_number = before.last_number or 0
        self._contents: dict[tuple[Snapshot, ContentFilter], Content | None] = {}

    def report(self, sites: list[Site], result: Comparison) -> None:
        filters = {site.name: site.filter_for(self._url) for site in sites}
        differences = {
            name: difference
            for name, content_filter in filters.items()
            if (difference := self._difference(content_filter))
        }
        if not differences:
            return
        needed = {
            snapshot for difference in differences.values() for snapshot in (difference.base, difference.body)
        }
        unkept = [
            each for each in (self._old, self._new) if each and each in needed and each not in self._numbers
        ]
        result.new_versions = [
            Version(number, *each) for number, each in enumerate(unkept, self._last_number + 1)
        ]
        numbers = self._numbers | {version.snapshot: version.number for version in result.new_versions}
        for name, (kind, body, base) in differences.items():
            result.findings.append(Finding(name, kind, numbers[body], numbers[base] if base else None))
        result.select_finds_nothing = self._old is None and any(map(self._selects_nothing, filters.values()))

    def _difference(self, content_filter: ContentFilter) -> _Difference | None:
        if self._old is None:
            return _Difference(Kind.NEW, self._new)
        new, old = self._content(self._new, content_filter), self._content(self._old, content_filter)
        if new is None:
            # The last copy that matched is about to be replaced, and must stay as the baseline.
            return (
                _Difference(Kind.UNMATCHED, self._as_kept(self._old, content_filter, exactly=True))
                if old
                else None
            )
        baseline = self._old if old else next(self._matching_versions(content_filter), None)
        if baseline and self._read_alike(baseline, self._new, content_filter):
            return None
        return _Difference(
            Kind.CHANGED, self._new, self._as_kept(self._old, content_filter) if old else baseline
        )

    def _as_kept(self, old: Snapshot, content_filter: ContentFilter, *, exactly: bool = False) -> Snapshot:
        """The last version in place of the old copy, if they differ in no more than noise."""
        last = next(reversed(self._numbers), None)
        is_alike = last and (
            last.digest == old.digest or (not exactly and self._read_alike(last, old, content_filter))
        )
        return last if last and is_alike else old

    def _matching_versions(self, content_filter: ContentFilter) -> Iterator[Snapshot]:
        return (snapshot for snapshot in reversed(self._numbers) if self._content(snapshot, content_filter))

    def _read_alike(self, one: Snapshot, other: Snapshot, content_filter: ContentFilter) -> bool:
        first, second = self._content(one, content_filter), self._content(other, content_filter)
        return bool(first and second and first.has_same_words(second))

    def _selects_nothing(self, content_filter: ContentFilter) -> bool:
        if not content_filter.select:
            return False
        content = self._content(self._new, content_filter)
        return content is None or content.lines == []

    @cached_property
    def _numbers(self) -> dict[Snapshot, int]:
        """The stored versions, oldest first."""
        versions = versions_of(self._db, self._url) if self._last_number else []
        return {version.snapshot: version.number for version in versions}

    def _content(self, snapshot: Snapshot, content_filter: ContentFilter) -> Content | None:
        if (snapshot, content_filter) not in self._contents:
            body = self._body if snapshot is self._new else body_with_digest(self._db, snapshot.digest)
            url = identity(self._url) or self._url
            self._contents[snapshot, content_filter] = read_content(
                url, snapshot.content_type, body, content_filter
            )
        return self._contents[snapshot, content_filter]


def _befores(db: Database, urls: list[str]) -> list[_Before]:
    return db.rows(
        _Before,
        f"""SELECT url, trouble, failures,
            copies.url_id IS NOT NULL OR trouble IN ('gone', 'moved')
                OR (urls.status_code BETWEEN 200 AND 299 AND NOT by_spider),
            (SELECT max(number) FROM versions WHERE url_id = urls.url_id),
            digest, copies.content_type, copies.size, downloaded_at, urls.url_id, {seconds("mtime")}
        FROM urls LEFT JOIN copies USING (url_id) WHERE url IN {batch("urls", "url")}""",
        urls=urls,
    )


def _covers(db: Database, urls: list[str]) -> list[_Cover]:
    return db.rows(
        _Cover,
        f"""SELECT url, site_id, revision, role
        FROM urls CROSS JOIN site_urls USING (url_id) CROSS JOIN sites USING (site_id)
        WHERE url IN {batch("urls", "url")} AND due_at IS NOT NULL ORDER BY site_id""",
        urls=urls,
    )
