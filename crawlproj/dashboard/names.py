"""What sites and pages are called: the `name` that the user gave, or else the address or the title."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson

from crawlproj.dashboard.context import RequestContext
from crawlproj.dashboard.queries import titles_at
from crawlproj.store.database import Database


class _Options(NamedTuple):
    site: str
    options: str


def site_labels(db: Database) -> dict[str, str]:
    """What to call each site, by its start URL or path. No site is loaded, as there may be a thousand."""
    rows = db.rows(_Options, "SELECT name, options FROM sites")
    return {site: orjson.loads(options).get("name") or site for site, options in rows}


def page_names(context: RequestContext, pages: Sequence[tuple[str, str]]) -> list[str | None]:
    """For each site and URL, the name that the user gave it, or else the page's title."""
    titles = titles_at(context.db, [url for _, url in pages])
    ids = {name: context.site_ids[name] for name, _ in pages if name in context.site_ids}
    sites = {name: context.reader.sites.get(site_id) for name, site_id in ids.items()}
    return [(sites[name].name_of(url) if name in sites else None) or titles.get(url) for name, url in pages]
