"""Mends the times that a clock ahead of ours, or a person, has put in the future."""

from crawlproj.common.times import CLOCK_SLACK
from crawlproj.sites.due import USUAL_DUE_AT
from crawlproj.sites.planner import Planner
from crawlproj.store.database import Database, batch, seconds, timestamp
from crawlproj.store.urls import IS_UNPLANNED

# A mended visit must not count as one of the run that begins.
_JUST_BEFORE = 1.0


def mend_future_times(db: Database, planner: Planner, now: float) -> None:
    """Makes the URLs due whose last visit lies in the future. It is for the start of a run."""
    latest, past = now + CLOCK_SLACK, now - _JUST_BEFORE
    # A round that begins in the future would find each of its own visits too old.
    db.run("UPDATE sites SET forced_at = :now, revision = revision + 1 WHERE forced_at > :now", now=now)
    # No index holds the times of visits, so all are read only after a run that was ahead itself.
    was_ahead = db.run("UPDATE runs SET seen_at = :past WHERE seen_at > :latest", past=past, latest=latest)
    if was_ahead:
        db.run("UPDATE hints SET moved_at = :past WHERE moved_at > :latest", past=past, latest=latest)
    suspects = "true" if was_ahead else IS_UNPLANNED
    query = f"SELECT url_id FROM urls WHERE {suspects} AND {seconds('mtime')} > :latest"
    if url_ids := db.column(query, latest=latest):
        _make_due(db, planner, url_ids, past)


def _make_due(db: Database, planner: Planner, url_ids: list[int], past: float) -> None:
    given = f"url_id IN {batch('ids', 'id')}"
    db.run(f"UPDATE urls SET mtime = {timestamp(':past')} WHERE {given}", ids=url_ids, past=past)
    planner.follow_mtimes()
    update = f"UPDATE site_urls SET due_at = :past, forced_wait = 0 WHERE {given} AND {USUAL_DUE_AT} > :past"
    db.run(update, ids=url_ids, past=past)
