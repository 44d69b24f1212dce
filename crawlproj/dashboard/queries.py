"""The dashboard's SQL. Lists are counted, and read a screen at a time."""

import re
from enum import StrEnum
from string import printable
from typing import Any, NamedTuple
from urllib.parse import quote

import orjson

from crawlproj.changes.log import ALL_CHANGES, IS_OF_SITE, Change
from crawlproj.store.database import Database, batch, seconds

_MOST_WORDS = 16
_LONGEST_WORD = 200
_PAGE = f"""SELECT url_id, url, status_code, error, content_type, size, {seconds("ctime")},
    {seconds("mtime")}, trouble, (SELECT title FROM copies WHERE url_id = urls.url_id) FROM urls"""


_FIRST_CRAWLS = """SELECT name AS site, (SELECT seq_after FROM run_sites CROSS JOIN runs USING (run_id)
    WHERE site_id = sites.site_id AND finished_at IS NOT NULL ORDER BY run_sites.run_id LIMIT 1) AS last_seq
    FROM sites"""
_AFTER_FIRST_CRAWLS = "seq > (SELECT min(last_seq) FROM first_crawls) AND seq > last_seq"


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
    trouble: str | None
    title: str | None


class ChangeFilter(NamedTuple):
    """Which changes a list holds."""

    site: str | None = None
    kind: str | None = None
    url: str | None = None
    search: str = ""
    since: float | None = None
    run_id: int | None = None
    after: int = 0
    before: int | None = None
    without: tuple[int, ...] = ()
    """Like `after` and `before`, these are values of `seq`."""
    only_news: bool = False
    """Leaves out each site's first crawl, as digests do."""


class FeedChange(NamedTuple):
    """A change, with its run and the number of that run's changes."""

    change: Change
    run_id: int
    in_run: int


class _Placed(NamedTuple):
    seq: int
    run_id: int
    in_run: int


class _StartOptions(NamedTuple):
    url: str
    options: str


class _FirstCrawl(NamedTuple):
    site: str
    last_seq: int | None


class _Title(NamedTuple):
    url: str
    title: str


def page_with_id(db: Database, url_id: int) -> PageRow | None:
    return db.row(PageRow, f"{_PAGE} WHERE url_id = :id", id=url_id)


def page_at(db: Database, url: str) -> PageRow | None:
    return db.row(PageRow, f"{_PAGE} WHERE url = :url", url=url)


def change_with_seq(db: Database, seq: int) -> Change | None:
    return db.row(Change, f"{ALL_CHANGES} WHERE seq = :seq AND taskid IS NULL", seq=seq)


def titles_at(db: Database, urls: list[str]) -> dict[str, str]:
    query = f"""SELECT url, title FROM urls CROSS JOIN copies USING (url_id)
        WHERE url IN {batch("urls", "url")} AND title IS NOT NULL"""
    return dict(db.rows(_Title, query, urls=urls))


def count_pages(db: Database, site_id: int | None, state: PageState | None, search: str) -> int:
    condition, values = _page_condition(db, site_id, state, search)
    return int(db.value(f"SELECT count(*) FROM urls WHERE {condition}", **values))


def find_pages(
    db: Database,
    site_id: int | None,
    state: PageState | None,
    search: str,
    *,
    limit: int,
    skip: int = 0,
    after_id: int = 0,
) -> list[PageRow]:
    """One screen of the URLs that a site visits."""
    condition, values = _page_condition(db, site_id, state, search)
    query = f"{_PAGE} WHERE url_id > :after AND {condition} ORDER BY url_id LIMIT :limit OFFSET :skip"
    return db.rows(PageRow, query, after=after_id, limit=limit, skip=skip, **values)


def count_changes(db: Database, chosen: ChangeFilter) -> int:
    condition, values = _change_condition(db, chosen)
    return int(db.value(f"SELECT count(*) FROM changes WHERE {condition}", **values))


def latest_changes(db: Database, limit: int, chosen: ChangeFilter, skip: int = 0) -> list[Change]:
    """One screen of changes, newest first."""
    condition, values = _change_condition(db, chosen)
    query = f"{ALL_CHANGES} WHERE {condition} ORDER BY seq DESC LIMIT :limit OFFSET :skip"
    return db.rows(Change, query, limit=limit, skip=skip, **values)


def earliest_changes(db: Database, limit: int, chosen: ChangeFilter) -> list[Change]:
    condition, values = _change_condition(db, chosen)
    query = f"{ALL_CHANGES} WHERE {condition} ORDER BY seq LIMIT :limit"
    return db.rows(Change, query, limit=limit, **values)


def feed_changes(db: Database, chosen: ChangeFilter, most_of_a_run: int, limit: int) -> list[FeedChange]:
    """The newest changes, with a limit for each run. Within that, new pages give way to the other kinds."""
    condition, values = _change_condition(db, chosen)
    placed = db.rows(
        _Placed,
        f"""SELECT seq, run, in_run FROM (
            SELECT seq, coalesce(run_id, 0) AS run, count(*) OVER (PARTITION BY run_id) AS in_run,
                row_number() OVER (PARTITION BY run_id ORDER BY kind = 'new', seq DESC) AS place
            FROM changes WHERE {condition}
        ) AS placed WHERE place <= :most ORDER BY seq DESC LIMIT :limit""",
        most=most_of_a_run,
        limit=limit,
        **values,
    )
    query = f"{ALL_CHANGES} WHERE seq IN {batch('seqs', 'id')} ORDER BY seq DESC"
    changes = db.rows(Change, query, seqs=[each.seq for each in placed])
    return [FeedChange(change, *each[1:]) for change, each in zip(changes, placed, strict=True)]


def ends_of_first_crawls(db: Database) -> dict[str, int]:
    """The last change of each site's first crawl, if that has finished. Only later ones are news."""
    return {site: seq for site, seq in db.rows(_FirstCrawl, _FIRST_CRAWLS) if seq is not None}


def count_runs(db: Database, site_id: int) -> int:
    return int(db.value("SELECT count(*) FROM run_sites WHERE site_id = :site", site=site_id))


def _page_condition(
    db: Database, site_id: int | None, state: PageState | None, search: str
) -> tuple[str, dict[str, Any]]:
    mentions, values = _mentions(db, search)
    condition = f"""{mentions} AND {_IS_IN_STATE[state] if state else "true"}
        AND EXISTS (SELECT 1 FROM site_urls WHERE url_id = urls.url_id AND due_at IS NOT NULL
            AND (:site IS NULL OR site_id = :site))"""
    return condition, {"site": site_id, **values}


def _change_condition(db: Database, chosen: ChangeFilter) -> tuple[str, dict[str, Any]]:
    mentions, patterns = _mentions(db, chosen.search, "excerpt")
    optional = {
        "kind": "kind = :kind",
        "url": "url = :url",
        "since": "time >= :since",
        "run_id": "coalesce(run_id, 0) = :run_id",
        "before": "seq < :before",
        "without": f"seq NOT IN {batch('without', 'id')}",
        "only_news": f"""seq IN (WITH first_crawls AS MATERIALIZED ({_FIRST_CRAWLS}) SELECT seq
            FROM changes CROSS JOIN first_crawls USING (site)
            WHERE seq > :after AND {_AFTER_FIRST_CRAWLS})""",
    }
    values = chosen._asdict() | {
        "without": list(chosen.without) or None,
        "only_news": chosen.only_news or None,
    }
    given = [condition for name, condition in optional.items() if values[name] is not None]
    return " AND ".join(["seq > :after", IS_OF_SITE, *given, mentions]), values | patterns


def _mentions(db: Database, search: str, *columns: str) -> tuple[str, dict[str, Any]]:
    """SQL and its values: each word, in any order, is in the URL, the title, the name or a column."""
    values: dict[str, Any] = {}
    names = _given_names(db) if search else []

    def holds(column: str, spellings: set[str]) -> str:
        named = {f"like_{len(values) + at}": f"%{_literal(text)}%" for at, text in enumerate(spellings)}
        values.update(named)
        return " OR ".join(f"lower({column}) LIKE :{name} ESCAPE '\\'" for name in named)

    conditions = []
    for number, word in enumerate(search.split()[:_MOST_WORDS]):
        values[f"named_{number}"] = [url for url, name in names if word.casefold() in name.casefold()]
        # SQLite's `lower` does not reach letters beyond ASCII, and in a URL they are stored escaped.
        cases = {case(word[:_LONGEST_WORD]) for case in (str, str.lower, str.capitalize, str.upper)}
        plain = {re.sub("[A-Z]", lambda letter: letter[0].lower(), each) for each in cases}
        places = [
            holds("url", {quote(each, safe=printable).lower() for each in cases}),
            f"url IN {batch(f'named_{number}', 'url')}",
            *(holds(column, plain) for column in columns),
            f"url IN (SELECT url FROM copies CROSS JOIN urls USING (url_id) WHERE {holds('title', plain)})",
        ]
        conditions.append(f"({' OR '.join(places)})")
    return " AND ".join(conditions) or "true", values


def _given_names(db: Database) -> list[tuple[str, str]]:
    """The URLs that have a `name`, from a watch list's row or from the site that starts there."""
    rows = db.rows(
        _StartOptions,
        """SELECT url, CASE WHEN is_list THEN starts.options ELSE '[' || sites.options || ']' END
        FROM starts JOIN sites USING (site_id) JOIN urls USING (url_id)
        WHERE NOT is_list OR starts.options IS NOT NULL""",
    )
    return [
        (url, each["name"]) for url, options in rows for each in orjson.loads(options) if each.get("name")
    ]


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
        f"""WITH first_crawls AS MATERIALIZED ({_FIRST_CRAWLS})
        SELECT site, round((time - :start) / :seconds - 0.499999), kind, count(*)
        FROM changes CROSS JOIN first_crawls USING (site)
        WHERE seq > coalesce((SELECT min(seq_before) FROM runs WHERE seen_at >= :start), 0)
            AND {_AFTER_FIRST_CRAWLS} AND time >= :start
        GROUP BY 1, 2, 3""",
        start=start,
        seconds=seconds,
    )
