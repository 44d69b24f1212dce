"""Broken links and redirects, with their referrers."""

from starlette.responses import Response

from crawlproj.dashboard.context import RequestContext
from crawlproj.dashboard.link_lists import MOST_REFERRERS, Which, links_of
from crawlproj.dashboard.names import site_labels
from crawlproj.dashboard.paging import screen_of
from crawlproj.dashboard.queries import page_at
from crawlproj.links.report import RowKind, completed
from crawlproj.sites.registry import id_of


def listing(context: RequestContext) -> Response:
    which = context.choice("kind", Which) or Which.BROKEN
    db, site_id = context.db, id_of(context.site())
    links = list(links_of(context, site_id, which))
    screen = screen_of(context, len(links))
    return context.render(
        "links.html",
        which=which,
        kinds=list(Which),
        labels=site_labels(db),
        rows=[
            (link, page_at(db, link.url) if link.kind is RowKind.URL else None)
            for link in completed(db, site_id, screen.of(links), MOST_REFERRERS + 1)
        ],
        most_counted=MOST_REFERRERS,
        screen=screen,
    )


PAGES = {"/links": listing}
