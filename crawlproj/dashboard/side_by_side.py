"""A diff as rows of two cells."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from crawlproj.changes.diffs import Diff, MarkedLine, marked_words

_MOST_ROWS = 1000


class Row(NamedTuple):
    kind: str
    """gap, kept or edited."""
    old: MarkedLine | None = None
    new: MarkedLine | None = None


class Table(NamedTuple):
    rows: list[Row]
    is_cut: bool
    remark: str | None


def side_by_side(diff: Diff | None) -> Table | None:
    if diff is None:
        return None
    rows = list(islice(_rows(diff), _MOST_ROWS + 1))
    return Table(rows[:_MOST_ROWS], len(rows) > _MOST_ROWS, diff.remark)


def _rows(diff: Diff) -> Iterator[Row]:
    for number, hunk in enumerate(diff.hunks):
        if number:
            yield Row("gap")
        for passage in hunk.passages:
            yield from (Row("kept", [(line, False)], [(line, False)]) for line in passage.kept)
            shown = passage._replace(
                removed=passage.removed[: _MOST_ROWS + 1], added=passage.added[: _MOST_ROWS + 1]
            )
            yield from (Row("edited", *pair) for pair in zip_longest(*marked_words(shown)))
