"""Works out a CSS selector or a text pattern that covers one edited passage of a page, and no more.

Rules are proposed from the narrowest to the widest, and each is tried on both versions. Run it in the pool.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawlproj.changes.alignment import gaps
from crawlproj.changes.edits import say_the_same
from crawlproj.content.blocks import Block, line_of, text_of
from crawlproj.content.document import Document, Source
from crawlproj.content.extraction import as_page, extract
from crawlproj.content.html_blocks import BlockReader
from crawlproj.content.ignored_text import without_text
from crawlproj.content.noise import figures_in, without_figures
from crawlproj.content.streaming import place_streamed_parts
from crawlproj.content.template import TOKEN, Template
from crawlproj.content.visible import visible_nodes

POSITION = ":nth-of-type"
HIDES_ALL = "that would hide all of this page's content, so no change could be noticed: pause it instead"
NO_RULE = "no selector or pattern covers just this passage: set ignore or ignore_text in the site's options"

# A name with a digit may be an item's id or a build's hash.
_LASTING_NAME = re.compile(r"[a-zA-Z_][a-zA-Z_-]*")
_PLAIN_TAG = re.compile(r"[a-z][a-z0-9-]*")
_LANDMARKS = ("title", "body", "main", "header", "footer", "aside", "nav")
_LISTS = ("ul", "ol", "dl", "table")
_NUMBER = r"\d+(?:[.,:/ -]+\d+)*"
# Two texts after one label may well begin or end with the same word.
_BY_CHANCE = re.compile(r"\W*(?:[^\W\d]+\W*)?")
_CONTEXT_WORDS = 3
_MOST_ELEMENTS = 8
_MOST_TRIES = 40
_LONGEST_PATTERN = 1000


class Rule(NamedTuple):
    """A selector for `ignore`, or else a pattern for `ignore_text`."""

    selector: str | None = None
    pattern: str | None = None

    @property
    def is_anchored(self) -> bool:
        """Whether its path starts in the frame of the page, which other pages share."""
        return (self.selector or "").startswith(("header", "footer", "aside", "nav"))


class _Version:
    """One version of the page, with the nodes behind its blocks, and the passage's place among those."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.document = extract(source)
        self.blocks = self.document.blocks or []
        self.passage = range(0)
        self._nodes: list[LexborNode | None] = []
        """For each element, its node in a tree from which nothing was cut."""
        whole, cut = as_page(source), as_page(source)
        self._tree = whole[0].tree if whole and whole[1] == source.filter else None
        if not (whole and cut and self._tree):
            return
        for page, _ in (whole, cut):
            place_streamed_parts(page)
        uncut = {
            each.mem_id: node for each, node in zip(cut[0].tree.css("*"), self._tree.css("*"), strict=True)
        }
        reader = BlockReader(cut[0], visible_nodes(*cut) or [])
        self._elements = without_text(
            Document(reader.blocks, elements=reader.elements), source.filter.ignore_text
        ).elements
        self._nodes = [
            None if element.label == "text" else uncut.get(nodes[0].mem_id)
            for element, nodes in zip(reader.elements, reader.nodes, strict=True)
        ]

    def exact_nodes(self) -> list[LexborNode]:
        """The outermost elements that hold nothing but blocks of the passage."""
        found, covered_to = [], self.passage.start
        for node, blocks in self._spans():
            if covered_to <= blocks.start and blocks.stop <= self.passage.stop and node.tag != "body":
                found.append(node)
                covered_to = blocks.stop
        return found

    def holders(self) -> list[tuple[LexborNode, range]]:
        """The elements that hold the whole passage, innermost first."""
        passage = self.passage
        around = (
            each for each in self._spans() if each[1].start <= passage.start and passage.stop <= each[1].stop
        )
        return list(around)[::-1] if passage else []

    def inline_nodes(self) -> list[LexborNode]:
        """The elements within the passage's one line, shortest first."""
        holders = self.holders() if len(self.passage) == 1 else []
        inside = [node for node in holders[0][0].css("*") if node != holders[0][0]] if holders else []
        return sorted(inside, key=lambda node: len(node.html or ""))

    def blocks_under(self, selector: str) -> range:
        """The blocks of the first element that a selector matches."""
        matches = {node.mem_id for node in self._tree.css(selector)} if self._tree else set()
        return next((blocks for node, blocks in self._spans() if node.mem_id in matches), self.passage)

    def selector_of(self, node: LexborNode) -> str:
        """The node's own name if no other has it, or else the way to it from a node that has one."""
        assert self._tree
        steps: list[str] = []
        at: LexborNode | None = node
        while at is not None and at.is_element_node:
            if name := next((each for each in _names_of(at) if len(self._tree.css(each)) == 1), None):
                return " > ".join([name, *steps])
            steps.insert(0, _position_of(at))
            at = at.parent
        return " > ".join(steps)

    def under(self, rule: Rule) -> Document:
        return extract(self.source._replace(filter=self.source.filter.also_ignoring(*rule)))

    def _spans(self) -> Iterator[tuple[LexborNode, range]]:
        for at, node in enumerate(self._nodes):
            if node is not None and self._elements[at].blocks:
                yield node, self._elements[at].blocks


def rule_for(
    old: Source | None, new: Source, removed: list[str], added: list[str], template: Template
) -> Rule | str:
    """The rule that hides an edit from these lines to those, or the reason why there is none."""
    versions = [_Version(each) for each in (old, new) if each]
    if not _find_passage(versions, removed, added):
        return NO_RULE
    refusal = NO_RULE
    for rule, is_wider in islice(_proposals(versions, removed, added), _MOST_TRIES):
        documents = [version.under(rule) for version in versions]
        left = [
            _left_within(
                version, version.blocks_under(rule.selector or "") if is_wider else version.passage, each
            )
            for version, each in zip(versions, documents, strict=True)
        ]
        if left[0] is None or left[-1] is None or not say_the_same(left[0], left[-1]):
            continue
        if not old and list(map(line_of, left[0])) == added:
            continue
        if all(
            _has_content(each, version.document, template)
            for version, each in zip(versions, documents, strict=True)
        ):
            return rule
        refusal = HIDES_ALL
    return refusal


def _find_passage(versions: list[_Version], removed: list[str], added: list[str]) -> bool:
    """Notes where the lines lie in each version. Of equal lines, those count that were edited."""
    old, new = (list(map(line_of, versions[at].blocks)) for at in (0, -1))
    if len(versions) == 1:
        versions[0].passage = _run_of(added, new, range(len(new))) or range(0)
        return bool(versions[0].passage)
    for gap in gaps(old, new):
        before = _run_of(removed, old, range(gap.old_start, gap.old_end))
        after = _run_of(added, new, range(gap.new_start, gap.new_end))
        if before is not None and after is not None:
            versions[0].passage, versions[1].passage = before, after
            return True
    return False


def _run_of(wanted: list[str], lines: list[str], within: range) -> range | None:
    starts = range(within.start, within.stop - len(wanted) + 1)
    return next(
        (range(at, at + len(wanted)) for at in starts if lines[at : at + len(wanted)] == wanted), None
    )


def _left_within(version: _Version, allowed: range, filtered: Document) -> list[Block] | None:
    """What a rule leaves of the blocks that it may touch. None: it touches others, or misses the passage."""
    passage, blocks = version.passage, filtered.blocks or []
    before, after = version.blocks[: allowed.start], version.blocks[allowed.stop :]
    end = len(blocks) - len(after)
    if passage and not (allowed.start <= passage.start and passage.stop <= allowed.stop):
        return None
    is_intact = end >= len(before) and blocks[: len(before)] == before and blocks[end:] == after
    return blocks[len(before) : end] if is_intact else None


def _has_content(filtered: Document, before: Document, template: Template) -> bool:
    """Whether anything but the title and the frame is left."""
    own, parts = template.divide(before), template.divide(filtered)
    # A page that is all frame has that as its content.
    return bool(parts.content) and (
        bool(parts.frame) or not own.frame or len(parts.content) != len(own.frame)
    )


def _proposals(versions: list[_Version], removed: list[str], added: list[str]) -> Iterator[tuple[Rule, bool]]:
    """Each rule, and whether it may cover more than the passage. Names last longest, and positions least."""
    old, new = versions[0], versions[-1]
    unchanged = {node.html for node in old.inline_nodes()} if old is not new else set()
    edited = (node for node in new.inline_nodes() if node.html not in unchanged)
    inline = [new.selector_of(node) for node in islice(edited, _MOST_ELEMENTS)] if old is not new else []
    exact = _exact_selectors(versions)
    lines = [text_of(version.blocks[at]) for version in versions for at in version.passage]
    is_one_line = len(removed) == len(added) == 1
    pair = (removed[0] if old is new else lines[0], lines[-1]) if is_one_line else None
    wider = [(Rule(each), True) for version in versions[::-1] for each in _wider_selectors(version)]

    def selectors(found: list[str], *, by_position: bool) -> list[Rule]:
        return [Rule(each) for each in found if (POSITION in each) == by_position]

    narrow = chain(
        selectors(inline, by_position=False),
        _patterns(_around_figures(*pair) if pair else None),
        selectors(exact, by_position=False),
        _patterns(_around_words(*pair) if pair else None),
        # Where lines came or went, others have moved up to their position.
        selectors(inline + exact, by_position=True) if len(removed) == len(added) else [],
    )
    yield from ((rule, False) for rule in narrow)
    yield from wider
    literal = "|".join(rf"^\s*{_literal(line)}\s*$" for line in dict.fromkeys(lines) if line)
    if 0 < len(literal) <= _LONGEST_PATTERN:
        yield Rule(pattern=literal), False


def _exact_selectors(versions: list[_Version]) -> list[str]:
    nodes = [(version, node) for version in versions for node in version.exact_nodes()]
    if not 0 < len(nodes) <= 2 * _MOST_ELEMENTS:
        return []
    return [", ".join(dict.fromkeys(version.selector_of(node) for version, node in nodes))]


def _wider_selectors(version: _Version) -> Iterator[str]:
    """The list that the passage lies in, or an element that is mostly the passage."""
    for node, blocks in version.holders():
        if node.tag != "body" and (node.tag in _LISTS or len(blocks) <= 2 * len(version.passage)):
            selector = version.selector_of(node)
            if len(blocks) > len(version.passage) or node.tag in _LISTS or POSITION not in selector:
                yield selector
        if node.tag in _LISTS:
            return


def _names_of(node: LexborNode) -> Iterator[str]:
    tag = node.tag or ""
    if _LASTING_NAME.fullmatch(name := node.attrs.get("id") or ""):
        yield f"#{name}"
    if tag in _LANDMARKS:
        yield tag
    if _PLAIN_TAG.fullmatch(tag):
        yield from (
            f"{tag}.{each}"
            for each in (node.attrs.get("class") or "").split()
            if _LASTING_NAME.fullmatch(each)
        )


def _position_of(node: LexborNode) -> str:
    number, before = 1, node.prev
    while before is not None:
        number, before = number + (before.tag == node.tag), before.prev
    tag = re.sub(r"[^\w-]", r"\\\g<0>", node.tag or "")
    return f"{tag}{POSITION}({number})"


def _around_figures(old: str, new: str) -> tuple[str, str, str] | None:
    """Where only numbers or dates differ: the text before them, a pattern for them, and the text after."""
    words, figures = without_figures(new).split("#"), figures_in(new)
    if without_figures(old) != without_figures(new) or len(words) != len(figures) + 1:
        return None
    pairs = list(zip(figures_in(old), figures, strict=False))
    if not (edited := [at for at, (one, other) in enumerate(pairs) if one != other]):
        return None
    pieces = [piece for pair in zip(words, [*figures, ""], strict=True) for piece in pair]
    patterns = list(map(_literal, pieces))
    for at in edited:
        patterns[2 * at + 1] = _NUMBER if all(re.fullmatch(_NUMBER, each) for each in pairs[at]) else ".+?"
    first, end = 2 * edited[0] + 1, 2 * edited[-1] + 2
    return "".join(pieces[:first]), "".join(patterns[first:end]), "".join(pieces[end:])


def _around_words(old: str, new: str) -> tuple[str, str, str] | None:
    """The same for a line that opens with a label, as in `Quote of the day: ...`."""
    old_words, new_words = (list(TOKEN.finditer(text)) for text in (old, new))
    found = gaps([each[0] for each in old_words], [each[0] for each in new_words])
    if not (found and found[0].new_start):
        return None
    start, tail = new_words[found[0].new_start - 1].end(), new_words[found[-1].new_end :]
    before, after = new[:start], new[tail[0].start() :] if tail else ""
    label, colon, rest = before.rpartition(":")
    if colon and _BY_CHANCE.fullmatch(rest):
        before = label + colon
    return before, ".+?", "" if _BY_CHANCE.fullmatch(after) else after


def _patterns(found: tuple[str, str, str] | None) -> Iterator[Rule]:
    """Patterns with a few words on each side of the edit, and then with the whole line."""
    if not found or not re.search(r"[^\W\d]", found[0] + found[2]):
        return
    before, middle, after = found
    starts, ends = (
        [each.start() for each in TOKEN.finditer(before)],
        [each.end() for each in TOKEN.finditer(after)],
    )
    # A figure further on may be the one that matters, and must not be swallowed.
    near_start = max(
        [0, *starts[-_CONTEXT_WORDS:][:1], *(each.end() for each in re.finditer(r"\d\S*", before))]
    )
    near_end = min(
        [len(after), *ends[:_CONTEXT_WORDS][-1:], *(each.start() for each in re.finditer(r"\S*\d", after))]
    )
    for start, end in dict.fromkeys([(near_start, near_end), (0, len(after))]):
        lead, tail = before[start:].lstrip(), after[:end].rstrip()
        is_open = middle.endswith("?") and not tail
        pattern = (
            r"^\s*" * (not start)
            + _literal(lead)
            + middle
            + _literal(tail)
            + r"\s*$" * (is_open or not after)
        )
        if re.search(r"[^\W\d]", lead + tail) and len(pattern) <= _LONGEST_PATTERN:
            yield Rule(pattern=pattern)


def _literal(text: str) -> str:
    return r"\s*".join(map(re.escape, re.split(r"\s+", text)))
