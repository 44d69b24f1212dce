"""Lists that are read a screenful at a time, at a cost that does not grow with the place in them."""

from enum import StrEnum
from typing import NamedTuple

from crawlproj.store.changes import IS_OF_SITE, Change
from crawlproj.store.database import Database, seconds

_MENTIONS = r"lower(url) LIKE :pattern ESCAPE '\'"


class PageState(StrEnum):
    WORKING = "working"
    REDIRECTING = "redirecting"
    FAILING = "failing"
    UNVISITED = "unvisited"


_IS_IN_STATE = {
    PageState.WORKING: "status_code BETWEEN 200 AND 299",
    PageState.REDIRECTING: "status_code BETWEEN 300 AND 399",
    PageState.FAILING: "failures > 0",
    PageState.UNVISITED: "mtime IS NULL",
}


class PageRow(NamedTuple):
    url_id: int
    url: str
    status_code: int | None
    error: str | None
    content_type: str | None
    size: int | None
    ctime: float | None
    mtime: float | None


_PAGE = f"""SELECT url_id, url, status_code, error, content_type, size, {seconds("ctime")}, {seconds("mtime")}
    FROM urls"""


def page_with_id(db: Database, url_id: int) -> PageRow | None:
    return db.row(PageRow, f"{_PAGE} WHERE url_id = :id", id=url_id)


def find_pages(
    db: Database, limit: int, *, site_id: int | None, state: PageState | None, search: str, after_id: int
) -> list[PageRow]:
    """Those that a site visits."""
    return db.rows(
        PageRow,
        f"""{_PAGE} WHERE url_id > :after AND {_MENTIONS} AND {_IS_IN_STATE[state] if state else "true"}
        AND EXISTS (SELECT 1 FROM site_urls WHERE url_id = urls.url_id AND due_at IS NOT NULL
            AND (:site IS NULL OR site_id = :site))
        ORDER BY url_id LIMIT :limit""",
        after=after_id,
        pattern=_pattern(search),
        site=site_id,
        limit=limit,
    )


def latest_changes(
    db: Database,
    limit: int,
    *,
    site: str | None = None,
    kind: str | None = None,
    url: str | None = None,
    search: str = "",
    before: int | None = None,
) -> list[Change]:
    """Newest first."""
    return db.rows(
        Change,
        f"""SELECT {", ".join(Change._fields)} FROM changes
        WHERE seq < :before AND (:kind IS NULL OR kind = :kind) AND (:url IS NULL OR url = :url)
            AND {IS_OF_SITE} AND {_MENTIONS}
        ORDER BY seq DESC LIMIT :limit""",
        before=before or 2**62,
        kind=kind,
        url=url,
        site=site,
        pattern=_pattern(search),
        limit=limit,
    )


def _pattern(search: str) -> str:
    """Each word, in the order given."""
    words = (
        word.replace("\\", r"\\").replace("%", r"\%").replace("_", r"\_") for word in search.lower().split()
    )
    return f"%{'%'.join(words)}%"
