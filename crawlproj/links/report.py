"""Broken links, redirects and orphans."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from crawlproj.common.http import REDIRECT_STATUSES
from crawlproj.links import queries
from crawlproj.links.queries import Answer, answers_other_than_pages, referrers
from crawlproj.sites.scope import MAX_REDIRECTS
from crawlproj.store.database import Database
from crawlproj.store.visits import IN_PLACE_OF_THE_PAGE, Block

# These say that the server does not talk to crawlers, and nothing about the link.
_TURNED_AWAY = (401, 403, 429, 999)


class LinkRow(NamedTuple):
    """One reported link, with the pages that hold it."""

    url: str
    status_code: int | None
    referrers: list[str]
    target: str | None = None
    """Where its redirects end."""
    error: str | None = None
    unverified: bool = False


class _Chain(NamedTuple):
    first: Answer
    failure: Answer | None
    """The answer that it ends in, unless that is a page or unknown."""
    target: str | None


class LinkReport:
    """The broken and redirecting links, by URL. Referrers are costly, and looked up as rows are taken."""

    def __init__(
        self, db: Database, site_id: int | None, after: str = "", most_referrers: int | None = None
    ) -> None:
        self._referrers = partial(referrers, db, site_id=site_id, most=most_referrers)
        answers = {answer.url: answer for answer in answers_other_than_pages(db, site_id)}
        self._chains = [_follow(answers[url], answers) for url in sorted(answers) if url > after]

    def failing(self, *, unverified: bool) -> Iterator[LinkRow]:
        """The broken or the unverified links, each with the status that its redirects end in."""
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
            if (referrers := self._referrers(first.url)) or first.is_start:
                status_code = failure.status_code if was_asked else None
                yield LinkRow(first.url, status_code, referrers, target, _error(failure), unverified)

    def redirects(self) -> Iterator[LinkRow]:
        for first, _, target in self._chains:
            if target and (referrers := self._referrers(first.url)):
                yield LinkRow(first.url, first.status_code, referrers, target)


def broken_links(db: Database, site_id: int | None) -> Iterator[LinkRow]:
    report = LinkReport(db, site_id)
    return chain(report.failing(unverified=False), report.failing(unverified=True))


def redirects(db: Database, site_id: int | None) -> Iterator[LinkRow]:
    return LinkReport(db, site_id).redirects()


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
