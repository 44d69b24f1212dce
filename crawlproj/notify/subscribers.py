"""The SQL for the subscribers to a feed's entries or a site's changes."""

from collections.abc import Mapping
from typing import NamedTuple

from crawlproj.notify.targets import key_of
from crawlproj.store.database import Database, batch


class Subscriber(NamedTuple):
    """A feed's subscriber, with the state of its deliveries."""

    subscriber_id: int
    feed_id: int
    target: str
    waiting: int
    error: str | None
    """Why its last delivery failed."""
    set_aside: int


class SiteSubscriber(NamedTuple):
    """A subscriber to a site's digests. `told_to` is the last change that it was sent."""

    subscriber_id: int
    site: str
    told_to: int | None
    site_id: int
    target: str
    is_of_rows: bool
    """It hears only of the rows of a watch list that name its target."""
    knows_of_outage: bool
    """It has been told that those cannot be reached."""


def subscribe(db: Database, feed_id: int, target: str) -> None:
    """Adds a subscriber, who hears of the entries that come from now on."""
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
    waiting = f"{of_subscriber} AND NOT is_set_aside"
    return db.rows(
        Subscriber,
        f"""SELECT subscriber_id, feed_id, target, (SELECT count(*) {waiting}),
            (SELECT max(error) {waiting}), (SELECT count(*) {of_subscriber} AND is_set_aside)
        FROM subscribers WHERE {"feed_id IS NOT NULL" if feed_id is None else "feed_id = :id"}
        ORDER BY subscriber_id""",
        id=feed_id,
    )


def set_site_subscriber(db: Database, site_id: int, target: str) -> None:
    """Sets where a site's digests go. An empty target ends them, and a new one gets those still unsent."""
    old = next(iter(site_subscribers(db, [site_id])), None)
    if old and not target:
        _remove(db, old)
    elif old and old.target != target:
        _redirect(db, old, target)
    elif target and not old:
        _add(db, site_id, target, is_of_rows=False)


def set_row_subscribers(db: Database, site_id: int, former_keys: Mapping[str, set[str | None]]) -> None:
    """Sets the targets of a list's rows, each of which comes with the keys that its rows had before.

    A target that takes another's place, as when a typo is corrected, gets the digests that are still unsent.
    """
    old = [each for each in site_subscribers(db, [site_id], with_rows=True) if each.is_of_rows]
    dropped = {key_of(each.target): each for each in old if each.target not in former_keys}
    for target in sorted(former_keys.keys() - {each.target for each in old}):
        if replaced := next((dropped.pop(key) for key in former_keys[target] if key in dropped), None):
            _redirect(db, replaced, target)
        else:
            _add(db, site_id, target, is_of_rows=True)
    for subscriber in dropped.values():
        _remove(db, subscriber)


def site_subscribers(db: Database, site_ids: list[int], *, with_rows: bool = False) -> list[SiteSubscriber]:
    """The sites' own subscribers, each before those of its rows if these are wanted too."""
    return db.rows(
        SiteSubscriber,
        f"""SELECT subscriber_id, name, told_to, site_id, target, is_of_rows, knows_of_outage
        FROM subscribers JOIN sites USING (site_id)
        WHERE site_id IN {batch("ids", "id")} AND (:with_rows OR NOT is_of_rows)
        ORDER BY site_id, is_of_rows, subscriber_id""",
        ids=site_ids,
        with_rows=with_rows,
    )


def set_knows_of_outage(db: Database, subscriber: SiteSubscriber, *, knows: bool) -> None:
    update = "UPDATE subscribers SET knows_of_outage = :knows WHERE subscriber_id = :id"
    db.run(update, id=subscriber.subscriber_id, knows=knows)


def _add(db: Database, site_id: int, target: str, *, is_of_rows: bool) -> None:
    db.run(
        """INSERT INTO subscribers (site_id, target, is_of_rows, told_to) VALUES (:site, :target, :of_rows, (
            SELECT (SELECT coalesce(max(seq), 0) FROM changes) FROM run_sites JOIN runs USING (run_id)
            WHERE site_id = :site AND finished_at IS NOT NULL LIMIT 1))""",
        site=site_id,
        target=target,
        of_rows=is_of_rows,
    )


def _redirect(db: Database, subscriber: SiteSubscriber, target: str) -> None:
    key = subscriber.subscriber_id
    db.run(
        "UPDATE outbox SET is_set_aside = false, attempts = 0, reached = NULL WHERE subscriber_id = :id",
        id=key,
    )
    db.run("UPDATE subscribers SET target = :target WHERE subscriber_id = :id", id=key, target=target)


def _remove(db: Database, subscriber: SiteSubscriber) -> None:
    db.run("DELETE FROM subscribers WHERE subscriber_id = :id", id=subscriber.subscriber_id)


def advance(db: Database, subscriber: SiteSubscriber, seq: int) -> bool:
    """Notes that a digest reaches to `seq`. Returns False if an overlapping run has done so first."""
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
