"""Turns a passage of a change's diff into a part to ignore."""

from itertools import product

from crawlproj.changes.diffs import Passage, diff_of_change
from crawlproj.changes.documents import StoredPage
from crawlproj.changes.ignore_rules import POSITION, Rule, rule_for
from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import Change
from crawlproj.changes.reader import StoreReader
from crawlproj.changes.versions import stored_snapshot, versions_of
from crawlproj.common.text import one_line, short_hash
from crawlproj.content import pool
from crawlproj.errors import UsageError
from crawlproj.sites.ignored_parts import IgnoredPart
from crawlproj.sites.registry import Site

_MOST_LINES_APART = 6
_ALIKE = 0.6
"""Two lines that share more than this are one line, edited."""
_LONGEST_SAMPLE = 200


def key_of(passage: Passage) -> str:
    """What names a passage in its diff. Its number would change when another is ignored."""
    return short_hash(repr((passage.removed, passage.added)))


def pieces_of(passage: Passage) -> list[Passage]:
    """What can be ignored on its own. A counter next to a price must not take the price with it."""
    from rapidfuzz.distance import Indel  # Most commands need no diff.

    _, removed, added = passage
    if max(len(removed), len(added)) > _MOST_LINES_APART:
        return [Passage([], removed, added)]
    for old, new in product(range(len(removed)), range(len(added))):
        if Indel.normalized_similarity(removed[old][:_LONGEST_SAMPLE], added[new][:_LONGEST_SAMPLE]) > _ALIKE:
            return [
                *pieces_of(Passage([], removed[:old], added[:new])),
                Passage([], [removed[old]], [added[new]]),
                *pieces_of(Passage([], removed[old + 1 :], added[new + 1 :])),
            ]
    return [Passage([], removed, added)] if removed or added else []


def part_for(reader: StoreReader, site: Site, change: Change, key: str) -> IgnoredPart:
    """The part that covers a passage, which has yet to be stored. Raises UsageError."""
    heading, passage = _passage_with(reader, change, key)
    if is_site_wide := change.kind == Kind.TEMPLATE:
        # No versions are kept for such a change, but its heading names a page that has the edit.
        url = heading.rpartition(" ")[2]
        snapshots = [None, stored_snapshot(reader.db, url)]
    else:
        url, versions = (
            change.url,
            {each.number: each.snapshot for each in versions_of(reader.db, change.url)},
        )
        snapshots = [versions.get(number or 0) for number in (change.base, change.version)]
    view = reader.view_of(url, site)
    old, new = (each and reader.documents.source_of(StoredPage(url, each, view.filter)) for each in snapshots)
    if not new or not (old or is_site_wide):
        raise UsageError("the versions of this page that are needed are no longer stored")
    rule = pool.submit(rule_for, old or None, new, passage.removed, passage.added, view.template).result()
    if not isinstance(rule, Rule):
        raise UsageError(rule or "this page is too large to work out a rule for")
    sample = one_line(" ".join(passage.added or passage.removed), _LONGEST_SAMPLE)
    part = IgnoredPart(0, site.site_id, url, False, *rule, sample)
    return part._replace(is_site_wide=is_site_wide and (rule.is_anchored or suits_other_pages(part)))


def suits_other_pages(part: IgnoredPart) -> bool:
    """Whether it knows the part by a name or by words. At its position, another page has other things."""
    return POSITION not in (part.selector or "")


def _passage_with(reader: StoreReader, change: Change, key: str) -> tuple[str, Passage]:
    diff = diff_of_change(reader, change)
    for hunk in diff.hunks if diff else []:
        for piece in (piece for passage in hunk.passages for piece in pieces_of(passage)):
            if key_of(piece) == key:
                return hunk.heading, piece
    raise UsageError("this passage is no longer in the diff: it may be ignored already")
