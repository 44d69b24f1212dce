"""The change log, one change's diff, and the Atom feed."""

from starlette.responses import Response

from crawlproj.changes.diffs import diff_of_change
from crawlproj.changes.digests import short_diff
from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import Change
from crawlproj.dashboard.context import ROWS, Visit, found
from crawlproj.dashboard.queries import change_with_seq, latest_changes, page_at
from crawlproj.dashboard.side_by_side import side_by_side

# A feed reader asks often, and must not make the server compare megabytes each time.
_LARGEST_DIFFED = 100_000
_MOST_DIFFED = 20


def listing(visit: Visit) -> Response:
    paged = visit.paged(_filtered(visit, ROWS + 1), "before", lambda change: change.seq)
    return visit.render("changes.html", kinds=list(Kind), **paged)


def one_change(visit: Visit) -> Response:
    change = found(change_with_seq(visit.db, found(visit.number("id"))))
    table = side_by_side(diff_of_change(visit.archive, change))
    return visit.render("change.html", change=change, page=page_at(visit.db, change.url), table=table)


def atom(visit: Visit) -> Response:
    changes = _filtered(visit, ROWS)
    edits = [change for change in changes if change.kind == Kind.CHANGED and _is_small(visit, change.url)]
    diffs = {change.seq: short_diff(visit.archive, change) for change in edits[:_MOST_DIFFED]}
    return visit.render("changes.atom", "application/atom+xml", changes=changes, diffs=diffs)


def _filtered(visit: Visit, limit: int) -> list[Change]:
    site = visit.site()
    return latest_changes(
        visit.db,
        limit,
        site=site.name if site else None,
        kind=visit.choice("kind", Kind),
        search=visit.text("q"),
        before=visit.number("before"),
    )


def _is_small(visit: Visit, url: str) -> bool:
    page = page_at(visit.db, url)
    return bool(page and (page.size or 0) <= _LARGEST_DIFFED)
