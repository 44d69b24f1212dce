"""Widens a new site's scope to the folder above, if its start URL turns out to be a page and no folder."""

import json
from contextlib import suppress
from dataclasses import replace

from crawlproj.common.urls import folder_of, origin_of, path_and_query
from crawlproj.errors import UsageError
from crawlproj.sites.overlaps import refuse_overlap, refuse_shared_password
from crawlproj.sites.registry import Site, Sites, typed_options
from crawlproj.sites.scope import LinkKind, Scope
from crawlproj.store.database import Database, batch


def folder_around(start: str, links: list[str]) -> str | None:
    """The folder above a start URL such as `/wiki/Tea`, if it links to pages beside it and none beneath.

    `links` are paths on its origin. The folder is never the whole host.
    """
    page = path_and_query(start).partition("?")[0]
    above = page.rpartition("/")[0] + "/"
    if above == "/" or path_and_query(folder_of(start)) != page + "/":
        return None
    others = {link.partition("?")[0].removesuffix("/") for link in links} - {page}
    if any(link.startswith((page + "/", page + "#")) for link in others):
        return None
    return origin_of(start) + above if any(link.startswith(above) for link in others) else None


def widen_scope(db: Database, sites: Sites, site: Site) -> bool:
    """Decides it once, when the start page has been read, and stores it as `scope`. True: it was widened."""
    if not (site.may_widen and site.options.max_depth and (links := _links_of_start(db, site))):
        return False
    settle_scope(db, site)
    folder = folder_around(min(site.scope.starts), links)
    if not (folder and _may_cover(db, site, folder)):
        return False
    options = json.dumps(typed_options(db, site.site_id) | {"scope": folder}, sort_keys=True)
    update = "UPDATE sites SET options = :options, has_widened = true WHERE site_id = :id"
    db.run(update, id=site.site_id, options=options)
    sites.revise(site.site_id, replan=True)
    sites.replan_neighbours(site)
    return True


def settle_scope(db: Database, site: Site) -> None:
    """Keeps a site's scope from being widened from now on."""
    db.run("UPDATE sites SET may_widen = false, has_widened = false WHERE site_id = :id", id=site.site_id)
    site.may_widen = False


def take_widened(db: Database, site_ids: list[int]) -> set[int]:
    """Those of the sites whose widening has not been reported yet. From now on it counts as reported."""
    where = f"WHERE has_widened AND site_id IN {batch('ids', 'id')}"
    widened = set(db.column(f"SELECT site_id FROM sites {where}", ids=site_ids))
    db.run(f"UPDATE sites SET has_widened = false {where}", ids=site_ids)
    return widened


def _links_of_start(db: Database, site: Site) -> list[str]:
    """The paths that the start page links to on the site's origins."""
    # While it redirects to another path, such as that of a login page, the links are not its own.
    if len({path_and_query(folder_of(url)) for url in site.scope.entries}) > 1:
        return []
    urls = db.column(
        f"""SELECT url FROM starts JOIN links ON source_id = starts.url_id
        JOIN urls ON urls.url_id = target_id WHERE site_id = :id AND kind IN {batch("kinds", "id")}""",
        id=site.site_id,
        kinds=[int(LinkKind.LINK), int(LinkKind.NOFOLLOW)],
    )
    return [path_and_query(url) for url in urls if origin_of(url) in site.scope.origins]


def _may_cover(db: Database, site: Site, folder: str) -> bool:
    """Whether the folder holds no pages of a site with other credentials."""
    start = min(site.scope.starts)
    scope = Scope(replace(site.options, scope=folder), [(start, url) for url in site.scope.entries])
    scope.logins = site.scope.logins
    with suppress(UsageError):
        refuse_overlap(db, site.site_id, site.name, site.view, scope, ())
        refuse_shared_password(db, site, scope, ())
        return True
    return False
