"""The home page, and a site's runs."""

from starlette.responses import Response

from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import Change
from crawlproj.dashboard.change_lists import listed
from crawlproj.dashboard.chart import charts
from crawlproj.dashboard.context import ROWS, RequestContext, found
from crawlproj.dashboard.cookies import ReadMarks
from crawlproj.dashboard.names import site_labels
from crawlproj.dashboard.paging import screen_of
from crawlproj.dashboard.queries import ChangeFilter, count_changes, count_runs, latest_changes
from crawlproj.dashboard.templating import readable
from crawlproj.dashboard.views.changes import unread_of
from crawlproj.feeds.status import feed_reports
from crawlproj.sites.status import (
    Health,
    SiteReport,
    health_of,
    ids_of_doubtful_sites,
    live_run_starts,
    recent_runs,
    site_report,
)

_RECENT = 15
_MOST_CARDS = 12
_WORST_FIRST = (Health.FAILING, Health.INCOMPLETE, Health.INTERRUPTED, Health.OVERDUE)
"""The others keep their order, so that a site does not jump about whenever it is crawled."""


def overview(context: RequestContext) -> Response:
    db, labels = context.db, site_labels(context.db)
    ids = _matching_ids(context, labels)
    doubtful = {
        each: _report(context, each) for each in set(ids) & set(ids_of_doubtful_sites(db, context.now))
    }
    ranks = {
        each: _WORST_FIRST.index(report.health)
        for each, report in doubtful.items()
        if report.health in _WORST_FIRST
    }
    ids.sort(key=lambda each: (ranks.get(each, len(_WORST_FIRST)), each))
    screen, has_cards = screen_of(context, len(ids)), len(labels) <= _MOST_CARDS
    return context.render(
        "overview.html",
        reports=[doubtful.get(each) or _report(context, each) for each in screen.of(ids)],
        screen=screen,
        labels=labels,
        in_trouble=len(ranks),
        has_cards=has_cards,
        charts=charts(db, list(labels), context.now) if has_cards else {},
        changes=listed(context, _recent_changes(context)),
        unread=count_changes(db, unread_of(ChangeFilter(), ReadMarks.of(context))),
        feeds=feed_reports(db, context.now),
    )


def one_site(context: RequestContext) -> Response:
    db, site = context.db, found(context.site("id"))
    screen, under_way = screen_of(context, count_runs(db, site.site_id)), live_run_starts(db)
    return context.render(
        "site.html",
        report=site_report(db, site, context.now),
        label=site_labels(db)[site.name],
        chart=charts(db, [site.name], context.now)[site.name],
        runs=[
            (run, Health.CRAWLING if not run.finished_at and run.started_at in under_way else health_of(run))
            for run in recent_runs(db, site.site_id, ROWS, screen.start)
        ],
        screen=screen,
    )


def _matching_ids(context: RequestContext, labels: dict[str, str]) -> list[int]:
    words = context.text("q").casefold().split()
    return [
        site_id
        for name, site_id in context.site_ids.items()
        if all(word in f"{name} {readable(name)} {labels[name]}".casefold() for word in words)
    ]


def _report(context: RequestContext, site_id: int) -> SiteReport:
    return site_report(context.db, context.reader.sites.get(site_id), context.now)


def _recent_changes(context: RequestContext) -> list[Change]:
    """The latest changes, each once for all sites. A first crawl's new pages do not push edits out."""
    latest = [
        change
        for kind in (None, Kind.CHANGED)
        for change in latest_changes(context.db, ROWS, ChangeFilter(kind=kind))
    ]
    distinct = {(change.time, change.url, change.kind): change for change in latest}.values()
    chosen = sorted(distinct, key=lambda change: (change.kind == Kind.NEW, -change.seq))[:_RECENT]
    return sorted(chosen, reverse=True)


PAGES = {"/": overview, "/sites/{id}": one_site}
