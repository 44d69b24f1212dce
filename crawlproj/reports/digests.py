"""A site's changes as one message."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile
from operator import eq
from typing import NamedTuple

from crawlproj.reports.archive import Archive
from crawlproj.reports.diffs import diff_of_change
from crawlproj.rules.changes import Kind
from crawlproj.store.changes import Change, between, read_changes
from crawlproj.text import one_line

_MOST_LISTED = 200
_MOST_DIFFS = 20
_LINES_OF_A_DIFF = 8
_LONGEST_LINE = 200
_LEAD = 60


class Digest(NamedTuple):
    title: str
    text: str


def digest_of(archive: Archive, site: str, after_seq: int, to_seq: int) -> Digest | None:
    """The list comes before the diffs, so that it survives a cut."""
    counts: Counter[str] = Counter()
    listed: list[Change] = []
    for change in read_changes(archive.db, between(after_seq, to_seq), site):
        counts[change.kind] += 1
        if len(listed) < _MOST_LISTED:
            listed.append(change)
    if not listed:
        return None
    lines = [
        f"{change.kind} {change.url} {one_line(change.note, _LONGEST_LINE)}".rstrip() for change in listed
    ]
    if unlisted := counts.total() - len(listed):
        lines.append(f"and {unlisted:,} more")
    for change in islice((each for each in listed if each.kind == Kind.CHANGED), _MOST_DIFFS):
        lines += ["", change.url, *short_diff(archive, change)]
    summary = ", ".join(f"{counts[kind]:,} {kind}" for kind in Kind if counts[kind])
    return Digest(one_line(f"{summary}: {site}", _LONGEST_LINE), "\n".join(lines))


def short_diff(archive: Archive, change: Change) -> list[str]:
    return list(islice(_edited_lines(archive, change), _LINES_OF_A_DIFF))


def _edited_lines(archive: Archive, change: Change) -> Iterator[str]:
    if (diff := diff_of_change(archive, change)) is None:
        return
    for passage in (passage for hunk in diff.hunks for passage in hunk.passages):
        start = _start_of_edit(passage.removed, passage.added)
        for sign, lines in (("-", passage.removed), ("+", passage.added)):
            shown = [f"…{lines[0][start:]}", *lines[1:]] if start else lines
            yield from (sign + one_line(line, _LONGEST_LINE) for line in shown[: _LINES_OF_A_DIFF // 2])
    if diff.remark:
        yield diff.remark


def _start_of_edit(removed: list[str], added: list[str]) -> int:
    """In a long paragraph, the edit may lie beyond what is shown."""
    if not (removed and added):
        return 0
    alike = sum(takewhile(bool, map(eq, removed[0], added[0])))
    return alike - _LEAD if alike > _LONGEST_LINE - _LEAD else 0
