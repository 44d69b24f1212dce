"""What a site learns at the end of a run: how far to trust its sitemap, and its schedule."""

from dataclasses import replace
from typing import NamedTuple

from crawlproj.rules.durations import DAY
from crawlproj.rules.revisits import RUNS_TO_RECALL, Learned, Rhythm, Trust
from crawlproj.rules.scope import Role
from crawlproj.store.database import Database, seconds
from crawlproj.store.sites import Site

_SAMPLE = 5000
# Only the latest evidence counts for anything.
_MOST_EVIDENCE = 2000


class _Evidence(NamedTuple):
    moves: int
    changed: bool


class _Sampled(NamedTuple):
    changes: float | None
    days: float | None
    is_dated: bool


def learn(db: Database, site: Site, now: float, *, sitemap_failed: bool) -> Learned:
    trust = _trust(db, site)
    if sitemap_failed:
        # A sitemap that cannot be read announces nothing.
        trust = trust._replace(told=trust.told / 2)
    learned = replace(site.learned, trust=trust)
    if not (site.options.is_auto and learned.needs_tuning(now / DAY)):
        return learned
    starts = db.column(
        """SELECT started_at FROM run_sites CROSS JOIN runs USING (run_id)
        WHERE site_id = :site ORDER BY run_id DESC LIMIT :count""",
        site=site.site_id,
        count=RUNS_TO_RECALL,
    )
    return learned.tuned(_sample(db, site), sorted(start / DAY for start in starts), now / DAY)


def _trust(db: Database, site: Site) -> Trust:
    """Visits are judged only now, since the sitemap may have been read after them in the same run."""
    # A date that moved after the visit is news for the next one.
    is_settled = (
        f"coalesce(moved_at, 0) <= (SELECT {seconds('mtime')} + 1 FROM urls WHERE url_id = hints.url_id)"
    )
    evidence = db.rows(
        _Evidence,
        f"""SELECT moves, found_changed FROM hints WHERE site_id = :site AND found_changed IS NOT NULL
            AND lastmod IS NOT NULL AND (found_changed OR moves > 0) AND {is_settled}
        ORDER BY (url_id * 7919) % 1009, url_id LIMIT :most""",
        site=site.site_id,
        most=_MOST_EVIDENCE,
    )
    db.run(
        f"""UPDATE hints SET found_changed = NULL, moves = CASE WHEN {is_settled} THEN 0 ELSE moves END
        WHERE site_id = :site AND found_changed IS NOT NULL""",
        site=site.site_id,
    )
    trust = site.learned.trust
    for moves, changed in evidence:
        trust = trust.after_visit(moves, changed=bool(changed))
    return trust


def _sample(db: Database, site: Site) -> list[tuple[Rhythm, bool]]:
    size = db.value(
        "SELECT count(*) FROM site_urls WHERE site_id = :site AND due_at IS NOT NULL", site=site.site_id
    )
    rows = db.rows(
        _Sampled,
        """SELECT changes, days, lastmod IS NOT NULL
        FROM site_urls CROSS JOIN urls USING (url_id) LEFT JOIN hints USING (url_id, site_id)
        WHERE site_id = :site AND due_at IS NOT NULL AND (url_id * 7919) % 1009 < :share
            AND role = :crawl AND mtime IS NOT NULL AND failures = 0""",
        site=site.site_id,
        share=1 + 1009 * _SAMPLE // max(size, 1),
        crawl=Role.CRAWL,
    )
    return [(Rhythm(row.changes or 0, row.days or 0), bool(row.is_dated)) for row in rows]
