"""Subscribers to a feed's entries or a site's changes: their SQL, and masking their targets' secrets."""

import re
from typing import NamedTuple

from crawlproj.common.secrets import hidden
from crawlproj.store.database import Database, batch

GATEWAY_PREFIX = "jid:"

# For most services even the host's place in the URL holds a token.
_OWN_SERVER = re.compile(r"(?:jsons?|forms?|xmls?|mailtos?|xmpps?)://", re.I)
_SCHEME = re.compile(r"[a-z0-9+]{1,20}://", re.I)
_HOST = re.compile(r"[a-z0-9.-]+(?::[0-9]+)?(?=[/?]|$)", re.I)
_KEY = re.compile(r"([?&;][^=&;]*(?:token|key|secret|auth|pass|sig|code|hash)[^=&;]*=)[^&;]{6,}", re.I)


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
    """The subscriber to a site's digests. `told_to` is the last change that it was sent."""

    subscriber_id: int
    site: str
    told_to: int | None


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
    db.run(
        """UPDATE outbox SET is_set_aside = false, attempts = 0, reached = NULL WHERE subscriber_id IN (
            SELECT subscriber_id FROM subscribers WHERE site_id = :site AND target != :target)""",
        site=site_id,
        target=target,
    )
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


def without_keys(url: str) -> str:
    return _KEY.sub(r"\1***", url)


def is_for_chat(target: str) -> bool:
    return not _OWN_SERVER.match(target)


def masked(target: str) -> str:
    if target.startswith(GATEWAY_PREFIX):
        return target
    scheme = _SCHEME.match(target)
    if scheme is None:
        return hidden(target)
    rest = target[scheme.end() :]
    # An @ further on may end a password that has a slash in it, or lie within an address.
    is_clear = not is_for_chat(target) and rest.count("@") == re.split("[/?]", rest)[0].count("@")
    host = _HOST.match(rest.rpartition("@")[2]) if is_clear else None
    return f"{scheme[0]}{f'{host[0]}/' if host else ''}***"
