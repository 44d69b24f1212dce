"""Keeps sites apart that are shown different pages at one URL, as the store has one copy of each."""

from crawlproj.common.text import program
from crawlproj.errors import UsageError
from crawlproj.sites.options import SITE_OPTIONS, SiteOptions
from crawlproj.sites.registry import Neighbour, Sites, neighbours_of
from crawlproj.sites.scope import Scope
from crawlproj.store.database import Database


def next_view(stored: str, old: SiteOptions, new: SiteOptions) -> str:
    """A site's view under new options. One that has lost its login still holds what that saw."""
    has_private_history = old.has_session or stored != old.view
    return stored if has_private_history and not new.has_session else new.view


def refuse_overlap(db: Database, site_id: int, name: str, view: str, scope: Scope) -> None:
    """Raises UsageError if a site with another view crawls any of these pages, or holds their history."""
    for other in neighbours_of(db, site_id, view):
        if other.scope.origins.isdisjoint(scope.origins):
            continue
        if url := scope.shared_with(other.scope) or _in_history_of(db, other, scope):
            raise UsageError(
                f"{name} and {other.name} both cover {url}, but {_difference(scope.options, other)}, and a "
                "store keeps one copy of a page. Give both the same options, part them with deny= or scope=, "
                f"drop one with {program()} sites remove, or use another store (CRAWL_DB)"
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
