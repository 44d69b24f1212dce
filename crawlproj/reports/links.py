"""Broken links, redirects and orphans."""

from collections.abc import Iterator
from typing import NamedTuple

from crawlproj.rules.outcomes import REDIRECT_STATUSES
from crawlproj.rules.scope import MAX_REDIRECTS
from crawlproj.store import link_checks
from crawlproj.store.database import Database
from crawlproj.store.link_checks import Answer
from crawlproj.store.records import Block

# These say that the server does not talk to crawlers, and nothing about the link.
_TURNED_AWAY = (401, 403, 429, 999)


class Link(NamedTuple):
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


def broken_links(db: Database, site_id: int | None) -> Iterator[Link]:
    """The status is the one that the link ends in. The unverified links come last."""
    unverified = []
    for first, failure, target in _chains(db, site_id):
        if failure and (link := _linked(db, first, site_id)):
            was_asked = failure.was_visited and not failure.blocked
            link = link._replace(
                status_code=failure.status_code if was_asked else None, target=target, error=_error(failure)
            )
            if was_asked and failure.status_code not in _TURNED_AWAY:
                yield link
            else:
                unverified.append(link._replace(unverified=True))
    yield from unverified


def redirects(db: Database, site_id: int | None) -> Iterator[Link]:
    for first, _, target in _chains(db, site_id):
        if target and (link := _linked(db, first, site_id)) and link.referrers:
            yield link._replace(target=target)


def orphans(db: Database, site_id: int | None) -> Iterator[Link]:
    for url, status_code in link_checks.orphans(db, site_id):
        yield Link(url, status_code, link_checks.referrers(db, url, site_id))


def _chains(db: Database, site_id: int | None) -> Iterator[_Chain]:
    answers = {answer.url: answer for answer in link_checks.answers_other_than_pages(db, site_id)}
    return (_follow(first, answers) for first in answers.values())


def _follow(first: Answer, answers: dict[str, Answer]) -> _Chain:
    last: Answer | None = first
    target = None
    for _ in range(MAX_REDIRECTS + 1):
        if not (last and last.target and last.status_code in REDIRECT_STATUSES and not last.blocked):
            return _Chain(first, last, target)
        target = last.target
        last = answers.get(target)
    return _Chain(first, first._replace(error="its redirects never end"), target)


def _linked(db: Database, answer: Answer, site_id: int | None) -> Link | None:
    """A start URL counts as linked, so that a check of a dead site or list entry does not pass."""
    referrers = link_checks.referrers(db, answer.url, site_id)
    return Link(answer.url, answer.status_code, referrers) if referrers or answer.is_start else None


def _error(answer: Answer) -> str | None:
    if answer.blocked:
        return Block(answer.blocked).words
    if not answer.was_visited:
        return "not checked yet"
    return answer.error or (
        "it redirects to no web address" if answer.status_code in REDIRECT_STATUSES else None
    )
