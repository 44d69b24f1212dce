"""The feeds, those in trouble first."""

from starlette.responses import Response

from crawlproj.dashboard.context import ROWS, Visit
from crawlproj.feeds.status import feed_reports


def listing(visit: Visit) -> Response:
    reports = sorted(
        feed_reports(visit.db, visit.now, search=visit.text("q")), key=lambda each: not each.trouble
    )
    end = (visit.number("skip") or 0) + ROWS
    more = visit.link_with(skip=end) if reports[end:] else None
    return visit.render("feeds.html", reports=reports[end - ROWS : end], more=more)
