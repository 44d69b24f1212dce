"""Keeps sites apart that are shown different pages at one URL, as the store has one copy of each."""

from collections.abc import Container, Iterator
from itertools import chain

from crawlproj.common.text import program
from crawlproj.errors import UsageError
from crawlproj.fetching.credentials import user_of
from crawlproj.sites.options import SITE_OPTIONS, SiteOptions
from crawlproj.sites.registry import Neighbour, Site, neighbours_of
from crawlproj.sites.scope import Scope
from crawlproj.store.database import Database


def next_view(stored: str, old: SiteOptions, new: SiteOptions) -> str:
    """A site's view under new options. One that has lost its login still holds what that saw."""
    has_private_history = old.has_session or stored != old.view
    return stored if has_private_history and not new.has_session else new.view


def refuse_overlap(
    db: Database, site_id: int, name: str, view: str, scope: Scope, later: Container[int]
) -> None:
    """Raises UsageError if a site with another view crawls any of these pages, or holds their history."""
    for other in neighbours_of(db, site_id, view, scope.logins):
        if other.view == view or other.site_id in later or other.scope.origins.isdisjoint(scope.origins):
            continue
        history = _in_history_of(db, other, scope) if other.view else iter(())
        if url := scope.shared_with(other.scope) or next(history, None):
            raise UsageError(
                f"{name} and {other.name} both cover {url}, but {_difference(scope.options, other)}, and a "
                f"store keeps one copy of a page. {_remedies()}"
            )


def refuse_shared_password(db: Database, old: Site, scope: Scope, later: Container[int]) -> None:
    """Raises UsageError if a site would begin to share pages with one whose start URL names another user.

    This is no part of the view, as each row of a watch list has its own. Where an overlap is stored, or
    comes of a redirect, `Scope.keep_apart_by_user` gives each page to one site.
    """
    covered = Scope(old.options, [(url, url) for url in old.scope.starts])
    for other in neighbours_of(db, old.site_id, old.view, scope.logins):
        if other.site_id in later or other.scope.origins.isdisjoint(scope.origins):
            continue
        history = _in_history_of(db, other, scope) if other.scope.logins else ()
        for url in chain(scope.all_shared_with(other.scope), history):
            before, now, theirs = (user_of(each.login_for(url)) for each in (old.scope, scope, other.scope))
            if now != theirs and not (before != theirs and covered.would_crawl(url)):
                raise UsageError(
                    f"{old.name} and {other.name} both cover {url}, but differ in the user of their start "
                    f"URLs, and a store keeps one copy of a page. {_remedies()}"
                )


def _remedies() -> str:
    return (
        "Part them with deny= or scope=, use another store (CRAWL_DB), "
        f"or give both the same login ({program()} sites edit takes several sites)"
    )


def _in_history_of(db: Database, other: Neighbour, scope: Scope) -> Iterator[str]:
    """A site whose scope was narrowed still has the copies that it made before."""
    query = (
        "SELECT DISTINCT url FROM changes JOIN urls USING (url) JOIN copies USING (url_id) WHERE site = :name"
    )
    return filter(scope.would_crawl, db.column(query, name=other.name))


def _difference(options: SiteOptions, other: Neighbour) -> str:
    names = [
        name
        for name, option in SITE_OPTIONS.items()
        if option.shapes_answers and getattr(options, name) != getattr(other.scope.options, name)
    ]
    return f"differ in {', '.join(names)}" if names else "one holds pages from a login that it no longer has"
