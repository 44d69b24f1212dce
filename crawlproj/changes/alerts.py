"""Decides which of a site's changes one subscriber is sent, and why. It never touches the change log."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from crawlproj.changes.alert_rules import NO_NUMBER, AlertState, flip_window, reasons_for_text
from crawlproj.changes.alert_states import AlertStates, StateKey
from crawlproj.changes.diffs import template_edits
from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import Change, between, read_changes
from crawlproj.changes.reader import StoreReader
from crawlproj.changes.versions import Snapshot, stored_snapshot, versions_of
from crawlproj.common.text import short_hash
from crawlproj.content import pool
from crawlproj.content.amounts import number_of
from crawlproj.content.blocks import JOINT, text_of, words_of
from crawlproj.content.conditions import Condition
from crawlproj.content.document import Document
from crawlproj.content.ignored_text import time_limit
from crawlproj.content.offers import is_offer
from crawlproj.content.template import NO_TEMPLATE, Template
from crawlproj.sites.registry import Site
from crawlproj.sites.watches import Watch

_UNREADABLE = "alert_if could not be checked, as a version has no text or is no longer stored"
_TOO_SLOW = "alert_if could not be checked, as its regular expression takes too long"


class Alert(NamedTuple):
    """Something to tell of a page."""

    url: str
    name: str | None
    """That of its row in a watch list."""
    reasons: list[str]
    change: Change | None
    """None: the page has no change of its own in the log."""


class _Page:
    """A version's content, as conditions read it."""

    def __init__(self, document: Document, template: Template = NO_TEMPLATE, digest: str = "") -> None:
        self.has_text = document.blocks is not None
        self._document, self._digest = document, digest
        parts = template.divide(document)
        self._indexes = parts.title + parts.content
        self._blocks = [(document.blocks or [])[at] for at in self._indexes]

    @cached_property
    def hash(self) -> str:
        return short_hash(" ".join(map(words_of, self._blocks))) if self.has_text else self._digest

    @property
    def lines(self) -> list[str]:
        return [text_of(block.replace(JOINT, " ")) for block in self._blocks]

    def number(self, watch: Watch) -> Decimal | None:
        is_selected = bool(watch.filter.select or watch.filter.select_json)
        return number_of(self._document, self._indexes, is_selected=is_selected)


class Alerts:
    """One subscriber's alerts. Give it changes in the order of the log. It only reads the store."""

    def __init__(self, reader: StoreReader, site: Site, subscriber_id: int) -> None:
        self.states = AlertStates(reader.db, site, subscriber_id)
        self._reader, self._db, self._site = reader, reader.db, site
        self._too_slow: set[tuple[Condition, ...]] = set()

    def of_change(self, change: Change, watches: list[Watch]) -> Alert | None:
        """The alert for a change, if any of the subscriber's watches of its page wants one."""
        judged = [(watch, self._reasons(change, watch)) for watch in watches]
        if not (wanted := [(watch, reasons) for watch, reasons in judged if reasons is not None]):
            return None
        names = dict.fromkeys(watch.name for watch, _ in wanted if watch.name)
        reasons = dict.fromkeys(reason for _, each in wanted for reason in each)
        return Alert(change.url, ", ".join(names) or None, list(reasons), change)

    def of_start_pages(self, watches: list[tuple[str, Watch]], *, has_shared_edit: bool) -> Iterator[Alert]:
        """Tests the pages that the user named, where no change of their own would have it done.

        That is when a condition is new, and when an edit was logged as the whole site's.
        """
        known = self.states.stored_keys() if watches else set()
        for url, watch in watches:
            key = StateKey(url, watch.key)
            is_new = watch.reads_number and key not in known
            if not (is_new or has_shared_edit) or not (snapshot := stored_snapshot(self._db, url)):
                continue
            state, page = self.states.get(key), self._page(url, snapshot, watch)
            reasons = self._shared_reasons(url, watch, state, page) if has_shared_edit else []
            if watch.reads_number and not state.has_read_number:
                state.start_from(page.number(watch))
                reasons += [NO_NUMBER] * (state.number is None)
            if reasons:
                yield Alert(url, watch.name, reasons, None)

    def of_settled_pages(self, now: float) -> Iterator[Alert]:
        """The last edits of pages that have stopped flipping, so that the outcome is known."""
        for key in self.states.settled(now):
            state = self.states.get(key)
            seq, reasons = state.withheld_seq or 0, state.settle()
            watch = next((each for each in self._site.watches_of(key.url) if each.key == key.watch), None)
            for change in list(read_changes(self._db, between(seq - 1, seq), self._site.name)):
                if watch:
                    yield Alert(key.url, watch.name, reasons, change)

    def _reasons(self, change: Change, watch: Watch) -> list[str] | None:
        """Why a change is sent, which needs no words if there is no condition. None: it is not sent."""
        if change.kind == Kind.CHANGED:
            return self._reasons_for_edit(change, watch)
        if not watch.conditions:
            return []
        if change.kind == Kind.NEW:
            return self._reasons_for_new_page(change, watch) or None
        if change.kind == Kind.TEMPLATE:
            return self._reasons_for_template(change, watch) or None
        # The watch has broken or recovered, unless this is a link that never led to a page.
        return [] if self._is_start(change.url) or stored_snapshot(self._db, change.url) else None

    def _reasons_for_edit(self, change: Change, watch: Watch) -> list[str] | None:
        versions = {each.number: each.snapshot for each in versions_of(self._db, change.url)}
        if change.version not in versions or (change.base and change.base not in versions):
            return [_UNREADABLE] * bool(watch.conditions)
        old, new = (
            self._page(change.url, versions.get(at or 0), watch) for at in (change.base, change.version)
        )
        if old.hash == new.hash and len(self._site.watches_of(change.url)) > 1:
            # The edit lies in the part that another row selects.
            return None
        state = self.states.get(StateKey(change.url, watch.key))
        is_flip = state.note_edit(old.hash, new.hash, change.time, flip_window(watch.max_age))
        reasons = self._met(change.url, watch, state, old, new)
        if watch.conditions and not reasons:
            return None
        return state.reasons_for_flip(change.seq, reasons) if is_flip else reasons

    def _reasons_for_new_page(self, change: Change, watch: Watch) -> list[str]:
        versions = (each.snapshot for each in versions_of(self._db, change.url))
        first = next(versions, None) or stored_snapshot(self._db, change.url)
        if not (page := self._page(change.url, first, watch)).has_text:
            return []
        state = self.states.get(StateKey(change.url, watch.key))
        return self._met(change.url, watch, state, _Page(Document([])), page)

    def _reasons_for_template(self, change: Change, watch: Watch) -> list[str]:
        """Tests the lines that many pages share. Of their numbers, only a price counts."""
        reasons = []
        for edit in template_edits(self._db, change):
            if self._is_start(edit.url):
                continue
            reasons += self._text_reasons(watch, edit.removed, edit.added)
            offers = [list(filter(is_offer, lines)) for lines in (edit.removed, edit.added)]
            old, new = (number_of(Document(each), [*range(len(each))], is_selected=False) for each in offers)
            if old is not None and new is not None:
                state = AlertState()
                state.start_from(old)
                reasons += state.reasons_for_number(watch.conditions, new)
        return reasons

    def _shared_reasons(self, url: str, watch: Watch, state: AlertState, page: _Page) -> list[str]:
        """The conditions that a page has come to meet since its last version."""
        reasons = []
        if versions := versions_of(self._db, url):
            matches = self._text_reasons(
                watch, self._page(url, versions[-1].snapshot, watch).lines, page.lines
            )
            reasons = [each for each in matches if each not in state.shared_matches]
            state.shared_matches = matches
        if state.has_read_number:
            reasons += state.reasons_for_number(watch.conditions, page.number(watch))
        return reasons

    def _met(self, url: str, watch: Watch, state: AlertState, old: _Page, new: _Page) -> list[str]:
        if not watch.conditions:
            return []
        if not (old.has_text and new.has_text):
            return [_UNREADABLE]
        reasons = self._text_reasons(watch, old.lines, new.lines)
        if watch.reads_number:
            if is_first := not state.has_read_number:
                state.start_from(old.number(watch))
            reasons += state.reasons_for_number(watch.conditions, new.number(watch))
            # Most pages of a whole site have no number, and need none.
            if is_first and state.reference is None and self._is_start(url):
                reasons.append(NO_NUMBER)
        return reasons

    def _text_reasons(self, watch: Watch, old: list[str], new: list[str]) -> list[str]:
        if old == new or not (patterns := tuple(each for each in watch.conditions if each.number is None)):
            return []
        if patterns not in self._too_slow:
            if (reasons := pool.submit(_search, patterns, old, new).result()) is not None:
                return reasons
            self._too_slow.add(patterns)
        return [_TOO_SLOW]

    def _page(self, url: str, snapshot: Snapshot | None, watch: Watch) -> _Page:
        if snapshot is None:
            return _Page(Document([]))
        own_filter = self._site.with_ignored_parts(url, watch.filter)
        view = self._reader.view_of(url, self._site)._replace(filter=own_filter)
        return _Page(self._reader.document(url, snapshot, view), view.template, snapshot.digest)

    def _is_start(self, url: str) -> bool:
        return self._site.scope.starts_at(url)


def _search(conditions: tuple[Condition, ...], old: list[str], new: list[str]) -> list[str]:
    """It runs in the pool, as only a process's main thread can be interrupted."""
    with time_limit():
        return reasons_for_text(conditions, old, new)
