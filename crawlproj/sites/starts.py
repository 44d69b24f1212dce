"""The SQL for a site's start URLs, and for the URLs that they redirect to."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from crawlproj.common.urls import is_same_site
from crawlproj.sites.scope import MAX_REDIRECTS, LinkKind
from crawlproj.store.database import Database, batch
from crawlproj.store.urls import IS_LIVE


class Move(NamedTuple):
    """A start URL that redirects to another site."""

    start: str
    target: str


class Start(NamedTuple):
    """A start URL, with itself or a URL that it redirects to."""

    start: str
    url: str
    login: str | None
    options: str | None


class _Redirect(NamedTuple):
    start: str
    source: str
    target: str


def start_ids_of(db: Database, site_id: int) -> list[int]:
    return db.column("SELECT start_id FROM starts WHERE site_id = :id AND url_id = start_id", id=site_id)


def starts_among(db: Database, site_id: int, start_ids: list[int]) -> list[Start]:
    return db.rows(
        Start,
        f"""SELECT start.url, entry.url, login, options FROM starts
        JOIN urls AS start ON start.url_id = start_id JOIN urls AS entry ON entry.url_id = starts.url_id
        WHERE site_id = :id AND start_id IN {batch("ids", "id")}""",
        id=site_id,
        ids=start_ids,
    )


def add_starts(db: Database, site_id: int, starts: Iterable[tuple[str, str]]) -> int:
    return db.run(
        f"""INSERT INTO starts (site_id, start_id, url_id)
        SELECT :id, start.url_id, entry.url_id FROM {batch("starts", "start", "url")} AS given
        JOIN urls AS start ON start.url = given.start JOIN urls AS entry ON entry.url = given.url
        WHERE true ON CONFLICT DO NOTHING""",
        id=site_id,
        starts=list(starts),
    )


def followed_redirects(db: Database, start_ids: list[int], *, to_any_host: bool) -> Iterator[tuple[str, str]]:
    """Each start URL with the targets that it reaches, by default without leaving its site."""
    left: set[str] = set()
    for start, _, target in _redirects_from(db, start_ids):
        if not (to_any_host or is_same_site(start, target)):
            left.add(start)
        elif start not in left and target != start:
            yield start, target


def moves_of(db: Database, site_id: int) -> list[Move]:
    """The start URLs that redirect to another site, and are not followed there. A list follows all."""
    is_list = db.value("SELECT is_list FROM sites WHERE site_id = :id", id=site_id)
    return [
        Move(start, target)
        for start, source, target in ([] if is_list else _redirects_from(db, start_ids_of(db, site_id)))
        if is_same_site(start, source) and not is_same_site(start, target)
    ]


def start_says(db: Database, site_id: int, tag: Literal["noindex", "nofollow"]) -> bool:
    """Whether the start page has this tag, as on a staging site. In a watch list, every row must.

    A start page that has gone counts as it last was. A sitemap's or a feed's header does not count.
    """
    return bool(
        db.value(
            f"""SELECT {tag} FROM starts CROSS JOIN urls USING (url_id) CROSS JOIN copies USING (url_id)
            WHERE site_id = :site AND {tag} IS NOT NULL
                AND lower(coalesce(copies.content_type, 'html')) LIKE '%html%'
            ORDER BY coalesce({IS_LIVE}, false) DESC, {tag} LIMIT 1""",
            site=site_id,
        )
    )


def _redirects_from(db: Database, start_ids: list[int]) -> list[_Redirect]:
    return db.rows(
        _Redirect,
        f"""WITH RECURSIVE chain(start_id, source_id, target_id, hops) AS (
            SELECT id, id, id, 0 FROM {batch("ids", "id")} AS given
            UNION ALL
            SELECT start_id, links.source_id, links.target_id, hops + 1
            FROM chain JOIN links ON links.source_id = chain.target_id AND kind = :redirect
            WHERE hops < :most
        )
        SELECT start.url, source.url, target.url FROM chain
        JOIN urls AS start ON start.url_id = start_id JOIN urls AS source ON source.url_id = source_id
        JOIN urls AS target ON target.url_id = target_id WHERE hops > 0 ORDER BY hops""",
        ids=start_ids,
        redirect=LinkKind.REDIRECT,
        most=MAX_REDIRECTS,
    )
