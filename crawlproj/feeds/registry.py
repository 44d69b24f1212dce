"""The SQL for the list of feeds: their options, their claims and their polls."""

from typing import NamedTuple

from crawlproj.common.times import CLOCK_SLACK, DAY, HOUR
from crawlproj.feeds.schedule import DEFAULT_INTERVAL, names_for, next_poll
from crawlproj.fetching.validators import Validators
from crawlproj.store.database import Database, batch
from crawlproj.store.heartbeats import IS_UNCLAIMED

# Due times before any real one. A `refresh` during a poll turns the second back into the first.
_REFRESHED, _BEING_POLLED = 0, 1


class NewFeed(NamedTuple):
    """A feed to add."""

    url: str
    typed_url: str
    """What the user gave, which may be a page that advertises it."""
    login: str | None = None
    trusted: bool = True
    """It may be on a private network."""
    own_title: str | None = None
    own_description: str | None = None
    options: str | None = None


class DueFeed(NamedTuple):
    """A feed to poll, with all that its request needs."""

    feed_id: int
    url: str
    login: str | None
    trusted: bool
    etag: str | None = None
    last_modified: str | None = None
    downloaded_at: float = 0
    digest: str | None = None
    """The hash of the last body that was read well. None: there has been none."""
    asks_for_english: bool = False
    polled_at: float | None = None
    options: str | None = None
    """JSON: its credentials."""

    @property
    def validators(self) -> Validators:
        return Validators(self.etag, self.last_modified, self.downloaded_at, self.digest)


class FeedRow(NamedTuple):
    """A feed as reports show it."""

    feed_id: int
    url: str
    name: str
    title: str | None
    description: str | None
    interval: float
    polled_at: float | None
    error: str | None
    new_in_hour: int
    new_in_day: int


class _PollState(NamedTuple):
    polled_at: float | None
    interval: float
    failures: int


def feed_id_of(db: Database, url_or_name: str) -> int | None:
    found: int | None = db.value(
        """SELECT feed_id FROM feeds WHERE url = :text
        UNION ALL SELECT feed_id FROM feeds WHERE typed_url = :text
        UNION ALL SELECT feed_id FROM feeds WHERE name = :text""",
        text=url_or_name,
    )
    return found


def stored_options(db: Database, feed_id: int) -> str | None:
    options: str | None = db.value("SELECT options FROM feeds WHERE feed_id = :id", id=feed_id)
    return options


def count_feeds(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM feeds"))


def add_feed(db: Database, feed: NewFeed, title: str | None) -> int:
    def is_free(name: str) -> bool:
        return not db.value("SELECT 1 FROM feeds WHERE name = :name", name=name)

    names = names_for(title or feed.own_title, feed.url, db.last_id("feeds", "feed_id") + 1)
    columns = NewFeed._fields
    feed_id: int = db.value(
        f"""INSERT INTO feeds (name, every, {", ".join(columns)})
        VALUES (:name, :every, {", ".join(f":{column}" for column in columns)}) RETURNING feed_id""",
        name=next(filter(is_free, names)),
        every=DEFAULT_INTERVAL,
        **feed._asdict(),
    )
    return feed_id


def set_columns(db: Database, feed_id: int, **values: object) -> None:
    if values:
        changes = ", ".join(f"{name} = :{name}" for name in values)
        db.run(f"UPDATE feeds SET {changes} WHERE feed_id = :id", id=feed_id, **values)


def set_interval(db: Database, feed_id: int, interval: float) -> None:
    if state := _poll_state(db, feed_id):
        due_at = next_poll(state.polled_at, interval, state.failures)
        db.run(
            f"""UPDATE feeds SET every = :every,
                due_at = CASE WHEN due_at > {_BEING_POLLED} THEN :due_at ELSE due_at END
            WHERE feed_id = :id""",
            id=feed_id,
            every=interval,
            due_at=due_at,
        )


def make_due(db: Database, feed_id: int | None) -> int:
    return db.run(f"UPDATE feeds SET due_at = {_REFRESHED} WHERE :id IS NULL OR feed_id = :id", id=feed_id)


def remove_feed(db: Database, feed_id: int) -> None:
    for table in ("subscribers", "entries", "feeds"):
        db.run(f"DELETE FROM {table} WHERE feed_id = :id", id=feed_id)


def feed_rows(db: Database, now: float, feed_id: int | None = None) -> list[FeedRow]:
    new_since = (
        "(SELECT count(*) FROM entries WHERE feed_id = feeds.feed_id AND new_at > {} AND new_at <= :latest)"
    )
    return db.rows(
        FeedRow,
        f"""SELECT feed_id, url, name, coalesce(title, own_title), coalesce(description, own_description),
            every, polled_at, error, {new_since.format(":hour_ago")}, {new_since.format(":day_ago")}
        FROM feeds WHERE {"true" if feed_id is None else "feed_id = :id"} ORDER BY feed_id""",
        id=feed_id,
        hour_ago=now - HOUR,
        day_ago=now - DAY,
        latest=now + CLOCK_SLACK,
    )


def claim_due(db: Database, worker_id: int, due_by: float, now: float, limit: int) -> list[DueFeed]:
    """Claims the due feeds. So is one whose last poll lies in the future, as some clock was wrong."""
    feeds = db.rows(
        DueFeed,
        f"""SELECT {", ".join(DueFeed._fields)} FROM feeds
        WHERE (due_at <= :due_by OR polled_at > :latest) AND {IS_UNCLAIMED}
        ORDER BY due_at, feed_id LIMIT :limit""",
        due_by=due_by,
        latest=now + CLOCK_SLACK,
        limit=limit,
    )
    if feeds:
        db.run(
            f"""UPDATE feeds SET claimed_by = :me, due_at = {_BEING_POLLED}
            WHERE feed_id IN {batch("ids", "id")}""",
            me=worker_id,
            ids=[feed.feed_id for feed in feeds],
        )
    return feeds


def is_still_claimed(db: Database, feed: DueFeed, worker_id: int) -> bool:
    """Whether a worker has had a feed ever since it claimed it. Having claimed it again does not count."""
    query = "SELECT polled_at, every, failures FROM feeds WHERE feed_id = :id AND claimed_by = :me"
    state = db.row(_PollState, query, id=feed.feed_id, me=worker_id)
    return state is not None and state.polled_at == feed.polled_at


def end_poll(
    db: Database, feed_id: int, now: float, error: str | None, validators: Validators | None
) -> None:
    state = _poll_state(db, feed_id)
    assert state, "the caller holds its claim"
    failures = state.failures + 1 if error else 0
    was_refreshed = db.value(f"SELECT due_at = {_REFRESHED} FROM feeds WHERE feed_id = :id", id=feed_id)
    set_columns(
        db,
        feed_id,
        claimed_by=None,
        polled_at=now,
        due_at=now if was_refreshed else next_poll(now, state.interval, failures),
        failures=failures,
        error=error,
        **(validators._asdict() if validators else {}),
    )


def _poll_state(db: Database, feed_id: int) -> _PollState | None:
    return db.row(_PollState, "SELECT polled_at, every, failures FROM feeds WHERE feed_id = :id", id=feed_id)
