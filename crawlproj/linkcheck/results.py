"""A check's findings: the link report, with files under their own names and the lines of their links."""

import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from urllib.parse import unquote

from crawlproj.changes.documents import started_ahead
from crawlproj.common.text import counted
from crawlproj.content import pool
from crawlproj.errors import CrawlError
from crawlproj.linkcheck.cache import LinkCache
from crawlproj.linkcheck.folders import LEADS_OUT, NO_INDEX, Refusal, is_markdown, path_above
from crawlproj.linkcheck.formats import Finding, Place, cause_in_words
from crawlproj.linkcheck.locating import Occurrence, occurrences
from crawlproj.linkcheck.plan import Plan
from crawlproj.linkcheck.serving import content_type_of
from crawlproj.linkcheck.spider import Tally
from crawlproj.links.report import LinkRow, RowKind, broken_links, redirects
from crawlproj.store.copies import stored_body
from crawlproj.store.database import Database
from crawlproj.store.urls import look_up

_PLACES_SHOWN = 3


class Results:
    """What a check has found. Its rows hold URLs as the store does, and its methods show them."""

    def __init__(self, db: Database, plan: Plan, tally: Tally, error: CrawlError | None) -> None:
        self.error = error
        """Why a target was not read in full."""
        self._db, self._plan, self._targets, self._tally = db, plan, plan.targets, tally
        self._reported = list(broken_links(db, None))
        self._rows = [row for row in map(self._explained, self._reported) if self._counts(row)]

    @property
    def failures(self) -> int:
        return sum(not (row.unverified or self._is_known(row)) for row in self._rows)

    def as_json(self) -> Iterator[dict[str, object]]:
        shown = self._targets.shown
        for row in self._rows:
            referrers = sorted(map(self._page_name, row.referrers))
            target = row.target and shown(row.target)
            yield row._replace(url=shown(row.url), referrers=referrers, target=target)._asdict()

    def findings(self) -> list[Finding]:
        """Those that fail the check come first."""
        located = self._locate()
        return sorted((self._finding(row, located) for row in self._rows), key=lambda each: not each.fails)

    def remarks(self) -> Iterator[str]:
        """What was left out, and then the summary."""
        yield from map(self._targets.without_hosts, self._tally.notes)
        if skipped := self._targets.leading_out:
            yield f"Not read: {counted(len(skipped), 'file')}, such as {skipped[0]}, {LEADS_OUT}."
        if self._tally.pages or not self.error:
            yield self._summary()

    def _summary(self) -> str:
        unverified = sum(row.unverified for row in self._rows)
        broken = len(self._rows) - unverified
        parts = [counted(broken, "broken link") + f" ({self.failures:,} new)" * self._plan.counts_only_new]
        parts += [f"{unverified:,} unverified"] if unverified else []
        if cached := len(self._tally.cached - self._tally.asked):
            parts.append(f"{cached:,} known to work from the cache")
        return f"Read {counted(self._tally.pages, 'page')}: {', '.join(parts)}."

    def update(self, cache: LinkCache) -> None:
        """Notes what worked and what is broken. What this run could not judge stays broken if it was."""
        failing = {_decoded(row.url) for row in self._reported}
        working = self._working_urls()
        cache.forget_working(self._tally.asked)
        links = (each for each in self._tally.asked if each.partition("#")[0] in working)
        cache.note_working(
            (each for each in links if _decoded(each) not in failing and not self._plan.excludes(each)),
            time.time(),
        )
        if not self.error:
            keys = ((self._key_of(row), row.unverified) for row in self._rows)
            cache.set_broken([key for key, unverified in keys if not unverified or cache.was_broken(key)])

    def _working_urls(self) -> set[str]:
        """One that redirects to a target's own page must be asked each time."""
        query = "SELECT url FROM urls WHERE status_code BETWEEN 200 AND 299 AND blocked IS NULL"
        working = {url for url in self._db.column(query) if not self._targets.is_own(url)}
        return working | {row.url for row in redirects(self._db, None) if row.target in working}

    def _is_known(self, row: LinkRow) -> bool:
        cache = self._plan.cache
        return bool(self._plan.counts_only_new and cache and cache.was_broken(self._key_of(row)))

    def _key_of(self, row: LinkRow) -> str:
        """The same wherever the folder is checked out."""
        if not (folder := self._targets.folder_at(row.url)):
            return row.url
        return f"{self._targets.folders.index(folder)} {row.url.removeprefix(folder.prefix)}"

    def _explained(self, row: LinkRow) -> LinkRow:
        """A row in a folder's terms."""
        # A style sheet is read under each of its URLs, such as `site.css?v=2`, and is still one file.
        referrers = list({self._page_name(url): url for url in row.referrers}.values())
        row = row._replace(referrers=referrers, error=row.error and self._targets.without_hosts(row.error))
        if not (folder := self._targets.folder_at(end := row.target or row.url)):
            return row
        found = folder.find(end)
        if not isinstance(found, Refusal):
            if found in folder.unread:
                row = row._replace(error=f"cannot be read: {folder.unread[found]}")
            return row._replace(target=None) if found == folder.find(row.url) else row
        if found.cause == NO_INDEX:
            # Markdown is read where a folder shows its listing, as on GitHub.
            row = row._replace(referrers=[url for url in row.referrers if not is_markdown(url)])
        return row._replace(error=found.cause)

    def _counts(self, row: LinkRow) -> bool:
        """A start URL that fails is the check's error, and no link."""
        if row.target and not self._plan.checks(row.target):
            return False
        is_a_link = row.referrers or (row.target and self._targets.folder_at(row.url))
        return bool(is_a_link) and not any(map(self._plan.excludes, filter(None, (row.url, row.target))))

    def _finding(self, row: LinkRow, located: dict[tuple[str, str], Occurrence]) -> Finding:
        found = {page: located.get((page, row.url)) for page in row.referrers[:_PLACES_SHOWN]}
        places = [
            Place(self._page_name(page), each.line if each and self._file_at(page) else None)
            for page, each in found.items()
        ]
        cause = cause_in_words(row.status_code, row.error, row.target and self._targets.shown(row.target))
        if any(each and self._climbs_out(page, each.reference) for page, each in found.items()):
            cause += "; the link climbs out of the folder, which --root-dir widens"
        return Finding(
            self._targets.shown(row.url),
            cause,
            next((each.text for each in found.values() if each and each.text), ""),
            len(row.referrers),
            places,
            row.unverified,
            self._is_known(row),
        )

    def _climbs_out(self, page: str, reference: str) -> bool:
        folder, name = self._targets.folder_at(page), self._file_at(page)
        return bool(folder and name and not folder.base_url and path_above(name, reference))

    def _locate(self) -> dict[tuple[str, str], Occurrence]:
        """The first occurrence of each row's link in the pages that are shown, by page and row."""
        rows_of = defaultdict(list)
        for row in self._rows:
            for page in row.referrers[:_PLACES_SHOWN]:
                rows_of[page].append(row)
        located = {}
        for page, searching in started_ahead(rows_of, self._search):
            first: dict[str, Occurrence] = {}
            for each in reversed((searching and searching.result()) or []):
                url = self._targets.asked_for(each.url, page) if each.url else each.reference
                first[each.reference] = first[url] = first[url.partition("#")[0]] = each
            for row in rows_of[page]:
                if found := first.get(row.url if row.kind is RowKind.MALFORMED else _decoded(row.url)):
                    located[page, row.url] = found
        return located

    def _search(self, page: str) -> Future[list[Occurrence] | None] | None:
        """A file is read again, as its copy may be rendered. That of a Markdown file names its lines."""
        folder, name = self._targets.folder_at(page), self._file_at(page)
        if folder and name and not is_markdown(name):
            with suppress(OSError):
                body = (folder.root / name).read_bytes()
                return pool.submit(occurrences, page, content_type_of(name), body, False)
        elif (copy := stored_body(self._db, page)) and (known := look_up(self._db, page)):
            return pool.submit(occurrences, page, known.content_type, copy, bool(name))
        return None

    def _file_at(self, url: str) -> str | None:
        found = folder.find(url) if (folder := self._targets.folder_at(url)) else None
        return found if isinstance(found, str) else None

    def _page_name(self, url: str) -> str:
        folder, name = self._targets.folder_at(url), self._file_at(url)
        return folder.shown(name) if folder and name else self._targets.shown(url)


def _decoded(link: str) -> str:
    address, mark, fragment = link.partition("#")
    return address + mark + unquote(fragment)
