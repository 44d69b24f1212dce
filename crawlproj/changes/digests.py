"""`notify=`: a site's changes as one message for each subscriber after each run."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, islice, takewhile
from operator import attrgetter, eq
from typing import NamedTuple

from scrapy.crawler import Crawler

from crawlproj.changes.alert_states import AlertStates
from crawlproj.changes.alerts import Alert, Alerts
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
from crawlproj.notify.targets import key_of
from crawlproj.sites.registry import Site
from crawlproj.sites.watches import Watch
from crawlproj.store.database import Database
from crawlproj.store.heartbeats import Heartbeat
from crawlproj.store.thread import StoreThread

_MOST_LISTED = 200
_MOST_DIFFS = 20
_LINES_OF_A_DIFF = 8
_LONGEST_LINE = 200
_LEAD = 60
_CHECKED = "checked"
"""In place of a kind, for an alert that stems from no change."""

_TICK_SECONDS = 0.1


class Digest(NamedTuple):
    """The title and the text of such a message, and the fields that a webhook gets beside them."""

    title: str
    text: str
    fields: dict[str, object]


class Unsent(NamedTuple):
    """A subscriber's digest of the changes up to `seq`, with the states that follow from them."""

    subscriber: SiteSubscriber
    seq: int
    digest: Digest | None
    states: AlertStates


async def send_digests(crawler: Crawler, site_ids: list[int]) -> None:
    """Queues a digest for each subscriber of these sites that has alerts, and sends what waits."""
    store = StoreThread.of(crawler)
    found = await store.read(subscribers.site_subscribers, store.db, site_ids, with_rows=True)
    for _, of_site in groupby(found, attrgetter("site_id")):
        unsent = await store.read(unsent_digests, store.db, list(of_site), store.now())
        await store.transact(queue_digests, store.db, unsent)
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


def unsent_digests(db: Database, of_site: list[SiteSubscriber], now: float) -> list[Unsent]:
    """The digests for one site's subscribers, from one pass over its changes. Its first run is no news."""
    reader, seq = StoreReader(db), last_seq(db)
    if (site := reader.sites.named(of_site[0].site)) is None:
        return []
    drafts = [_Draft(reader, site, each) for each in of_site]
    # A row that names the site's own target joins its digest.
    by_key: dict[str | None, _Draft] = {key_of(each.subscriber.target): each for each in reversed(drafts)}
    if not of_site[0].is_of_rows:
        by_key[None] = drafts[0]
    first = min((each.told_to for each in of_site if each.told_to is not None), default=seq)
    has_shared_edit = False
    for change in read_changes(db, between(first, seq), site.name):
        has_shared_edit |= (is_shared := change.kind == Kind.TEMPLATE)
        watches = _watches_of_template(site) if is_shared else site.watches_of(change.url)
        for draft in {by_key[each.target_key] for each in watches if each.target_key in by_key}:
            draft.consider(change, [each for each in watches if by_key.get(each.target_key) is draft])
    start_pages = defaultdict(list)
    for url in sorted(site.scope.entries if site.options.alert_if else site.watches):
        for watch in (each for each in site.watches_of(url) if each.conditions):
            start_pages[by_key.get(watch.target_key)].append((url, watch))
    for draft in drafts:
        draft.add(*draft.alerts.of_start_pages(start_pages[draft], has_shared_edit=has_shared_edit))
        draft.add(*draft.alerts.of_settled_pages(now))
    return [Unsent(each.subscriber, seq, each.digest(), each.alerts.states) for each in drafts]


def queue_digests(db: Database, unsent: list[Unsent]) -> None:
    """Puts digests into the outbox, unless an overlapping run has done so first. Call it in a transaction."""
    for subscriber, seq, digest, states in unsent:
        if subscribers.advance(db, subscriber, seq):
            states.save()
            if digest:
                outbox.post(db, subscriber.subscriber_id, *digest)


class _Draft:
    """One subscriber's digest, while its alerts are gathered. It keeps only as many as it can list."""

    def __init__(self, reader: StoreReader, site: Site, subscriber: SiteSubscriber) -> None:
        self.subscriber = subscriber
        self.alerts = Alerts(reader, site, subscriber.subscriber_id)
        self._reader, self._site = reader, site
        self._counts: Counter[str] = Counter()
        self._edits: list[Alert] = []
        self._others: list[Alert] = []
        self._templates: list[Alert] = []

    def consider(self, change: Change, watches: list[Watch]) -> None:
        told_to = self.subscriber.told_to
        if told_to is not None and change.seq > told_to and (alert := self.alerts.of_change(change, watches)):
            self.add(alert)

    def add(self, *alerts: Alert) -> None:
        groups: dict[str, list[Alert]] = {Kind.CHANGED: self._edits, Kind.TEMPLATE: self._templates}
        for alert in alerts:
            self._counts[_kind_of(alert)] += 1
            if len(group := groups.get(_kind_of(alert), self._others)) < _MOST_LISTED:
                group.append(alert)

    def digest(self) -> Digest | None:
        """The list comes before the diffs, so that it survives a cut."""
        if not (listed := (self._edits + self._others)[:_MOST_LISTED] + self._templates):
            return None
        lines = [line for alert in listed for line in _lines_of(alert)]
        if unlisted := self._counts.total() - len(listed):
            lines.append(f"and {unlisted:,} more")
        changes = (each.change for each in listed if each.change and each.change.kind in WITH_DIFFS)
        for change in islice(changes, _MOST_DIFFS):
            heading = "The template" if change.kind == Kind.TEMPLATE else change.url
            lines += ["", heading, *short_diff(self._reader, change)]
        fields = {"site": self._site.name, "changes": list(map(_row_of, listed)), "unlisted": unlisted}
        return Digest(one_line(self._title(listed), _LONGEST_LINE), "\n".join(lines), fields)

    def _title(self, listed: list[Alert]) -> str:
        is_of_rows = self.subscriber.is_of_rows or any(each.name for each in listed)
        names = (each.name or each.url for each in listed) if is_of_rows else [self._site.title]
        subject = ", ".join(dict.fromkeys(names))
        if len(listed) == 1 and listed[0].reasons:
            return f"{subject}: {listed[0].reasons[0]}"
        counts = self._counts
        summary = ", ".join(f"{counts[kind]:,} {kind}" for kind in (*Kind, _CHECKED) if counts[kind])
        return f"{summary}: {subject}"


def _watches_of_template(site: Site) -> list[Watch]:
    """The site's own watch, unless every row of a list has a target or conditions of its own."""
    own = Watch.of(site.options, {})
    rows = (each for url in site.scope.entries for each in site.watches_of(url))
    return [own] * any(each.conditions == own.conditions and not each.target_key for each in rows)


def _kind_of(alert: Alert) -> str:
    return alert.change.kind if alert.change else _CHECKED


def _lines_of(alert: Alert) -> list[str]:
    note = one_line(alert.change.note, _LONGEST_LINE) if alert.change else ""
    about = ": ".join(filter(None, [alert.name, one_line("; ".join(alert.reasons), 2 * _LONGEST_LINE)]))
    return [about] * bool(about) + [f"{_kind_of(alert)} {alert.url} {note}".rstrip()]


def _row_of(alert: Alert) -> dict[str, object]:
    change = alert.change
    logged = {name: change and getattr(change, name) for name in ("seq", "status_code", "detail", "excerpt")}
    own = {"kind": _kind_of(alert), "url": alert.url, "name": alert.name, "reasons": alert.reasons}
    return {"time": change and iso_time(change.time), **logged, **own}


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
