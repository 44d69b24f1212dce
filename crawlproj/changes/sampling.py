"""Picks a sample of an origin's stored pages, to learn its template from."""

from collections import defaultdict
from heapq import nlargest
from itertools import chain, zip_longest
from typing import NamedTuple
from zlib import crc32

from crawlproj.changes.documents import StoredPage
from crawlproj.changes.versions import Snapshot
from crawlproj.content.template_learning import FEWEST_PAGES
from crawlproj.sites.registry import Site
from crawlproj.sites.scope import Role
from crawlproj.store.database import Database, is_sampled

_SAMPLE = 60
_CANDIDATES = 2000
_LARGEST = 2_000_000
_SHARE_OF_THE_LONGEST = 0.05

IS_HTML = "lower(coalesce(copies.content_type, 'html')) LIKE '%html%'"
LIVE_COPIES = f"""site_urls CROSS JOIN urls USING (url_id) CROSS JOIN copies USING (url_id)
    CROSS JOIN origins USING (origin_id)
    WHERE site_id = :site AND due_at IS NOT NULL AND role = '{Role.CRAWL}' AND digest IS NOT NULL
    AND trouble IS NULL"""
"""SQL after FROM: the copies of the pages of the site with the id `:site`."""
_HTML_DOCUMENTS = f"""{LIVE_COPIES} AND {IS_HTML}
    AND NOT EXISTS (SELECT 1 FROM omissions WHERE url_id = urls.url_id AND site_id = :site)"""


class _Count(NamedTuple):
    origin: str
    pages: int


class _Page(NamedTuple):
    url: str
    digest: str
    content_type: str | None
    size: int | None
    time: float


def pages_by_origin(db: Database, site_id: int) -> dict[str, int]:
    """How many HTML documents a site has on each origin."""
    query = f"SELECT origin, count(*) FROM {_HTML_DOCUMENTS} GROUP BY origin"
    return dict(db.rows(_Count, query, site=site_id))


def sample_of(db: Database, site: Site, origin: str, pages: int) -> list[StoredPage]:
    """Pages from each section of the site, as each may have its own layout. The same ones every time."""
    candidates = db.rows(
        _Page,
        f"""SELECT url, digest, copies.content_type, copies.size, downloaded_at
        FROM {_HTML_DOCUMENTS}
        AND origin = :origin AND copies.size < {_LARGEST}
        AND {is_sampled("url_id", wanted=_CANDIDATES, among=pages)}""",
        site=site.site_id,
        origin=origin,
    )
    distinct = {each.digest: each for each in sorted(candidates) if not site.filter_for(each.url).select}
    shuffled = sorted(distinct.values(), key=lambda each: crc32(each.url.encode()))
    in_turns = filter(None, chain.from_iterable(zip_longest(*map(_longest_last, _sections(shuffled)))))
    return [StoredPage(each.url, Snapshot(*each[1:]), site.filter_for(each.url)) for each in in_turns][
        :_SAMPLE
    ]


def _longest_last(section: list[_Page]) -> list[_Page]:
    """The very longest pages take much of the time to read, and are too few to teach a layout."""
    longest = set(nlargest(int(_SHARE_OF_THE_LONGEST * len(section)), section, lambda page: page.size or 0))
    return sorted(section, key=lambda page: page in longest)


def _sections(pages: list[_Page]) -> list[list[_Page]]:
    """The pages by their first folder below the one that all share. Small sections go together."""
    folders = [page.url.partition("?")[0].split("/")[:-1] for page in pages]
    shared = next((at for at, names in enumerate(zip_longest(*folders)) if len(set(names)) > 1), 0)
    by_folder = defaultdict(list)
    for page, names in zip(pages, folders, strict=True):
        by_folder["".join(names[shared : shared + 1]), "?" in page.url].append(page)
    sections = sorted(by_folder.values(), key=len, reverse=True)
    large = [each for each in sections if len(each) >= FEWEST_PAGES][: _SAMPLE // FEWEST_PAGES - 1]
    return [*large, list(chain.from_iterable(sections[len(large) :]))]
