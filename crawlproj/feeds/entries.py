"""The SQL for feed entries. Every entry that a feed has listed is kept, so that none is new twice."""

from typing import NamedTuple

from crawlproj.common.times import DAY
from crawlproj.feeds.matching import Traits, backlog, match_entries, oldest_first
from crawlproj.feeds.parser import Entry, Feed
from crawlproj.feeds.registry import set_columns
from crawlproj.notify import outbox
from crawlproj.store.database import Database, batch

_MOST_CANDIDATES = 5000
_COLUMNS = (*Entry._fields, "place")


class _Known(NamedTuple):
    entry_id: int
    guid: str | None
    place: str | None
    title: str | None
    published: float | None
    content: str | None


def store_entries(db: Database, feed_id: int, feed: Feed, now: float) -> list[tuple[Entry, bool]]:
    """Stores a poll's unknown entries and their messages.

    Returns those entries, oldest first, each with whether it is news.
    """
    is_first = db.value("SELECT digest IS NULL FROM feeds WHERE feed_id = :id", id=feed_id)
    set_columns(db, feed_id, own_title=feed.title, own_description=feed.description)
    listed = [entry.traits for entry in feed.entries]
    known = _candidates(db, feed_id, listed)
    pairs = match_entries([Traits(*row[1:]) for row in known], listed)
    _update(
        db, [(known[old], feed.entries[new]) for new, old in pairs.items() if known[old][1:] != listed[new]]
    )
    new = oldest_first(listed, [index for index in range(len(listed)) if index not in pairs])
    if not new:
        return []
    oldest = db.value(
        """SELECT coalesce((SELECT min(published) FROM entries WHERE feed_id = :id),
            CASE WHEN downloaded_at > :now THEN 0 ELSE downloaded_at - :day END)
        FROM feeds WHERE feed_id = :id""",
        id=feed_id,
        now=now,
        day=DAY,
    )
    no_news = set(new) if is_first else backlog(listed, new, oldest)
    added = [(feed.entries[index], index not in no_news) for index in new]
    _add(db, feed_id, added, now)
    return added


def _candidates(db: Database, feed_id: int, listed: list[Traits]) -> list[_Known]:
    names = ("guid", "place", "title", "content")
    is_alike = " OR ".join(f"{name} IN {batch(name, 'text')}" for name in names)
    stored = [_Known(0, *each) for each in listed]
    is_blank = " AND ".join(f"{name} IS NULL" for name in names)
    return db.rows(
        _Known,
        f"""SELECT {", ".join(_Known._fields)} FROM entries WHERE feed_id = :id AND ({is_alike} OR {is_blank})
        ORDER BY entry_id DESC LIMIT :limit""",
        id=feed_id,
        limit=_MOST_CANDIDATES + len(listed),
        **{name: list({getattr(each, name) for each in stored} - {None}) for name in names},
    )[::-1]


def _update(db: Database, edits: list[tuple[_Known, Entry]]) -> None:
    if edits:
        db.run(
            f"""UPDATE entries SET {", ".join(f"{name} = given.{name}" for name in _COLUMNS)}
            FROM (SELECT * FROM {batch("rows", "id", *_COLUMNS)} AS given LIMIT ALL) AS given
            WHERE entry_id = given.id""",
            rows=[(known.entry_id, *entry, entry.traits.link_key) for known, entry in edits],
        )


def _add(db: Database, feed_id: int, entries: list[tuple[Entry, bool]], now: float) -> None:
    before = db.value("SELECT coalesce(max(entry_id), 0) FROM entries")
    columns = ", ".join((*_COLUMNS, "is_news"))
    db.run(
        f"""INSERT INTO entries (feed_id, {columns}, new_at)
        SELECT :id, {columns}, CASE WHEN is_news THEN :now WHEN published <= :now THEN published END
        FROM {batch("rows", *_COLUMNS, "is_news")} AS given""",
        id=feed_id,
        now=now,
        rows=[(*entry, entry.traits.link_key, is_news) for entry, is_news in entries],
    )
    outbox.post_entries(db, feed_id, after_id=before)
