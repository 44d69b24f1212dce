"""The rules that find the edits between two documents, in their content and in their frame."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from crawlproj.changes.alignment import Gap, gaps
from crawlproj.common.text import one_line, short_hash, shortened
from crawlproj.content.blocks import EXACT, Block, line_of, words_of
from crawlproj.content.document import Document
from crawlproj.content.noise import figures_in, has_date, without_figures
from crawlproj.content.template import TOKEN, Parts, Template, path_to

_MOST_EDITS = 200
"""A page with more edits than this to its content has changed, whatever other pages did."""
_MOST_LINES = 100
_LONGEST_LINE = 1000
_LONGEST_TO_ALIGN = 200_000
_AROUND = 40
_SHORT_EDIT = 4
_TOKEN_OR_SPACING = re.compile(rf"{TOKEN.pattern}|\s+")


class Edit(NamedTuple):
    """Lines that gave way to others."""

    place: str
    """The path of the element, such as `body > div.footer > p:2`. It is empty in content that has no date."""
    removed: list[str]
    added: list[str]
    keys: list[str]
    """One for each run of words that differ. The same replacement on another page has the same key."""
    excerpt: str
    shape: str = ""
    """The new words, with `#` for each number or date."""
    figures: list[int] | None = None
    """Which of those differ, if nothing else does."""


NEW_LAYOUT = Edit("layout", [], [], ["layout"], "the layout changed, and the words did not")


class PageEdits(NamedTuple):
    """All edits between two bodies of one page."""

    content: list[Edit]
    frame: list[Edit]


class _Side:
    """One of the two documents."""

    def __init__(self, document: Document, template: Template, *, needs_content: bool) -> None:
        self.document = document
        self.blocks = document.blocks or []
        self.parts: Parts = template.divide(document, needs_content=needs_content)
        self._content = set(self.parts.content)

    def at(self, indexes: list[int]) -> list[Block]:
        return [self.blocks[at] for at in indexes]

    def places_at_ends(self, indexes: list[int]) -> list[str]:
        """Where a run of blocks starts and ends. Only what can become volatile needs a path."""
        ends = (
            at
            for at in dict.fromkeys(indexes[:1] + indexes[-1:])
            if at not in self._content or has_date(self.blocks[at])
        )
        return list(dict.fromkeys(path_to(self.document, at) for at in ends))


def edits_between(old_document: Document, new_document: Document, template: Template) -> PageEdits:
    """The edits between two documents that have text. Unless they say the same, there is at least one."""
    old, new = (_Side(each, template, needs_content=True) for each in (old_document, new_document))
    edits = _edits_between(old, new, template)
    if edits.content and template.places and not (old.parts.frame or new.parts.frame):
        # A page may hold nothing but frame. That counts as its content, but a date or a timer in it does not.
        old, new = (_Side(each, template, needs_content=False) for each in (old_document, new_document))
        in_frame = _edits_between(old, new, template)
        return in_frame if all(edit.figures for edit in in_frame.frame) else edits
    return edits


def _edits_between(old: _Side, new: _Side, template: Template) -> PageEdits:
    has_new_layout = old.parts.frame_elements.keys() != new.parts.frame_elements.keys()
    if say_the_same(old.blocks, new.blocks):
        return PageEdits([], [NEW_LAYOUT] * has_new_layout)
    content = list(islice(_edits(old, old.parts.content, new, new.parts.content), _MOST_EDITS + 1))
    if content and has_new_layout and not _content_differs_in_whole(old, new):
        content = []
    if content and _is_reordered(old.at(old.parts.content), new.at(new.parts.content)):
        content = [content[0]._replace(keys=["reordered"])]
    if len(content) > _MOST_EDITS:
        content = [edit._replace(keys=[]) for edit in content[:2]]
    frame = list(islice(_edits(old, old.parts.frame, new, new.parts.frame), _MOST_EDITS))
    title = list(_edits(old, old.parts.title, new, new.parts.title))
    if _is_title_edit_of_the_site(old.document.title, new.document.title, template):
        frame += title
    else:
        content += title
    # The pages differ, so if neither their contents nor their frames do, the frame has moved.
    return PageEdits(content, frame or [NEW_LAYOUT] * (has_new_layout or not content))


def excerpt_of(edits: Sequence[Edit]) -> str | None:
    """The first edited words, with a remark if other lines were edited too."""
    return edits[0].excerpt + " (and other edits)" * (len(edits) > 1) if edits else None


def blocks_to_diff(old: Document, new: Document, template: Template) -> tuple[list[Block], list[Block]]:
    """The blocks of two documents that a diff shows: their content, or all if that is the same."""
    start = int(
        _is_title_edit_of_the_site(old.title, new.title, template) and bool(old.elements and new.elements)
    )
    old_content, new_content = (template.content_of(each)[start:] for each in (old, new))
    return (
        (old.blocks or [], new.blocks or [])
        if say_the_same(old_content, new_content)
        else (old_content, new_content)
    )


def say_the_same(old: list[Block], new: list[Block]) -> bool:
    """Whether the words are the same, however they are broken into blocks."""
    start = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    pairs = zip(reversed(old[start:]), reversed(new[start:]), strict=False)
    end = next((at for at, pair in enumerate(pairs) if pair[0] != pair[1]), 0)
    # Words are read only as far as the first that differs.
    old_words, new_words = (_words(blocks[start : len(blocks) - end]) for blocks in (old, new))
    return old == new or all(one == other for one, other in zip(old_words, new_words, strict=False))


def _is_title_edit_of_the_site(old: str, new: str, template: Template) -> bool:
    """Whether a title lost only words that all titles share, such as the site's name or version."""
    old_words, new_words = TOKEN.findall(old), TOKEN.findall(new)
    removed = [old_words[gap.old_start : gap.old_end] for gap in gaps(old_words, new_words)]
    return bool(removed) and all(words and set(words) <= set(template.title_words) for words in removed)


def _words(blocks: list[Block]) -> Iterator[str | None]:
    for block in blocks:
        yield from [words_of(block)] if block.startswith(EXACT) else words_of(block).split()
    yield None


def _content_differs_in_whole(old: _Side, new: _Side) -> bool:
    """Whether a diff of the whole pages touches the content.

    In two layouts, the same text may be frame in one and not yet known as frame in the other.
    """
    old_own, new_own = set(old.parts.content), set(new.parts.content)
    return any(
        not say_the_same(old.blocks[old_start:old_end], new.blocks[new_start:new_end])
        for old_start, old_end, new_start, new_end in gaps(old.blocks, new.blocks)
        if old_own.intersection(range(old_start, old_end)) or new_own.intersection(range(new_start, new_end))
    )


def _edits(old: _Side, old_indexes: list[int], new: _Side, new_indexes: list[int]) -> Iterator[Edit]:
    old_blocks, new_blocks = old.at(old_indexes), new.at(new_indexes)
    if say_the_same(old_blocks, new_blocks):
        return
    for gap in gaps(old_blocks, new_blocks):
        for old_start, old_end, new_start, new_end in _line_by_line(gap, old_blocks, new_blocks):
            removed, added = old_blocks[old_start:old_end], new_blocks[new_start:new_end]
            if not say_the_same(removed, added):
                ends = new.places_at_ends(new_indexes[new_start:new_end])
                place = " + ".join(ends or old.places_at_ends(old_indexes[old_start:old_end]))
                yield _edit(place, removed, added)


def _line_by_line(gap: Gap, old: list[Block], new: list[Block]) -> list[Gap]:
    """A gap as pairs of lines, where it has as many before as after."""
    removed, added = old[gap.old_start : gap.old_end], new[gap.new_start : gap.new_end]
    if len(removed) != len(added) or say_the_same(removed, added):
        return [gap]
    shift = gap.new_start - gap.old_start
    return [Gap(at, at + 1, at + shift, at + shift + 1) for at in range(gap.old_start, gap.old_end)]


def _edit(place: str, removed: list[Block], added: list[Block]) -> Edit:
    old_text, new_text = (" ".join(map(words_of, blocks)) for blocks in (removed, added))
    is_of_spacing = TOKEN.findall(old_text[:_LONGEST_TO_ALIGN]) == TOKEN.findall(new_text[:_LONGEST_TO_ALIGN])
    pattern = _TOKEN_OR_SPACING if is_of_spacing else TOKEN
    old, new = (list(pattern.finditer(text[:_LONGEST_TO_ALIGN])) for text in (old_text, new_text))
    old_words, new_words = ([match[0] for match in side] for side in (old, new))
    found = gaps(old_words, new_words)
    keys = [_key(old_words, new_words, gap) for gap in found]
    if max(len(old_text), len(new_text)) > _LONGEST_TO_ALIGN or not found:
        keys = [_hash(old_text, new_text)]
    first = found[0] if found else Gap(0, len(old), 0, len(new))
    old_span, new_span = _span(old, *first[:2]), _span(new, *first[2:])
    return Edit(
        place,
        _shown(removed, old_text, [_span(old, *gap[:2]) for gap in found]),
        _shown(added, new_text, [_span(new, *gap[2:]) for gap in found]),
        keys,
        _excerpt(old_text[slice(*old_span)], new_text, *new_span),
        without_figures(new_text[:_LONGEST_LINE]),
        _edited_figures(old_text, new_text),
    )


def _key(old: list[str], new: list[str], gap: Gap) -> str:
    removed, added = " ".join(old[gap.old_start : gap.old_end]), " ".join(new[gap.new_start : gap.new_end])
    # Two edits from 3 to 4 are the same only after the same word.
    before = old[gap.old_start - 1] if gap.old_start and len(removed + added) <= _SHORT_EDIT else ""
    return _hash(before, removed, added)


def _hash(*texts: str) -> str:
    return short_hash("\0".join(texts))


def _span(words: list[re.Match[str]], start: int, end: int) -> tuple[int, int]:
    if start < end:
        return words[start].start(), words[end - 1].end()
    at = words[start - 1].end() if start else 0
    return at, at


def _shown(blocks: list[Block], text: str, spans: list[tuple[int, int]]) -> list[str]:
    """The lines. If one is long, the pieces of their text that were edited."""
    lines = [line_of(block) for block in blocks]
    if spans and max(map(len, lines), default=0) > _LONGEST_LINE:
        lines = [f"…{text[max(0, start - _AROUND) : end + _AROUND]}…" for start, end in spans]
    more = [f"… and {len(lines) - _MOST_LINES:,} more lines"] * (len(lines) > _MOST_LINES)
    return [shortened(line, _LONGEST_LINE) for line in lines[:_MOST_LINES]] + more


def _edited_figures(old: str, new: str) -> list[int] | None:
    if max(len(old), len(new)) > _LONGEST_LINE or without_figures(old) != without_figures(new):
        return None
    return [
        at
        for at, (one, other) in enumerate(zip(figures_in(old), figures_in(new), strict=False))
        if one != other
    ]


def _is_reordered(old: list[Block], new: list[Block]) -> bool:
    """Whether the same blocks stand in another order, as a new look may put each page's price first."""
    return len(old) == len(new) and sorted(old) == sorted(new)


def _excerpt(removed: str, text: str, start: int, end: int) -> str:
    """The first difference with a few words around it, marked as `git diff --word-diff` does."""
    before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
    before = "…" + before.split(" ", 1)[-1] if start > _AROUND else before
    after = after.rsplit(" ", 1)[0] + "…" if end + _AROUND < len(text) else after
    old, new = (
        one_line(each, 2 * _AROUND) or "␣" * len(each[:8].strip("\n")) for each in (removed, text[start:end])
    )
    return one_line(before + f"[-{old}-]" * bool(old) + f"{{+{new}+}}" * bool(new) + after, 8 * _AROUND)
