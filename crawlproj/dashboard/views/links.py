"""Broken links and redirects, with their referrers."""

from enum import StrEnum
from itertools import islice

from starlette.responses import Response

from crawlproj.dashboard.context import ROWS, Visit
from crawlproj.links.report import LinkReport
from crawlproj.sites.registry import id_of

_MOST_REFERRERS = 5


class Which(StrEnum):
    BROKEN = "broken"
    UNVERIFIED = "unverified"
    REDIRECTS = "redirects"


def listing(visit: Visit) -> Response:
    which = visit.choice("kind", Which) or Which.BROKEN
    report = LinkReport(visit.db, id_of(visit.site()), visit.text("after"), _MOST_REFERRERS + 1)
    found = (
        report.redirects()
        if which is Which.REDIRECTS
        else report.failing(unverified=which is Which.UNVERIFIED)
    )
    paged = visit.paged(list(islice(found, ROWS + 1)), "after", lambda link: link.url)
    return visit.render("links.html", which=which, kinds=list(Which), most_referrers=_MOST_REFERRERS, **paged)
