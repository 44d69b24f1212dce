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
    """For each site and URL, the name of its row in a watch list, or else the page's title."""
    titles = titles_at(context.db, [url for _, url in pages])
    return [titles.get(url) for site, url in pages]
