"""Unified diffs between versions of a page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import category

import orjson

from crawlproj.changes.alignment import Gap, gaps
from crawlproj.changes.edits import blocks_to_diff, say_the_same
from crawlproj.changes.kinds import Kind
from crawlproj.changes.log import Change, last_edit, stored_diff
from crawlproj.changes.reader import StoreReader, View
from crawlproj.changes.site_edits import ShownEdit
from crawlproj.changes.versions import Version, versions_of
from crawlproj.common.text import UNSPACED, counted
from crawlproj.common.times import iso_time
from crawlproj.content.blocks import Block, line_of, words_of
from crawlproj.content.document import Document
from crawlproj.sites.registry import Site
from crawlproj.store.database import Database

MarkedLine = list[tuple[str, bool]]
"""Its pieces, and whether each differs."""

_CONTEXT = 3
# Accents, and the vowel and tone marks of Indic scripts, Thai, Lao, Myanmar, Khmer and kana.
_MARKS = "".join(each for each in map(chr, range(0x300, 0x3100)) if category(each).startswith("M"))
_TOKEN = re.compile(rf"[{UNSPACED}][{_MARKS}]*|(?:[^\W{UNSPACED}][{_MARKS}]*)+|[^\S\n]+|.|\n")
"""A word, or one letter of a script without spaces. A mark stays with its letter."""


class Passage(NamedTuple):
    """Lines that stayed, then lines that gave way to others."""

    kept: list[str]
    removed: list[str]
    added: list[str]


class Hunk(NamedTuple):
    """Changes that lie close together, with the lines around them."""

    heading: str
    passages: list[Passage]


@dataclass(frozen=True, slots=True)
class Diff:
    """The differences between two versions of a page."""

    old_name: str
    new_name: str
    hunks: list[Hunk]
    remark: str | None = None
    """In place of hunks, for a difference that has no lines."""

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines())

    def lines(self) -> Iterator[str]:
        yield from (f"--- {self.old_name}", f"+++ {self.new_name}")
        for hunk in self.hunks:
            yield hunk.heading
            for passage in hunk.passages:
                yield from (mark + line for mark, lines in zip(" -+", passage, strict=True) for line in lines)
        if self.remark:
            yield self.remark


def diff_of_change(reader: StoreReader, change: Change) -> Diff | None:
    """A change's diff. There is none but for `changed` and `template`, or where a version was pruned."""
    if change.kind == Kind.TEMPLATE:
        return _template_diff(reader, change)
    if change.kind != Kind.CHANGED:
        return None
    versions = {version.number: version for version in versions_of(reader.db, change.url)}
    if change.version not in versions or (change.base is not None and change.base not in versions):
        return None
    view = reader.view_of(change.url, reader.sites.named(change.site))
    old, new = versions.get(change.base or 0), versions[change.version]
    same = Diff(*_names(change.url, old, new), [], "The text is the same under today's options.")
    return _diff(reader, change.url, old, new, view) or same


def change_json(reader: StoreReader, change: Change, *, with_diff: bool) -> dict[str, object]:
    """A change's row in `changes --json`."""
    row: dict[str, object] = {
        "seq": change.seq,
        "time": iso_time(change.time),
        "kind": change.kind,
        "url": change.url,
        "site": change.site,
        "status_code": change.status_code,
        "detail": change.detail,
        "excerpt": change.excerpt,
    }
    if with_diff:
        diff = diff_of_change(reader, change)
        row["diff"] = diff and diff.text
    return row


def last_diff(reader: StoreReader, url: str, site: Site | None) -> Diff | None:
    """The diff of a page's last change, or None if it has not changed since it was first stored."""
    if change := last_edit(reader.db, url, site.name if site else None):
        return diff_of_change(reader, change)
    # A site that has since been forgotten may have heard the change.
    versions = versions_of(reader.db, url)
    return _if_any(reader, url, versions[-2:], site)


def diff_since(reader: StoreReader, url: str, site: Site | None, time: float) -> Diff | None:
    """The diff against the version that was current at a time, or else against the oldest."""
    versions = versions_of(reader.db, url)
    first = max((index for index, version in enumerate(versions) if version.time <= time), default=0)
    return _if_any(reader, url, versions[first:], site)


def diff_between(reader: StoreReader, url: str, old: Version, new: Version) -> Diff | None:
    return _if_any(reader, url, [old, new], None)


def template_edits(db: Database, change: Change) -> list[ShownEdit]:
    return [ShownEdit(*each) for each in orjson.loads(stored_diff(db, change) or "[]")]


def marked_words(passage: Passage) -> tuple[list[MarkedLine], list[MarkedLine]]:
    """A passage's removed and added lines, with the words that differ marked."""
    old, new = (_TOKEN.findall("\n".join(lines)) for lines in (passage.removed, passage.added))
    found = gaps(old, new) if old and new else []
    return (
        _marked(old, [gap[:2] for gap in found]) if passage.removed else [],
        _marked(new, [gap[2:] for gap in found]) if passage.added else [],
    )


def hunks(old: list[str], new: list[str]) -> list[Hunk]:
    groups: list[list[Gap]] = []
    for gap in gaps(old, new):
        if groups and gap.old_start - groups[-1][-1].old_end <= 2 * _CONTEXT:
            groups[-1].append(gap)
        else:
            groups.append([gap])
    return [_hunk(old, new, group) for group in groups]


def _marked(tokens: list[str], spans: list[tuple[int, int]]) -> list[MarkedLine]:
    lines: list[MarkedLine] = [[]]
    position = 0
    for start, end in [*spans, (len(tokens), len(tokens))]:
        for piece, is_marked in ((tokens[position:start], False), (tokens[start:end], True)):
            first, *others = "".join(piece).split("\n")
            lines[-1].append((first, is_marked))
            lines += [[(text, is_marked)] for text in others]
        position = end
    return [[piece for piece in line if piece[0]] for line in lines]


def _if_any(reader: StoreReader, url: str, versions: list[Version], site: Site | None) -> Diff | None:
    if len(versions) < 2 or versions[0].digest == versions[-1].digest:
        return None
    return _diff(reader, url, versions[0], versions[-1], reader.view_of(url, site))


def _diff(reader: StoreReader, url: str, old: Version | None, new: Version, view: View) -> Diff | None:
    """The diff of two versions, or None if they read the same."""
    before, after = (
        reader.document(url, each.snapshot, view) if each else Document([]) for each in (old, new)
    )
    if before.blocks is None or after.blocks is None:
        sides = ", now ".join(dict.fromkeys([_described(old), _described(new)]))
        return Diff(*_names(url, old, new), [], f"The bytes differ: {sides}.")
    if say_the_same(before.blocks, after.blocks):
        return None
    found = hunks(*_lines(*blocks_to_diff(before, after, view.template)))
    return Diff(*_names(url, old, new), found, None if found else "Only the spacing differs.")


def _lines(old: list[Block], new: list[Block]) -> tuple[list[str], list[str]]:
    """The lines to diff. An old one that differs from a new one only by noise is given as that."""
    by_words = {words_of(block): block for block in set(new).difference(old)}
    alike = {block: by_words.get(words_of(block), block) for block in set(old).difference(new)}
    return [line_of(alike.get(block, block)) for block in old], list(map(line_of, new))


def _template_diff(reader: StoreReader, change: Change) -> Diff:
    """A hunk for each distinct edit, under the number of its pages and one of them."""
    edits = template_edits(reader.db, change)
    found = [
        Hunk(f"@@ {counted(each.pages, 'page')} @@ {each.url}", [Passage([], each.removed, each.added)])
        for each in edits
        if each.removed or each.added
    ]
    remark = "; ".join(each.excerpt for each in edits if not (each.removed or each.added))
    return Diff(
        change.site, f"{change.site}\t{iso_time(change.time)}", found, remark and f"{remark.capitalize()}."
    )


def _names(url: str, old: Version | None, new: Version) -> tuple[str, str]:
    return f"{url}\t{iso_time(old.time)}" if old else url, f"{url}\t{iso_time(new.time)}"


def _described(version: Version | None) -> str:
    if version is None:
        return "nothing"
    size = "unknown size" if version.size is None else f"{version.size:,} bytes"
    return f"{version.content_type or 'unknown type'} of {size}"


def _hunk(old: list[str], new: list[str], group: list[Gap]) -> Hunk:
    first, last = group[0], group[-1]
    lead, tail = min(_CONTEXT, first.old_start), min(_CONTEXT, len(old) - last.old_end)
    passages, kept_from = [], first.old_start - lead
    for gap in group:
        passages.append(
            Passage(
                old[kept_from : gap.old_start],
                old[gap.old_start : gap.old_end],
                new[gap.new_start : gap.new_end],
            )
        )
        kept_from = gap.old_end
    passages.append(Passage(old[kept_from : kept_from + tail], [], []))
    old_range = _range(first.old_start - lead, last.old_end + tail)
    return Hunk(f"@@ -{old_range} +{_range(first.new_start - lead, last.new_end + tail)} @@", passages)


def _range(start: int, end: int) -> str:
    """A range of lines in a hunk's heading. An empty one is named after the line before it."""
    return f"{start + (end > start)},{end - start}"
