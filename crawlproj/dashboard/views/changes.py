"""The change log, and one change's diff as rows of two cells."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from crawlproj.changes.diffs import Diff, MarkedLine, Passage, diff_of_change, marked_words
from crawlproj.changes.ignoring import key_of, pieces_of
from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import last_seq
from crawlproj.common.times import parse_span
from crawlproj.dashboard.change_lists import listed
from crawlproj.dashboard.context import ROWS, RequestContext, found
from crawlproj.dashboard.cookies import ReadMarks
from crawlproj.dashboard.names import site_labels
from crawlproj.dashboard.paging import Screen, screen_of
from crawlproj.dashboard.queries import ChangeFilter, change_with_seq, count_changes, latest_changes, page_at

_UNREAD = "unread"
_SINCE = {
    _UNREAD: "unread only",
    "1h": "the last hour",
    "24h": "the last 24 hours",
    "7d": "the last 7 days",
    "30d": "the last 30 days",
}
_DIFF_ROWS = 1000


def listing(context: RequestContext) -> Response:
    db, marks, since = context.db, ReadMarks.of(context), context.text("since")
    chosen = chosen_filter(context)._replace(run_id=context.number("run"))
    if since == _UNREAD:
        chosen = unread_of(chosen, marks)
    elif since:
        chosen = chosen._replace(since=_moment(since, context.now))
    screen = screen_of(context, count_changes(db, chosen))
    return context.render(
        "changes.html",
        rows=listed(context, latest_changes(db, ROWS, chosen, screen.start)),
        screen=screen,
        kinds=list(Kind),
        spans={since: since} | _SINCE if since else _SINCE,
        labels=site_labels(db),
        unread=count_changes(db, unread_of(ChangeFilter(), marks)),
        newest=last_seq(db),
        parameters=filter_parameters(context),
        filter_words=filter_words(context),
    )


def one_change(context: RequestContext) -> Response:
    change = found(change_with_seq(context.db, found(context.number("id"))))
    response = context.render(
        "change.html",
        change=change,
        row=listed(context, [change])[0],
        page=page_at(context.db, change.url),
        table=side_by_side(context, diff_of_change(context.reader, change)),
    )
    return ReadMarks.of(context).with_opened(change.seq).saved_by(response, context)


def mark_as_read(context: RequestContext) -> Response:
    """Marks the changes up to the newest that the user was shown. It changes only a cookie."""
    marks = ReadMarks.of(context).with_all_up_to(found(context.number("to")))
    return marks.saved_by(RedirectResponse("/changes", 303), context)


def chosen_filter(context: RequestContext) -> ChangeFilter:
    """The part of the filter that the list and its Atom feed share."""
    site = context.site()
    return ChangeFilter(site.name if site else None, context.choice("kind", Kind), search=context.text("q"))


def filter_parameters(context: RequestContext) -> dict[str, str]:
    return {name: text for name in ("site", "kind", "q") if (text := context.text(name))}


def filter_words(context: RequestContext) -> str:
    """That filter in words, for a title."""
    site, kind, search = context.site(), context.text("kind"), context.text("q")
    parts = [
        f"in {site.title}" if site else "",
        kind and f"({kind})",
        search and f"with “{search}”",
    ]
    return " ".join(["Changes", *filter(None, parts)])


def unread_of(chosen: ChangeFilter, marks: ReadMarks) -> ChangeFilter:
    return chosen._replace(after=marks.up_to, without=marks.opened, only_news=True)


def _moment(text: str, now: float) -> float:
    try:
        return parse_span(text, now)[0]
    except ValueError as error:
        raise HTTPException(400, f"since: {error}") from None


class Row(NamedTuple):
    """One row of a side-by-side diff."""

    kind: str
    """gap, kept or edited."""
    old: MarkedLine | None = None
    new: MarkedLine | None = None
    key: str | None = None
    """In the last row of an edited passage: what names it to be ignored."""


class Table(NamedTuple):
    """One screen of a side-by-side diff."""

    rows: list[Row]
    screen: Screen
    remark: str | None


def side_by_side(context: RequestContext, diff: Diff | None) -> Table | None:
    if diff is None:
        return None
    passages = list(_passages(diff))
    screen = screen_of(context, sum(map(_height, passages)), "line", _DIFF_ROWS)
    rows, top = list[Row](), 0
    for passage in passages:
        if top < screen.end and top + _height(passage) > screen.start:
            rows += _rows(passage, slice(max(0, screen.start - top), screen.end - top))
        top += _height(passage)
    return Table(rows, screen, diff.remark)


def _passages(diff: Diff) -> Iterator[Passage | None]:
    """Passages that have either kept or edited lines, and None for the gap between two hunks."""
    for number, hunk in enumerate(diff.hunks):
        if number:
            yield None
        for passage in hunk.passages:
            yield from (Passage(passage.kept, [], []), *pieces_of(passage))


def _height(passage: Passage | None) -> int:
    return 1 if passage is None else max(map(len, passage))


def _rows(passage: Passage | None, shown: slice) -> Iterator[Row]:
    if passage is None:
        yield Row("gap")
        return
    key = key_of(passage) if shown.stop >= _height(passage) else None
    passage = Passage(*(lines[shown] for lines in passage))
    yield from (Row("kept", [(line, False)], [(line, False)]) for line in passage.kept)
    for number, (old, new) in enumerate(zip_longest(*marked_words(passage)), start=1):
        yield Row("edited", old, new, key if number == _height(passage) else None)


PAGES = {"/changes": listing, "/changes/read": mark_as_read, "/changes/{id}": one_change}
