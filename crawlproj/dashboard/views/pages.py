"""The URLs, and one page's history."""

from starlette.responses import Response

from crawlproj.changes.diffs import diff_between
from crawlproj.changes.versions import Version, versions_of
from crawlproj.common.text import decode
from crawlproj.content.extraction import is_readable
from crawlproj.dashboard.context import ROWS, RequestContext, found
from crawlproj.dashboard.queries import PageRow, PageState, find_pages, latest_changes, page_with_id
from crawlproj.dashboard.views.changes import side_by_side
from crawlproj.links.queries import referrers
from crawlproj.sites.link_graph import redirect_target
from crawlproj.sites.registry import id_of

_MOST_REFERRERS = 20


def listing(context: RequestContext) -> Response:
    pages = find_pages(
        context.db,
        ROWS + 1,
        site_id=id_of(context.site()),
        state=context.choice("state", PageState),
        search=context.text("q"),
        after_id=context.number("after") or 0,
    )
    return context.render(
        "pages.html", states=list(PageState), **context.paged(pages, "after", lambda page: page.url_id)
    )


def one_page(context: RequestContext) -> Response:
    page = _page(context)
    versions = versions_of(context.db, page.url)
    old, new = _chosen(context, "from", versions, -2), _chosen(context, "to", versions, -1)
    diff = diff_between(context.reader, page.url, old, new) if old and new else None
    return context.render(
        "page.html",
        page=page,
        target=redirect_target(context.db, page.url),
        versions=versions[::-1],
        old=old,
        new=new,
        table=side_by_side(diff),
        changes=latest_changes(context.db, ROWS, url=page.url),
        referrers=referrers(context.db, page.url, None, _MOST_REFERRERS + 1),
        most_referrers=_MOST_REFERRERS,
    )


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
