"""The change log, its Atom feed, and one change's diff as rows of two cells."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from starlette.responses import Response

from crawlproj.changes.diffs import Diff, MarkedLine, diff_of_change, marked_words
from crawlproj.changes.digests import short_diff
from crawlproj.changes.kinds import WITH_DIFFS, Kind
from crawlproj.changes.log import Change
from crawlproj.dashboard.context import ROWS, RequestContext, found
from crawlproj.dashboard.queries import change_with_seq, latest_changes, page_at

# A feed reader asks often, and must not make the server compare megabytes each time.
_LARGEST_DIFFED = 100_000
_MOST_DIFFED = 20

_MOST_ROWS = 1000


def listing(context: RequestContext) -> Response:
    paged = context.paged(_filtered(context, ROWS + 1), "before", lambda change: change.seq)
    return context.render("changes.html", kinds=list(Kind), **paged)


def one_change(context: RequestContext) -> Response:
    change = found(change_with_seq(context.db, found(context.number("id"))))
    table = side_by_side(diff_of_change(context.reader, change))
    return context.render("change.html", change=change, page=page_at(context.db, change.url), table=table)


def atom(context: RequestContext) -> Response:
    changes = _filtered(context, ROWS)
    edits = [change for change in changes if change.kind in WITH_DIFFS and _is_small(context, change.url)]
    diffs = {change.seq: short_diff(context.reader, change) for change in edits[:_MOST_DIFFED]}
    return context.render("changes.atom", "application/atom+xml", changes=changes, diffs=diffs)


def _filtered(context: RequestContext, limit: int) -> list[Change]:
    site = context.site()
    return latest_changes(
        context.db,
        limit,
        site=site.name if site else None,
        kind=context.choice("kind", Kind),
        search=context.text("q"),
        before=context.number("before"),
    )


def _is_small(context: RequestContext, url: str) -> bool:
    page = page_at(context.db, url)
    return bool(page and (page.size or 0) <= _LARGEST_DIFFED)


class Row(NamedTuple):
    """One row of a side-by-side diff."""

    kind: str
    """gap, kept or edited."""
    old: MarkedLine | None = None
    new: MarkedLine | None = None


class Table(NamedTuple):
    """A side-by-side diff, which may be cut short."""

    rows: list[Row]
    is_cut: bool
    remark: str | None


def side_by_side(diff: Diff | None) -> Table | None:
    if diff is None:
        return None
    rows = list(islice(_rows(diff), _MOST_ROWS + 1))
    return Table(rows[:_MOST_ROWS], len(rows) > _MOST_ROWS, diff.remark)


def _rows(diff: Diff) -> Iterator[Row]:
    for number, hunk in enumerate(diff.hunks):
        if number:
            yield Row("gap")
        for passage in hunk.passages:
            yield from (Row("kept", [(line, False)], [(line, False)]) for line in passage.kept)
            shown = passage._replace(
                removed=passage.removed[: _MOST_ROWS + 1], added=passage.added[: _MOST_ROWS + 1]
            )
            yield from (Row("edited", *pair) for pair in zip_longest(*marked_words(shown)))
