"""The dashboard's SQL. Lists are read a screen at a time, and a late screen costs no more than the first."""

import re
from collections.abc import Callable
from enum import StrEnum
from string import printable
from typing import NamedTuple
from urllib.parse import quote

from crawlproj.changes.log import ALL_CHANGES, IS_OF_SITE, Change
from crawlproj.store.database import Database, seconds

# Letters beyond ASCII are stored escaped, where `lower` does not reach them.
_CASES: dict[str, Callable[[str], str]] = {"as_typed": str, "lower": str.lower, "capital": str.title}
_MENTIONS = "(" + " OR ".join(f"lower(url) LIKE :like_{case} ESCAPE '\\'" for case in _CASES) + ")"


_PAGE = f"""SELECT url_id, url, status_code, error, content_type, size, {seconds("ctime")}, {seconds("mtime")}
    FROM urls"""


class PageState(StrEnum):
    """The states that the list of pages can be filtered by."""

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
    """A URL's row, as the dashboard lists it."""

    url_id: int
    url: str
    status_code: int | None
    error: str | None
    content_type: str | None
    size: int | None
    ctime: float | None
    mtime: float | None


def page_with_id(db: Database, url_id: int) -> PageRow | None:
    return db.row(PageRow, f"{_PAGE} WHERE url_id = :id", id=url_id)


def page_at(db: Database, url: str) -> PageRow | None:
    return db.row(PageRow, f"{_PAGE} WHERE url = :url", url=url)


def change_with_seq(db: Database, seq: int) -> Change | None:
    return db.row(Change, f"{ALL_CHANGES} WHERE seq = :seq AND taskid IS NULL", seq=seq)


def find_pages(
    db: Database, limit: int, *, site_id: int | None, state: PageState | None, search: str, after_id: int
) -> list[PageRow]:
    """The next screen of the URLs that a site visits."""
    return db.rows(
        PageRow,
        f"""{_PAGE} WHERE url_id > :after AND {_MENTIONS if search else "true"}
        AND {_IS_IN_STATE[state] if state else "true"}
        AND EXISTS (SELECT 1 FROM site_urls WHERE url_id = urls.url_id AND due_at IS NOT NULL
            AND (:site IS NULL OR site_id = :site))
        ORDER BY url_id LIMIT :limit""",
        after=after_id,
        site=site_id,
        limit=limit,
        **_patterns(search),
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
    """The next screen of changes, newest first."""
    return db.rows(
        Change,
        f"""{ALL_CHANGES}
        WHERE seq < :before AND (:kind IS NULL OR kind = :kind) AND (:url IS NULL OR url = :url)
            AND {IS_OF_SITE} AND {_MENTIONS if search else "true"}
        ORDER BY seq DESC LIMIT :limit""",
        before=before or 2**62,
        kind=kind,
        url=url,
        site=site,
        limit=limit,
        **_patterns(search),
    )


def _patterns(search: str) -> dict[str, str]:
    """The LIKE patterns that find each word of a search, in the order given."""
    escaped = {case: quote(change(search), safe=printable).lower() for case, change in _CASES.items()}
    return {f"like_{case}": f"%{'%'.join(_literal(text).split())}%" for case, text in escaped.items()}


def _literal(text: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", text)


class PeriodCount(NamedTuple):
    """The number of one site's changes of one kind, in one period of its chart."""

    site: str
    period: float
    kind: str
    changes: int


def first_run_at(db: Database) -> float | None:
    started_at: float | None = db.value("SELECT started_at FROM runs ORDER BY run_id LIMIT 1")
    return started_at


def changes_by_period(db: Database, start: float, seconds: float) -> list[PeriodCount]:
    """Counts changes for the charts, without a site's first crawl, which would dwarf all else."""
    return db.rows(
        PeriodCount,
        """WITH first_crawls AS MATERIALIZED (
            SELECT name AS site, (SELECT min(seq_after) FROM run_sites JOIN runs USING (run_id)
                WHERE site_id = sites.site_id AND finished_at IS NOT NULL) AS last_seq FROM sites
        )
        SELECT site, round((time - :start) / :seconds - 0.499999), kind, count(*)
        FROM changes CROSS JOIN first_crawls USING (site)
        WHERE seq > coalesce((SELECT min(seq_before) FROM runs WHERE seen_at >= :start), 0)
            AND seq > (SELECT min(last_seq) FROM first_crawls) AND seq > last_seq AND time >= :start
        GROUP BY 1, 2, 3""",
        start=start,
        seconds=seconds,
    )
