"""The home page, and a site's runs."""

from starlette.responses import Response

from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import Change
from crawlproj.dashboard.chart import charts
from crawlproj.dashboard.context import ROWS, RequestContext, found
from crawlproj.dashboard.queries import latest_changes
from crawlproj.feeds.status import feed_reports
from crawlproj.sites.status import Health, SiteReport, health_of, recent_runs, site_report

_RECENT = 15


def overview(context: RequestContext) -> Response:
    reports = sorted(_reports(context), key=lambda each: each.health is Health.OK)
    return context.render(
        "overview.html",
        reports=reports,
        charts=charts(context.db, list(context.site_ids), context.now),
        changes=_recent_changes(context),
        feeds=feed_reports(context.db, context.now),
    )


def live(context: RequestContext) -> Response:
    """The parts of the site cards that change during a crawl."""
    return context.render("live.html", reports=_reports(context))


def one_site(context: RequestContext) -> Response:
    site = found(context.site("id"))
    report = site_report(context.db, site, context.now)
    runs = [(run, health_of(run)) for run in recent_runs(context.db, site.site_id, ROWS)]
    return context.render(
        "site.html",
        report=report,
        chart=charts(context.db, [site.name], context.now)[site.name],
        runs=[
            (run, report.health if run == report.last_run and report.health is not Health.PAUSED else health)
            for run, health in runs
        ],
    )


def _reports(context: RequestContext) -> list[SiteReport]:
    return [site_report(context.db, site, context.now) for site in context.reader.sites.all()]


def _recent_changes(context: RequestContext) -> list[Change]:
    """The latest changes, each once for all sites. A first crawl's new pages do not push edits out."""
    latest = latest_changes(context.db, ROWS) + latest_changes(context.db, ROWS, kind=Kind.CHANGED)
    distinct = {(change.time, change.url, change.kind): change for change in latest}.values()
    chosen = sorted(distinct, key=lambda change: (change.kind == Kind.NEW, -change.seq))[:_RECENT]
    return sorted(chosen, reverse=True)
