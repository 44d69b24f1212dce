"""The view that lists the feeds, those in trouble first."""

from starlette.responses import Response

from crawlproj.dashboard.context import RequestContext
from crawlproj.dashboard.paging import screen_of
from crawlproj.feeds.status import feed_reports


def listing(context: RequestContext) -> Response:
    reports = sorted(
        feed_reports(context.db, context.now, search=context.text("q")), key=lambda each: not each.trouble
    )
    screen = screen_of(context, len(reports))
    return context.render("feeds.html", reports=screen.of(reports), screen=screen)


PAGES = {"/feeds": listing}
