"""Changes as lists show them: with titles, edited words and unread marks, under their days."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import Change
from crawlproj.dashboard.context import RequestContext
from crawlproj.dashboard.cookies import ReadMarks, time_zone
from crawlproj.dashboard.names import page_names, site_labels
from crawlproj.dashboard.queries import ends_of_first_crawls

_EDITED_WORDS = re.compile(r"\[-(?P<del>.+?)-\]|\{\+(?P<ins>.+?)\+\}")
_MEANINGS: dict[str, str] = {
    Kind.NEW: "This URL gave a page for the first time.",
    Kind.CHANGED: "Its content has changed.",
    Kind.GONE: "This was a page, and now answers that it is not there.",
    Kind.MOVED: "This was a page, and now redirects.",
    Kind.BROKEN: "This link leads to no page, or has failed three visits in a row.",
    Kind.BACK: "This page answers again.",
    Kind.UNMATCHED: "The site's select used to match on this page, and now matches nothing.",
    Kind.TEMPLATE: "The same edit was made to many of the site's pages.",
}


class ListedChange(NamedTuple):
    """A change, with what a list says of it."""

    change: Change
    title: str | None
    site: str
    day: str
    clock: str
    is_unread: bool

    @property
    def meaning(self) -> str:
        return _MEANINGS[self.change.kind]

    @property
    def words(self) -> list[tuple[str, str | None]]:
        """Its note in pieces, each with `del`, `ins` or no tag."""
        note, done, pieces = self.change.note, 0, list[tuple[str, str | None]]()
        if note == str(self.change.status_code):
            return [(f"It answers {note}.", None)]
        for edit in _EDITED_WORDS.finditer(note) if self.change.excerpt else ():
            pieces += [(note[done : edit.start()], None), (edit["del"] or edit["ins"], edit.lastgroup)]
            done = edit.end()
        return [piece for piece in [*pieces, (note[done:], None)] if piece[0]]


def listed(context: RequestContext, changes: Sequence[Change]) -> list[ListedChange]:
    zone, marks = time_zone(context), ReadMarks.of(context)
    now = datetime.fromtimestamp(context.now, zone)
    titles = page_names(context, [(change.site, change.url) for change in changes])
    labels, first_crawls = site_labels(context.db), ends_of_first_crawls(context.db)
    rows = []
    for change, title in zip(changes, titles, strict=True):
        at, site = datetime.fromtimestamp(change.time, zone), labels.get(change.site, change.site)
        if change.kind == Kind.TEMPLATE:
            title = "Across the site"
        is_unread = change.seq > first_crawls.get(change.site, change.seq) and not marks.has(change.seq)
        rows.append(ListedChange(change, title, site, _day(at, now), f"{at:%H:%M}", is_unread))
    return rows


def _day(at: datetime, now: datetime) -> str:
    name = {timedelta(0): "Today", timedelta(1): "Yesterday"}.get(now.date() - at.date(), f"{at:%A}")
    return f"{name}, {at.day} {at:%B %Y}"
