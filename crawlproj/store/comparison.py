"""Compares visits with what the store holds, for each site that covers the page. It only reads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from crawlproj.parsing.content import Content, read_content
from crawlproj.rules.changes import Kind, news, trouble_after
from crawlproj.rules.outcomes import BROKEN, Outcome
from crawlproj.rules.scope import Role
from crawlproj.rules.urls import identity
from crawlproj.rules.views import View
from crawlproj.store.copies import body_with_digest
from crawlproj.store.database import Database, batch
from crawlproj.store.records import Visit
from crawlproj.store.sites import Site, Sites
from crawlproj.store.versions import Snapshot, Version, versions_of


class Finding(NamedTuple):
    site: str
    kind: Kind
    version: int | None = None
    base: int | None = None
    """The version that a `changed` page differs from."""


@dataclass(slots=True)
class Comparison:
    visit: Visit
    trouble: Kind | None
    findings: list[Finding] = field(default_factory=list)
    new_versions: list[Version] = field(default_factory=list)
    select_is_idle: bool = False
    """A site's `select` matches nothing here, and is not known to have matched before."""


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


class _Cover(NamedTuple):
    url: str
    site_id: int
    revision: int
    role: str


def compare(db: Database, sites: Sites, visits: Sequence[Visit]) -> list[Comparison]:
    """Reading a PDF takes a while, so this runs before the transaction; claims keep the pages still."""
    urls = [visit.url for visit in visits]
    befores = {before.url: before for before in _befores(db, urls)}
    covering = defaultdict(list)
    for cover in _covers(db, urls):
        covering[cover.url].append((sites.get(cover.site_id, cover.revision), Role(cover.role)))
    return [
        _compare(db, visit, befores[visit.url], covering[visit.url])
        for visit in visits
        if visit.url in befores
    ]


def _compare(db: Database, visit: Visit, before: _Before, covering: list[tuple[Site, Role]]) -> Comparison:
    old_trouble = Kind(before.trouble) if before.trouble else None
    failures = before.failures + 1 if visit.outcome in BROKEN else 0
    trouble = trouble_after(old_trouble, visit.outcome, had_page=bool(before.had_page), failures=failures)
    result = Comparison(visit, trouble)
    if _has_other_body(visit, before):
        _Bodies(db, visit, before, result).compare_for(
            [site for site, role in covering if role is Role.CRAWL]
        )
    if kind := news(old_trouble, trouble, visit.outcome):
        told_it_is_new = {finding.site for finding in result.findings if finding.kind is Kind.NEW}
        result.findings[:0] = [
            Finding(site.name, kind) for site, _ in covering if site.name not in told_it_is_new
        ]
    return result


def _has_other_body(visit: Visit, before: _Before) -> bool:
    digest = visit.copy and visit.copy.digest
    return visit.outcome is Outcome.PAGE and digest is not None and digest != before.digest


class _Bodies:
    """One page whose bytes are new. Both sides are read under today's options."""

    def __init__(self, db: Database, visit: Visit, before: _Before, result: Comparison) -> None:
        assert visit.copy
        assert visit.copy.digest
        self._db = db
        self._url = visit.url
        self._body = visit.copy.body
        self._result = result
        self._new = Snapshot(visit.copy.digest, visit.content_type, visit.size, visit.time)
        self._old = None
        if before.digest:
            self._old = Snapshot(before.digest, before.content_type, before.size, before.downloaded_at)
        self._last_number = before.last_number or 0
        self._contents: dict[tuple[Snapshot, View], Content | None] = {}

    def compare_for(self, sites: list[Site]) -> None:
        views = {site.name: site.view_for(self._url) for site in sites}
        # These come first, as they may add the old copy to the history.
        for name, view in views.items():
            if self._old and not self._content(self._new, view) and self._content(self._old, view):
                self._result.findings.append(Finding(name, Kind.UNMATCHED, self._keep_old(self._old)))
        for name, view in views.items():
            if finding := self._new_or_changed(name, view):
                self._result.findings.append(finding)

    def _new_or_changed(self, site: str, view: View) -> Finding | None:
        if self._old is None:
            self._result.select_is_idle |= bool(view.select) and not self._content(self._new, view)
            return Finding(site, Kind.NEW, self._keep(self._new))
        content = self._content(self._new, view)
        if content is None:
            return None
        base, baseline = self._baseline(self._old, view)
        if baseline and content.has_same_words(baseline):
            return None
        return Finding(site, Kind.CHANGED, self._keep(self._new), base)

    def _baseline(self, old: Snapshot, view: View) -> tuple[int | None, Content | None]:
        """The version to show a diff against, and the last content that `select` matched."""
        if content := self._content(old, view):
            return self._last_number or self._keep(old), content
        for version in reversed(versions_of(self._db, self._url)):
            if content := self._content(version.snapshot, view):
                return version.number, content
        return None, None

    def _keep_old(self, old: Snapshot) -> int:
        """The last copy that `select` matched is about to be replaced, and must stay as the baseline."""
        latest = versions_of(self._db, self._url)[-1:]
        return latest[0].number if latest and latest[0].digest == old.digest else self._keep(old)

    def _keep(self, snapshot: Snapshot) -> int:
        added = self._result.new_versions
        if snapshot not in [version.snapshot for version in added]:
            added.append(Version(self._last_number + len(added) + 1, *snapshot))
        return next(version.number for version in added if version.snapshot == snapshot)

    def _content(self, snapshot: Snapshot, view: View) -> Content | None:
        if (snapshot, view) not in self._contents:
            body = self._body if snapshot is self._new else body_with_digest(self._db, snapshot.digest)
            url = identity(self._url) or self._url
            self._contents[snapshot, view] = read_content(url, snapshot.content_type, body, view)
        return self._contents[snapshot, view]


def _befores(db: Database, urls: list[str]) -> list[_Before]:
    return db.rows(
        _Before,
        f"""SELECT url, trouble, failures,
            copies.url_id IS NOT NULL OR trouble IN ('gone', 'moved') OR urls.status_code BETWEEN 200 AND 299,
            (SELECT max(number) FROM versions WHERE url_id = urls.url_id),
            digest, copies.content_type, copies.size, downloaded_at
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
