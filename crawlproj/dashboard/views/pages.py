"""The URLs, and one page's history."""

from starlette.responses import Response

from crawlproj.changes.diffs import diff_between
from crawlproj.changes.versions import Version, versions_of
from crawlproj.common.text import decode
from crawlproj.content.extraction import is_readable
from crawlproj.dashboard.change_lists import listed
from crawlproj.dashboard.context import ROWS, RequestContext, found
from crawlproj.dashboard.link_lists import MOST_REFERRERS
from crawlproj.dashboard.names import site_labels
from crawlproj.dashboard.paging import screen_of
from crawlproj.dashboard.queries import (
    ChangeFilter,
    PageRow,
    PageState,
    count_changes,
    count_pages,
    find_pages,
    latest_changes,
    page_at,
    page_with_id,
)
from crawlproj.dashboard.views.changes import side_by_side
from crawlproj.links.queries import referrers
from crawlproj.sites.link_graph import redirect_target
from crawlproj.sites.registry import id_of


def listing(context: RequestContext) -> Response:
    db, wanted = context.db, (id_of(context.site()), context.choice("state", PageState), context.text("q"))
    screen = screen_of(context, count_pages(db, *wanted))
    return context.render(
        "pages.html",
        states=list(PageState),
        labels=site_labels(db),
        rows=find_pages(db, *wanted, limit=ROWS, skip=screen.start),
        screen=screen,
    )


def one_page(context: RequestContext) -> Response:
    db, page = context.db, _page(context)
    versions, of_page = versions_of(db, page.url), ChangeFilter(url=page.url)
    old, new = _chosen(context, "from", versions, -2), _chosen(context, "to", versions, -1)
    diff = diff_between(context.reader, page.url, old, new) if old and new else None
    change_screen = screen_of(context, count_changes(db, of_page))
    return context.render(
        "page.html",
        page=page,
        target=redirect_target(db, page.url),
        versions=versions[::-1],
        version_screen=screen_of(context, len(versions), "older"),
        old=old,
        new=new,
        table=side_by_side(context, diff),
        changes=listed(context, latest_changes(db, ROWS, of_page, change_screen.start)),
        change_screen=change_screen,
        referrers=referrers(db, page.url, None, MOST_REFERRERS + 1),
        most_counted=MOST_REFERRERS,
    )


def all_referrers(context: RequestContext) -> Response:
    page = _page(context)
    urls = referrers(context.db, page.url, id_of(context.site()))
    screen = screen_of(context, len(urls))
    rows = [page_at(context.db, url) for url in screen.of(urls)]
    return context.render("referrers.html", page=page, rows=rows, screen=screen)


def source(context: RequestContext) -> Response:
    """A version's body, as plain text or a download, so that nothing in it runs."""
    url = _page(context).url
    version = found(_chosen(context, "version", versions_of(context.db, url), -1))
    body = found(context.reader.documents.body_of(url, version.snapshot))
    if is_readable(version.content_type, body):
        return Response(
            decode(body, version.content_type)[1].encode(errors="replace"), media_type="text/plain"
        )
    return Response(
        body, headers={"Content-Disposition": "attachment"}, media_type="application/octet-stream"
    )


def _page(context: RequestContext) -> PageRow:
    return found(page_with_id(context.db, found(context.number("id"))))


def _chosen(context: RequestContext, name: str, versions: list[Version], usual: int) -> Version | None:
    if (number := context.number(name)) is None:
        return versions[usual] if len(versions) >= -usual else None
    return found(next((version for version in versions if version.number == number), None))


PAGES = {
    "/pages": listing,
    "/pages/{id}": one_page,
    "/pages/{id}/source": source,
    "/pages/{id}/referrers": all_referrers,
}
