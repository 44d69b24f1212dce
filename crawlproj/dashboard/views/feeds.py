"""The view that lists the feeds, those in trouble first."""

from starlette.responses import Response

from crawlproj.dashboard.context import ROWS, RequestContext
from crawlproj.feeds.status import feed_reports


def listing(context: RequestContext) -> Response:
    reports = sorted(
        feed_reports(context.db, context.now, search=context.text("q")), key=lambda each: not each.trouble
    )
    end = (context.number("skip") or 0) + ROWS
    more = context.link_with(skip=end) if reports[end:] else None
    return context.render("feeds.html", reports=reports[end - ROWS : end], more=more)
