"""Adds, edits and removes feeds, for the command line and the gateway's chat commands alike.

Each function runs in a transaction, and returns what it did in words. A `UsageError` comes before any write.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from crawlproj.common.text import counted, one_line, rough_duration, without_password
from crawlproj.common.urls import parse_address, spellings
from crawlproj.errors import UsageError
from crawlproj.feeds import registry
from crawlproj.feeds.credentials import edited
from crawlproj.feeds.opml import Outline
from crawlproj.feeds.registry import FeedRow, NewFeed
from crawlproj.feeds.schedule import DEFAULT_INTERVAL, parse_interval
from crawlproj.feeds.status import label_of
from crawlproj.notify import outbox, subscribers
from crawlproj.notify.targets import masked
from crawlproj.store.database import Database

_LONGEST_TEXT = 500


@dataclass(frozen=True, slots=True)
class Edits:
    """Changes to a feed. None leaves a value as it is, and an empty text brings the feed's own back."""

    interval: float | None = None
    title: str | None = None
    description: str | None = None
    targets: Sequence[str] = ()
    """Subscribers to add."""
    name: str | None = None
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Credentials, as they were typed. An empty one is to be forgotten."""


def find(db: Database, typed: str) -> FeedRow | None:
    """Finds a feed by its URL, the page that advertised it, or its name."""
    found = (registry.feed_id_of(db, text) for text in spellings(typed) if text.isprintable())
    feed_id = next(filter(None, found), None)
    return registry.feed_rows(db, time.time(), feed_id)[0] if feed_id else None


def meant_by(db: Database, typed: str) -> FeedRow:
    if feed := find(db, typed):
        return feed
    raise UsageError(f"no feed is known as {without_password(typed)}")


def add(db: Database, new: NewFeed, edits: Edits) -> str:
    """Adds a feed. A known one is edited, and keeps its password unless it is given another."""
    known = registry.feed_id_of(db, new.url) or registry.feed_id_of(db, new.typed_url)
    _check_name(db, edits.name, known)
    if known:
        edited(registry.stored_options(db, known), edits.options)
    feed_id = known or registry.add_feed(db, new, edits.title)
    if known and new.login:
        registry.set_columns(db, feed_id, login=new.login)
        registry.make_due(db, feed_id)
    if known and not registry.feed_id_of(db, new.typed_url):
        registry.set_columns(db, feed_id, typed_url=new.typed_url)
    return f"{'Updated' if known else 'Added'} {_edit(db, feed_id, edits)}"


def edit(db: Database, typed: str, edits: Edits) -> str:
    feed_id = meant_by(db, typed).feed_id
    _check_name(db, edits.name, feed_id)
    return f"Updated {_edit(db, feed_id, edits)}"


def edit_all(db: Database, edits: Edits) -> str:
    if (edits.name, edits.title, edits.description) != (None, None, None) or edits.options:
        raise UsageError("--all goes only with --every and --notify")
    feeds = registry.feed_rows(db, time.time())
    for feed in feeds:
        _apply(db, feed.feed_id, edits)
    return f"Updated {counted(len(feeds), 'feed')}."


def remove(db: Database, typed: str) -> str:
    feed = meant_by(db, typed)
    registry.remove_feed(db, feed.feed_id)
    return f"Removed {feed.url} with its entries and subscribers."


def remove_subscribers(db: Database, typed: str, targets: Sequence[str]) -> str:
    """Removes subscribers, each given in full or as `list` shows it."""
    feed = meant_by(db, typed)
    known = {
        name: each.target
        for each in subscribers.feed_subscribers(db, feed.feed_id)
        for name in (each.target, label_of(each))
    }
    if unknown := [target for target in targets if target not in known]:
        raise UsageError(f"{masked(unknown[0])} is no subscriber of {feed.url}")
    removed = sum(subscribers.unsubscribe(db, feed.feed_id, known[target]) for target in targets)
    return f"Removed {counted(removed, 'subscriber')} of {feed.url}"


def refresh(db: Database, typed: str | None) -> str:
    return f"Made {counted(registry.make_due(db, _id_of(db, typed)), 'feed')} due."


def purge(db: Database, typed: str | None, since: float | None) -> str:
    count = outbox.post_entries(db, _id_of(db, typed), since=since or 0)
    return f"{counted(count, 'message')} will be sent again."


def import_outlines(
    db: Database, outlines: Sequence[Outline], targets: Sequence[str] = ()
) -> tuple[str, list[str]]:
    """Adds the feeds that are not known yet, and subscribers to all. Also complains of each skipped one."""
    added, complaints = 0, []
    for outline in outlines:
        try:
            address = parse_address(outline.url)
            interval = parse_interval(outline.interval) if outline.interval else None
        except ValueError as error:
            complaints.append(f"Skipped {without_password(outline.url)[:200]}: {error}")
            continue
        if known := registry.feed_id_of(db, address.url):
            _apply(db, known, Edits(targets=targets))
        else:
            new = NewFeed(address.url, address.url, address.login)
            add(db, new, Edits(interval, outline.title, outline.description, targets))
            added += 1
    return (
        f"Added {counted(added, 'feed')}; {len(outlines) - added - len(complaints):,} known or repeated.",
        complaints,
    )


def outlines_of(db: Database) -> list[Outline]:
    return [
        Outline(
            feed.url,
            feed.title,
            feed.description,
            None if feed.interval == DEFAULT_INTERVAL else f"{feed.interval:.0f}s",
        )
        for feed in registry.feed_rows(db, time.time())
    ]


def _id_of(db: Database, typed: str | None) -> int | None:
    return None if typed is None else meant_by(db, typed).feed_id


def _check_name(db: Database, name: str | None, feed_id: int | None) -> None:
    if name and registry.feed_id_of(db, name) not in (None, feed_id):
        raise UsageError(f"another feed is named {name}")


def _apply(db: Database, feed_id: int, edits: Edits) -> None:
    if edits.options:
        options = edited(registry.stored_options(db, feed_id), edits.options)
        registry.set_columns(db, feed_id, options=options, etag=None, last_modified=None)
        registry.make_due(db, feed_id)
    if edits.name:
        registry.set_columns(db, feed_id, name=edits.name)
    texts = {"title": edits.title, "description": edits.description}
    registry.set_columns(
        db,
        feed_id,
        **{name: one_line(text, _LONGEST_TEXT) or None for name, text in texts.items() if text is not None},
    )
    if edits.interval is not None:
        registry.set_interval(db, feed_id, edits.interval)
    for target in edits.targets:
        subscribers.subscribe(db, feed_id, target)


def _edit(db: Database, feed_id: int, edits: Edits) -> str:
    _apply(db, feed_id, edits)
    (feed,) = registry.feed_rows(db, time.time(), feed_id)
    readers = counted(len(subscribers.feed_subscribers(db, feed_id)), "subscriber")
    return f"{feed.name}: {feed.url}, every {rough_duration(feed.interval)}, {readers}."
