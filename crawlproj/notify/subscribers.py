"""Who is told of a feed's entries, or of a site's changes."""

from typing import NamedTuple

from crawlproj.store.database import Database, batch


class Subscriber(NamedTuple):
    subscriber_id: int
    feed_id: int
    target: str
    waiting: int
    error: str | None
    """Why its last delivery failed."""


class SiteSubscriber(NamedTuple):
    subscriber_id: int
    site: str
    told_to: int | None


def subscribe(db: Database, feed_id: int, target: str) -> None:
    """It hears of the entries that come from now on."""
    db.run(
        """INSERT INTO subscribers (feed_id, target, told_to)
        SELECT feed_id, :target, (SELECT coalesce(max(entry_id), 0) FROM entries) FROM feeds
        WHERE feed_id = :id
        AND NOT EXISTS (SELECT 1 FROM subscribers WHERE feed_id = :id AND target = :target)""",
        id=feed_id,
        target=target,
    )


def unsubscribe(db: Database, feed_id: int, target: str) -> bool:
    return (
        db.run("DELETE FROM subscribers WHERE feed_id = :id AND target = :target", id=feed_id, target=target)
        > 0
    )


def feed_subscribers(db: Database, feed_id: int | None = None) -> list[Subscriber]:
    of_subscriber = "FROM outbox WHERE subscriber_id = subscribers.subscriber_id"
    return db.rows(
        Subscriber,
        f"""SELECT subscriber_id, feed_id, target, (SELECT count(*) {of_subscriber}),
            (SELECT max(error) {of_subscriber})
        FROM subscribers WHERE {"feed_id IS NOT NULL" if feed_id is None else "feed_id = :id"}
        ORDER BY subscriber_id""",
        id=feed_id,
    )


def set_site_subscriber(db: Database, site_id: int, target: str) -> None:
    """An empty target ends the digests. A corrected one gets what the wrong one could not be sent."""
    if not target:
        db.run("DELETE FROM subscribers WHERE site_id = :site", site=site_id)
    elif not db.run(
        "UPDATE subscribers SET target = :target WHERE site_id = :site", site=site_id, target=target
    ):
        db.run(
            """INSERT INTO subscribers (site_id, target, told_to) VALUES (:site, :target, (
                SELECT (SELECT coalesce(max(seq), 0) FROM changes) FROM run_sites JOIN runs USING (run_id)
                WHERE site_id = :site AND finished_at IS NOT NULL LIMIT 1))""",
            site=site_id,
            target=target,
        )


def site_subscribers(db: Database, site_ids: list[int]) -> list[SiteSubscriber]:
    return db.rows(
        SiteSubscriber,
        f"""SELECT subscriber_id, name, told_to FROM subscribers JOIN sites USING (site_id)
        WHERE site_id IN {batch("ids", "id")}""",
        ids=site_ids,
    )


def advance(db: Database, subscriber: SiteSubscriber, seq: int) -> bool:
    """False: an overlapping run has done so first."""
    return (
        db.run(
            """UPDATE subscribers SET told_to = :seq
        WHERE subscriber_id = :id AND told_to IS NOT DISTINCT FROM :old""",
            id=subscriber.subscriber_id,
            old=subscriber.told_to,
            seq=seq,
        )
        > 0
    )
