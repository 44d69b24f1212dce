"""The SQL that stores the links between URLs, redirects included."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawlproj.common.http import STYLE_SHEET_TYPE
from crawlproj.sites.scope import LinkKind
from crawlproj.store.database import Database, batch
from crawlproj.store.urls import IDS_OF_URLS, add_urls

REDIRECT_TARGET = f"""(SELECT target.url FROM links JOIN urls AS target ON target.url_id = target_id
    WHERE source_id = urls.url_id AND kind = {LinkKind.REDIRECT})"""
IS_A_STYLE_SHEET = f"lower(substr(copies.content_type, 1, {len(STYLE_SHEET_TYPE)})) = '{STYLE_SHEET_TYPE}'"


@dataclass(frozen=True, slots=True)
class PageLinks:
    """All of a page's links; they replace the stored ones."""

    source: str
    targets: dict[LinkKind, list[str]]

    def with_nofollow(self, nofollow: set[str]) -> "PageLinks":
        links = self.targets[LinkKind.LINK]
        divided = {
            LinkKind.LINK: [url for url in links if url not in nofollow],
            LinkKind.NOFOLLOW: [url for url in links if url in nofollow],
        }
        return PageLinks(self.source, self.targets | divided)


class _Source(NamedTuple):
    url: str
    url_id: int


def replace_links(db: Database, pages: Sequence[PageLinks]) -> list[int]:
    """Stores the pages' links in place of their old ones, and returns the pages' ids."""
    groups = [(page.source, kind, urls) for page in pages for kind, urls in page.targets.items() if urls]
    sources = [page.source for page in pages]
    add_urls(db, sources)
    add_urls(
        db, (url for _, kind, urls in groups if kind is not LinkKind.ASSET for url in urls), planned=True
    )
    assets = (url for _, kind, urls in groups if kind is LinkKind.ASSET for url in urls)
    add_urls(db, assets, planned=True, embedded=True)
    id_of = dict(
        db.rows(_Source, f"SELECT url, url_id FROM urls WHERE url IN {batch('urls', 'url')}", urls=sources)
    )
    source_ids = list(id_of.values())
    db.run(f"DELETE FROM links WHERE source_id IN {batch('ids', 'id')}", ids=source_ids)
    # A row for each link: SQLite would read a row that held all of a page's links again for each of them.
    db.run(
        f"""INSERT INTO links (source_id, target_id, kind)
        SELECT link.id, url_id, link_kind
        FROM {batch("links", "id", "link_kind", "url")} AS link CROSS JOIN urls USING (url)
        WHERE true ON CONFLICT DO NOTHING""",
        links=[(id_of[source], kind, url) for source, kind, urls in groups for url in urls],
    )
    return source_ids


def mark_as_nofollow(db: Database, source: str, urls: list[str]) -> bool:
    """Turns a page's stored links to these URLs into nofollow links. Says whether there were any."""
    update = f"""UPDATE links SET kind = {LinkKind.NOFOLLOW} WHERE kind = {LinkKind.LINK}
        AND source_id = (SELECT url_id FROM urls WHERE url = :source) AND target_id IN {IDS_OF_URLS}"""
    return bool(urls and db.run(update, source=source, urls=urls))


def redirect_target(db: Database, url: str) -> str | None:
    target: str | None = db.value(f"SELECT {REDIRECT_TARGET} FROM urls WHERE url = :url", url=url)
    return target
