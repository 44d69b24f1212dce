"""The SQL for the queue of feed entries and digests. A message leaves it only once it is delivered."""

import json
from collections.abc import Collection, Mapping
from typing import NamedTuple

from crawlproj.notify.targets import GATEWAY_PREFIX
from crawlproj.store.database import Database, batch
from crawlproj.store.heartbeats import IS_UNCLAIMED


class Message(NamedTuple):
    """A feed entry or a digest that waits for one subscriber."""

    message_id: int
    target: str
    attempts: int
    title: str
    link: str | None
    text: str
    feed_name: str | None
    """None for a digest, as are those down to `enclosure`."""
    feed_title: str | None
    feed_url: str | None
    published: float | None
    author: str | None
    categories: str | None
    enclosure: str | None
    fields: str | None
    """JSON: what a webhook gets beside a digest's text."""
    reached: str | None
    """JSON: those of the target's recipients that have it already."""


class Recipient(NamedTuple):
    """A subscriber that has messages waiting."""

    subscriber_id: int
    target: str


def post_entries(db: Database, feed_id: int | None, *, after_id: int = 0, since: float = 0) -> int:
    """Queues for each subscriber the entries that were news to it and are not waiting already.

    One that was set aside waits again.
    """
    return db.run(
        f"""INSERT INTO outbox (subscriber_id, entry_id)
        SELECT subscriber_id, entry_id FROM subscribers JOIN entries USING (feed_id)
        WHERE {"true" if feed_id is None else "feed_id = :feed"} AND is_news AND new_at >= :since
            AND entry_id > :after AND entry_id > told_to
        ORDER BY entry_id ON CONFLICT (subscriber_id, entry_id)
        DO UPDATE SET is_set_aside = false, attempts = 0, error = NULL WHERE outbox.is_set_aside""",
        feed=feed_id,
        after=after_id,
        since=since,
    )


def post(
    db: Database, subscriber_id: int, title: str, text: str, fields: Mapping[str, object] | None = None
) -> None:
    db.run(
        "INSERT INTO outbox (subscriber_id, title, text, fields) VALUES (:id, :title, :text, :fields)",
        id=subscriber_id,
        title=title,
        text=text,
        fields=json.dumps(fields) if fields else None,
    )


def recipients(db: Database, *, of_gateway: bool, site_ids: list[int] | None = None) -> list[Recipient]:
    """The subscribers that have messages waiting, and that no living process is serving."""
    return db.rows(
        Recipient,
        f"""SELECT subscriber_id, target FROM subscribers
        WHERE EXISTS (
            SELECT 1 FROM outbox WHERE outbox.subscriber_id = subscribers.subscriber_id AND NOT is_set_aside)
        AND {IS_UNCLAIMED} AND target {"" if of_gateway else "NOT"} LIKE '{GATEWAY_PREFIX}%'
        AND {"true" if site_ids is None else f"site_id IN {batch('sites', 'id')}"}""",
        sites=site_ids,
    )


def claim(db: Database, subscriber_id: int, worker_id: int) -> bool:
    update = f"UPDATE subscribers SET claimed_by = :me WHERE subscriber_id = :id AND {IS_UNCLAIMED}"
    return db.run(update, id=subscriber_id, me=worker_id) > 0


def release(db: Database, subscriber_id: int, worker_id: int) -> None:
    update = "UPDATE subscribers SET claimed_by = NULL WHERE subscriber_id = :id AND claimed_by = :me"
    db.run(update, id=subscriber_id, me=worker_id)


def next_message(db: Database, subscriber_id: int, worker_id: int, skipped: list[int]) -> Message | None:
    """A subscriber's next message. There is none for a worker that has lost its claim."""
    return db.row(
        Message,
        f"""SELECT message_id, target, attempts, coalesce(outbox.title, entries.title, ''), link,
            coalesce(text, summary), name, coalesce(feeds.title, own_title, feeds.url), feeds.url,
            published, author, categories, enclosure, fields, reached
        FROM (
            SELECT * FROM outbox WHERE subscriber_id = :id AND NOT is_set_aside
                AND message_id NOT IN {batch("skipped", "id")}
            ORDER BY entry_id, message_id LIMIT 1
        ) AS outbox JOIN subscribers USING (subscriber_id) LEFT JOIN entries USING (entry_id)
        LEFT JOIN feeds ON feeds.feed_id = entries.feed_id
        WHERE subscribers.claimed_by = :me AND EXISTS (SELECT 1 FROM workers WHERE worker_id = :me)""",
        id=subscriber_id,
        me=worker_id,
        skipped=skipped,
    )


def mark_sent(db: Database, message_id: int) -> None:
    """Removes a message, whoever has the claim by now: it has arrived, and must not be sent again."""
    db.run("DELETE FROM outbox WHERE message_id = :id", id=message_id)


def mark_reached(db: Database, message_id: int, reached: Collection[str]) -> None:
    update = "UPDATE outbox SET reached = :reached WHERE message_id = :id"
    db.run(update, id=message_id, reached=json.dumps(sorted(reached)))


def set_aside(db: Database, message_id: int) -> None:
    db.run("UPDATE outbox SET is_set_aside = true WHERE message_id = :id", id=message_id)


def mark_failed(db: Database, message_id: int, worker_id: int, error: str) -> None:
    db.run(
        """UPDATE outbox SET attempts = attempts + 1, error = :error WHERE message_id = :id
        AND (SELECT claimed_by FROM subscribers WHERE subscriber_id = outbox.subscriber_id) = :me""",
        me=worker_id,
        id=message_id,
        error=error,
    )
