"""Broken links and redirects, with their referrers."""

from enum import StrEnum
from itertools import islice

from starlette.responses import Response

from crawlproj.dashboard.context import ROWS, RequestContext
from crawlproj.links.report import LinkReport
from crawlproj.sites.registry import id_of

_MOST_REFERRERS = 5


class Which(StrEnum):
    """The lists of links that can be shown."""

    BROKEN = "broken"
    UNVERIFIED = "unverified"
    REDIRECTS = "redirects"


def listing(context: RequestContext) -> Response:
    which = context.choice("kind", Which) or Which.BROKEN
    report = LinkReport(context.db, id_of(context.site()), context.text("after"), _MOST_REFERRERS + 1)
    found = (
        report.redirects()
        if which is Which.REDIRECTS
        else report.failing(unverified=which is Which.UNVERIFIED)
    )
    paged = context.paged(list(islice(found, ROWS + 1)), "after", lambda link: link.url)
    return context.render(
        "links.html", which=which, kinds=list(Which), most_referrers=_MOST_REFERRERS, **paged
    )
