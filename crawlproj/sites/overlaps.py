"""Keeps sites apart that are shown different pages at one URL, as the store has one copy of each."""

from collections.abc import Container
from dataclasses import replace

from crawlproj.common.text import program
from crawlproj.common.urls import Address, origin_of
from crawlproj.errors import UsageError
from crawlproj.fetching.credentials import user_of
from crawlproj.sites.options import SITE_OPTIONS, SiteOptions
from crawlproj.sites.registry import Neighbour, Site, Sites, neighbours_of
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
    for other in neighbours_of(db, site_id, view):
        if other.site_id in later or other.scope.origins.isdisjoint(scope.origins):
            continue
        if url := scope.shared_with(other.scope) or _in_history_of(db, other, scope):
            raise UsageError(
                f"{name} and {other.name} both cover {url}, but {_difference(scope.options, other)}, and a "
                f"store keeps one copy of a page. {_remedies()}"
            )


def refuse_shared_password(
    db: Database, sites: Sites, old: Site, starts: list[Address] | None, scope: Scope, later: Container[int]
) -> None:
    """Raises UsageError if a site would begin to share pages with one whose start URL names another user.

    This is no part of the view, as each row of a watch list has its own. Overlaps that are stored go on.
    """
    given = {
        key: each.login for each in starts or [] if each.login for key in (each.url, origin_of(each.url))
    }
    new = replace(old, logins=given if old.is_list and starts else old.logins | given)
    others = db.column(
        "SELECT DISTINCT site_id FROM starts WHERE site_id != :id AND (:has_login OR login IS NOT NULL)",
        id=old.site_id,
        has_login=bool(new.logins),
    )
    for other in map(sites.get, others):
        if other.site_id in later or other.scope.origins.isdisjoint(scope.origins):
            continue
        for url in scope.all_shared_with(other.scope):
            before, now, theirs = (user_of(site.login_for(url)) for site in (old, new, other))
            if now != theirs and not (before != theirs and old.scope.would_crawl(url)):
                raise UsageError(
                    f"{old.name} and {other.name} both cover {url}, but differ in the user of their start "
                    f"URLs, and a store keeps one copy of a page. {_remedies()}"
                )


def _remedies() -> str:
    return (
        "Part them with deny= or scope=, use another store (CRAWL_DB), "
        f"or give both the same login ({program()} sites edit takes several sites)"
    )


def replan_neighbours(db: Database, sites: Sites, site_id: int, views: set[str]) -> None:
    """Has the sites that keep out of this one's pages, or did so, work out their frontiers again."""
    origins = sites.get(site_id).scope.origins
    for other in {each.site_id: each for view in views for each in neighbours_of(db, site_id, view)}.values():
        if other.scope.options.external or not origins.isdisjoint(other.scope.origins):
            sites.revise(other.site_id, replan=True)


def _in_history_of(db: Database, other: Neighbour, scope: Scope) -> str | None:
    """A site whose scope was narrowed still has the copies that it made before."""
    query = (
        "SELECT DISTINCT url FROM changes JOIN urls USING (url) JOIN copies USING (url_id) WHERE site = :name"
    )
    urls = db.column(query, name=other.name) if other.view else []
    return next(filter(scope.would_crawl, urls), None)


def _difference(options: SiteOptions, other: Neighbour) -> str:
    names = [
        name
        for name, option in SITE_OPTIONS.items()
        if option.shapes_answers and getattr(options, name) != getattr(other.scope.options, name)
    ]
    return f"differ in {', '.join(names)}" if names else "one holds pages from a login that it no longer has"
