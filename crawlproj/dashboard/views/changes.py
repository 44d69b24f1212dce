"""The change log, one change's diff, and the Atom feed."""

from starlette.responses import Response

from crawlproj.changes.diffs import diff_of_change
from crawlproj.changes.digests import short_diff
from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import Change
from crawlproj.dashboard.context import ROWS, RequestContext, found
from crawlproj.dashboard.queries import change_with_seq, latest_changes, page_at
from crawlproj.dashboard.side_by_side import side_by_side

# A feed reader asks often, and must not make the server compare megabytes each time.
_LARGEST_DIFFED = 100_000
_MOST_DIFFED = 20


def listing(context: RequestContext) -> Response:
    paged = context.paged(_filtered(context, ROWS + 1), "before", lambda change: change.seq)
    return context.render("changes.html", kinds=list(Kind), **paged)


def one_change(context: RequestContext) -> Response:
    change = found(change_with_seq(context.db, found(context.number("id"))))
    table = side_by_side(diff_of_change(context.reader, change))
    return context.render("change.html", change=change, page=page_at(context.db, change.url), table=table)


def atom(context: RequestContext) -> Response:
    changes = _filtered(context, ROWS)
    edits = [change for change in changes if change.kind == Kind.CHANGED and _is_small(context, change.url)]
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
