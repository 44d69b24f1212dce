"""The home page, and a site's runs."""

from starlette.responses import Response

from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import Change
from crawlproj.dashboard.chart import charts
from crawlproj.dashboard.context import ROWS, Visit, found
from crawlproj.dashboard.queries import latest_changes
from crawlproj.feeds.status import feed_reports
from crawlproj.sites.status import Health, Standing, health_of, recent_runs, standing_of

_RECENT = 15


def overview(visit: Visit) -> Response:
    standings = sorted(_standings(visit), key=lambda each: each.health is Health.OK)
    return visit.render(
        "overview.html",
        standings=standings,
        charts=charts(visit.db, list(visit.site_ids), visit.now),
        changes=_recent_changes(visit),
        feeds=feed_reports(visit.db, visit.now),
    )


def live(visit: Visit) -> Response:
    """The parts of the cards that move."""
    return visit.render("live.html", standings=_standings(visit))


def one_site(visit: Visit) -> Response:
    site = found(visit.site("id"))
    standing = standing_of(visit.db, site, visit.now)
    runs = [(run, health_of(run)) for run in recent_runs(visit.db, site.site_id, ROWS)]
    return visit.render(
        "site.html",
        standing=standing,
        chart=charts(visit.db, [site.name], visit.now)[site.name],
        runs=[(run, standing.health if run == standing.last_run else health) for run, health in runs],
    )


def _standings(visit: Visit) -> list[Standing]:
    return [standing_of(visit.db, site, visit.now) for site in visit.archive.sites.all()]


def _recent_changes(visit: Visit) -> list[Change]:
    """Once for all sites that heard of each. A first crawl's new pages do not push the last edits out."""
    latest = latest_changes(visit.db, ROWS) + latest_changes(visit.db, ROWS, kind=Kind.CHANGED)
    distinct = {(change.time, change.url, change.kind): change for change in latest}.values()
    chosen = sorted(distinct, key=lambda change: (change.kind == Kind.NEW, -change.seq))[:_RECENT]
    return sorted(chosen, reverse=True)
