"""`notify=`: a site's changes as one message after each run."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile
from operator import eq
from typing import NamedTuple

from scrapy.crawler import Crawler

from crawlproj.changes.diffs import diff_of_change
from crawlproj.changes.kinds import WITH_DIFFS, Kind
from crawlproj.changes.log import Change, between, last_seq, read_changes
from crawlproj.changes.reader import StoreReader
from crawlproj.common.text import one_line
from crawlproj.common.times import iso_time
from crawlproj.extensions.exit_status import ExitStatus
from crawlproj.notify import outbox, subscribers
from crawlproj.notify.apprise_channel import AppriseChannel
from crawlproj.notify.sender import Sender
from crawlproj.notify.subscribers import SiteSubscriber
from crawlproj.store.database import Database
from crawlproj.store.heartbeats import Heartbeat
from crawlproj.store.thread import StoreThread

_MOST_LISTED = 200
_MOST_DIFFS = 20
_LINES_OF_A_DIFF = 8
_LONGEST_LINE = 200
_LEAD = 60

_TICK_SECONDS = 0.1


class Digest(NamedTuple):
    """The title and the text of such a message, and the fields that a webhook gets beside them."""

    title: str
    text: str
    fields: dict[str, object]


async def send_digests(crawler: Crawler, site_ids: list[int]) -> None:
    """Queues a digest for each of these sites that has a subscriber and changes, and sends what waits."""
    store = StoreThread.of(crawler)
    found = await store.read(subscribers.site_subscribers, store.db, site_ids)
    for subscriber in found:
        seq, digest = await store.read(_unsent_changes, store.db, subscriber)
        await store.transact(_queue, store.db, subscriber, seq, digest)
    if not found:
        return
    heartbeat = await store.transact(Heartbeat, store.db, None, store.now())
    sender = Sender(store, heartbeat.worker_id, AppriseChannel(), retries=False)
    while True:
        await store.transact(heartbeat.beat, store.now())
        await sender.start(site_ids)
        if not (sender.is_busy or heartbeat.is_waiting_for_others):
            break
        await asyncio.sleep(_TICK_SECONDS)
    await store.transact(heartbeat.stop)
    for failure in sender.failures:
        ExitStatus.of(crawler).mark_incomplete(failure)


def digest_of(reader: StoreReader, site: str, after_seq: int, to_seq: int) -> Digest | None:
    """The digest of a site's changes. The list comes before the diffs, so that it survives a cut."""
    counts: Counter[str] = Counter()
    listed: list[Change] = []
    for change in read_changes(reader.db, between(after_seq, to_seq), site, edits_first=True):
        counts[change.kind] += 1
        if len(listed) < _MOST_LISTED or change.kind == Kind.TEMPLATE:
            listed.append(change)
    if not listed:
        return None
    lines = [
        f"{change.kind} {change.url} {one_line(change.note, _LONGEST_LINE)}".rstrip() for change in listed
    ]
    if unlisted := counts.total() - len(listed):
        lines.append(f"and {unlisted:,} more")
    for change in islice((each for each in listed if each.kind in WITH_DIFFS), _MOST_DIFFS):
        lines += [
            "",
            "The template" if change.kind == Kind.TEMPLATE else change.url,
            *short_diff(reader, change),
        ]
    summary = ", ".join(f"{counts[kind]:,} {kind}" for kind in Kind if counts[kind])
    fields = {"site": site, "changes": list(map(_row_of, listed)), "unlisted": unlisted}
    return Digest(one_line(f"{summary}: {site}", _LONGEST_LINE), "\n".join(lines), fields)


def _row_of(change: Change) -> dict[str, object]:
    names = ("seq", "kind", "url", "status_code", "detail", "excerpt")
    return {"time": iso_time(change.time), **{name: getattr(change, name) for name in names}}


def short_diff(reader: StoreReader, change: Change) -> list[str]:
    return list(islice(_edited_lines(reader, change), _LINES_OF_A_DIFF))


def _edited_lines(reader: StoreReader, change: Change) -> Iterator[str]:
    if (diff := diff_of_change(reader, change)) is None:
        return
    for passage in (passage for hunk in diff.hunks for passage in hunk.passages):
        start = _start_of_edit(passage.removed, passage.added)
        for sign, lines in (("-", passage.removed), ("+", passage.added)):
            shown = [f"…{lines[0][start:]}", *lines[1:]] if start else lines
            yield from (sign + one_line(line, _LONGEST_LINE) for line in shown[: _LINES_OF_A_DIFF // 2])
    if diff.remark:
        yield diff.remark


def _start_of_edit(removed: list[str], added: list[str]) -> int:
    """Where to start showing a changed line. In a long paragraph, the edit may lie far from its start."""
    if not (removed and added):
        return 0
    alike = sum(takewhile(bool, map(eq, removed[0], added[0])))
    return alike - _LEAD if alike > _LONGEST_LINE - _LEAD else 0


def _unsent_changes(db: Database, subscriber: SiteSubscriber) -> tuple[int, Digest | None]:
    """The last change's number, and the digest up to it. A site's first run gets no digest."""
    seq = last_seq(db)
    if subscriber.told_to is None:
        return seq, None
    return seq, digest_of(StoreReader(db), subscriber.site, subscriber.told_to, seq)


def _queue(db: Database, subscriber: SiteSubscriber, seq: int, digest: Digest | None) -> None:
    if subscribers.advance(db, subscriber, seq) and digest:
        outbox.post(db, subscriber.subscriber_id, *digest)
