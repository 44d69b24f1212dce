"""Broken links, redirects and orphans."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from heapq import merge
from itertools import chain
from typing import NamedTuple

from crawlproj.common.http import REDIRECT_STATUSES
from crawlproj.common.urls import is_veiled_address
from crawlproj.links import queries
from crawlproj.links.fragments import FaultFinder
from crawlproj.links.queries import Answer, answers_other_than_pages, referrers, with_referrers
from crawlproj.sites.scope import MAX_REDIRECTS
from crawlproj.store.database import Database
from crawlproj.store.visits import IN_PLACE_OF_THE_PAGE, Block

# These say that the server does not talk to crawlers, and nothing about the link.
_TURNED_AWAY = (401, 403, 429, 999)


class RowKind(StrEnum):
    """What a row of a report is about."""

    URL = "url"
    FRAGMENT = "fragment"
    """The page works, and lacks the anchor. The row's `url` includes the fragment."""
    MALFORMED = "malformed"
    """The row's `url` is the link as it was written."""


class LinkRow(NamedTuple):
    """One reported link, with the pages that hold it."""

    url: str
    status_code: int | None
    referrers: list[str]
    target: str | None = None
    """Where its redirects end."""
    error: str | None = None
    unverified: bool = False
    kind: RowKind = RowKind.URL


class _Chain(NamedTuple):
    first: Answer
    failure: Answer | None
    """The answer that it ends in, unless that is a page or unknown."""
    target: str | None


def faulty_links(db: Database, site_id: int | None) -> list[LinkRow]:
    """The links that lack their anchor or are malformed, by URL. It reads a row for each page."""
    rows = [
        LinkRow(link, status, holders, target, *lack, RowKind.FRAGMENT if status else RowKind.MALFORMED)
        for (link, lack, status, target), holders in FaultFinder(db, site_id).find().items()
    ]
    return sorted(rows, key=lambda row: row.url)


class LinkReport:
    """The broken and redirecting links, by URL. A row for a URL lacks its referrers, which are costly."""

    def __init__(self, db: Database, site_id: int | None) -> None:
        found = answers_other_than_pages(db, site_id)
        answers = {answer.url: answer for answer in found if not is_veiled_address(answer.url)}
        self._chains = [_follow(answers[url], answers) for url in sorted(answers)]
        self._linked = with_referrers(db, list(answers), site_id)

    def failing(self, faulty: list[LinkRow], *, unverified: bool) -> Iterator[LinkRow]:
        """The broken or the unverified links, each with the status that its redirects end in.

        `faulty` is what `faulty_links` gives.
        """
        faults = (row for row in faulty if row.unverified == unverified)
        return iter(merge(self._failing_urls(unverified), faults, key=lambda row: row.url))

    def _failing_urls(self, unverified: bool) -> Iterator[LinkRow]:
        for first, failure, target in self._chains:
            if not failure:
                continue
            was_asked = failure.was_visited and not failure.blocked
            is_turned_away = failure.status_code in _TURNED_AWAY or (failure.error or "").endswith(
                IN_PLACE_OF_THE_PAGE
            )
            is_unverified = not was_asked or is_turned_away
            if is_unverified != unverified:
                continue
            # A start URL counts as linked, so that a check of a dead site or list entry does not pass.
            if first.url in self._linked or first.is_start:
                status_code = failure.status_code if was_asked else None
                yield LinkRow(first.url, status_code, [], target, _error(failure), unverified)

    def redirects(self) -> Iterator[LinkRow]:
        for first, _, target in self._chains:
            if target and first.url in self._linked:
                yield LinkRow(first.url, first.status_code, [], target)


def broken_links(db: Database, site_id: int | None) -> Iterator[LinkRow]:
    """The broken links of every kind, and then the unverified ones, with their referrers."""
    report, faulty = LinkReport(db, site_id), faulty_links(db, site_id)
    rows = chain(report.failing(faulty, unverified=False), report.failing(faulty, unverified=True))
    return completed(db, site_id, rows)


def redirects(db: Database, site_id: int | None) -> Iterator[LinkRow]:
    return completed(db, site_id, LinkReport(db, site_id).redirects())


def completed(
    db: Database, site_id: int | None, rows: Iterable[LinkRow], most: int | None = None
) -> Iterator[LinkRow]:
    """A report's rows with their referrers."""
    return (
        row._replace(referrers=row.referrers[:most] or referrers(db, row.url, site_id, most)) for row in rows
    )


def orphans(db: Database, site_id: int | None) -> Iterator[LinkRow]:
    for url, status_code in queries.orphans(db, site_id):
        yield LinkRow(url, status_code, referrers(db, url, site_id))


def _follow(first: Answer, answers: dict[str, Answer]) -> _Chain:
    last: Answer | None = first
    target = None
    for _ in range(MAX_REDIRECTS + 1):
        if not (last and last.target and last.status_code in REDIRECT_STATUSES and not last.blocked):
            return _Chain(first, last, target)
        target = last.target
        last = answers.get(target)
    return _Chain(first, first._replace(error="its redirects never end"), target)


def _error(answer: Answer) -> str | None:
    if answer.blocked:
        return Block(answer.blocked).words
    if not answer.was_visited:
        return "not checked yet"
    return answer.error or (
        "it redirects to no web address" if answer.status_code in REDIRECT_STATUSES else None
    )
