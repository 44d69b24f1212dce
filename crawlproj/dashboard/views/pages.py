"""The URLs, and one page's history."""

from starlette.responses import Response

from crawlproj.changes.diffs import diff_between
from crawlproj.changes.versions import Version, versions_of
from crawlproj.common.text import decode
from crawlproj.content.extraction import is_readable
from crawlproj.dashboard.context import ROWS, Visit, found
from crawlproj.dashboard.queries import PageRow, PageState, find_pages, latest_changes, page_with_id
from crawlproj.dashboard.side_by_side import side_by_side
from crawlproj.links.queries import referrers
from crawlproj.sites.link_graph import redirect_target
from crawlproj.sites.registry import id_of

_MOST_REFERRERS = 20


def listing(visit: Visit) -> Response:
    pages = find_pages(
        visit.db,
        ROWS + 1,
        site_id=id_of(visit.site()),
        state=visit.choice("state", PageState),
        search=visit.text("q"),
        after_id=visit.number("after") or 0,
    )
    return visit.render(
        "pages.html", states=list(PageState), **visit.paged(pages, "after", lambda page: page.url_id)
    )


def one_page(visit: Visit) -> Response:
    page = _page(visit)
    versions = versions_of(visit.db, page.url)
    old, new = _chosen(visit, "from", versions, -2), _chosen(visit, "to", versions, -1)
    diff = diff_between(visit.archive, page.url, old, new) if old and new else None
    return visit.render(
        "page.html",
        page=page,
        target=redirect_target(visit.db, page.url),
        versions=versions[::-1],
        old=old,
        new=new,
        table=side_by_side(diff),
        changes=latest_changes(visit.db, ROWS, url=page.url),
        referrers=referrers(visit.db, page.url, None, _MOST_REFERRERS + 1),
        most_referrers=_MOST_REFERRERS,
    )


def source(visit: Visit) -> Response:
    """As plain text or a download, so that nothing in it runs."""
    version = found(_chosen(visit, "version", versions_of(visit.db, _page(visit).url), -1))
    body = found(visit.archive.body(version.snapshot))
    if is_readable(version.content_type, body):
        return Response(
            decode(body, version.content_type)[1].encode(errors="replace"), media_type="text/plain"
        )
    return Response(
        body, headers={"Content-Disposition": "attachment"}, media_type="application/octet-stream"
    )


def _page(visit: Visit) -> PageRow:
    return found(page_with_id(visit.db, found(visit.number("id"))))


def _chosen(visit: Visit, name: str, versions: list[Version], usual: int) -> Version | None:
    if (number := visit.number(name)) is None:
        return versions[usual] if len(versions) >= -usual else None
    return found(next((version for version in versions if version.number == number), None))
