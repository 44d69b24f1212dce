"""Finds the way down to a sampled page's content, and says where each element lies relative to it."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate

from crawlproj.content.blocks import unlinked_text_of
from crawlproj.content.document import Document, Element, Hint
from crawlproj.content.template import inside, paths_in

_LINK_WEIGHT, _NAVIGATION_WEIGHT = 0.2, 0.1
_DEEPEST = 30
_CLOSING_ELEMENTS = 3
_PROSE_TAGS = re.compile(r"p|h\d|pre|[uod]l|blockquote|figure|text")
WORD = re.compile(r"\w+")
SMALL_PRINT = re.compile(
    r"©|\(c\)|copyright|rights reserved|powered by|last (?:updated?|modified|edited)"
    r"|\b(?:generated|built|made|rendered|served|loaded) (?:on|at|in|by|with)\b",
    re.I,
)
FRAME_HINTS = {Hint.NAVIGATION, Hint.HEADER_OR_FOOTER, Hint.SIDEBAR}


class Position(Enum):
    """Where an element lies on a page, which decides what it takes to be frame."""

    OUTERMOST = auto()
    """Beside the content, at the page's first division."""
    BESIDE = auto()
    WITHIN = auto()
    """Inside `main` or `article`, or below the page's own heading."""
    CLOSING = auto()
    """At an end of a page whose text lies directly in its body."""
    CONTENT = auto()


class SampledPage:
    """A page of the sample, with the weight of its blocks: how much they say that other pages do not."""

    def __init__(
        self, document: Document, texts: list[str], pages_with: Counter[str], sample_size: int
    ) -> None:
        self.document, self.texts, self.pages_with = document, texts, pages_with
        self.sample_size = sample_size
        self.unlinked = list(map(unlinked_text_of, document.blocks or []))
        self.heading = self._own_heading(pages_with, most_pages=max(2, sample_size // 5))
        navigation = self.hinted_blocks(range(len(document.elements)), {Hint.NAVIGATION})
        weights = (
            (len(unlinked) + _LINK_WEIGHT * (len(text) - len(unlinked)))
            * (_NAVIGATION_WEIGHT if at in navigation else 1)
            / pages_with[text] ** 2
            for at, (text, unlinked) in enumerate(zip(texts, self.unlinked, strict=True))
        )
        self._weight_before = [0.0, *accumulate(weights)]
        self._main = next((each for each in document.elements if each.hint == Hint.MAIN), None)

    @cached_property
    def own_names(self) -> set[str]:
        """The words of its title and heading, which a frame may echo."""
        heading = "" if self.heading is None else self.texts[self.heading]
        return set(WORD.findall(f"{self.document.title} {heading}".lower()))

    def holds_heading(self, element: Element) -> bool:
        return self.heading is not None and element.first <= self.heading < element.end

    def hinted_blocks(self, indexes: range, hints: set[Hint]) -> set[int]:
        """The blocks in elements with these hints. One that holds the heading is only a wrapper."""
        elements = (self.document.elements[index] for index in indexes)
        hinted = (each for each in elements if each.hint in hints and not self.holds_heading(each))
        return {at for each in hinted for at in each.blocks}

    def positions(self) -> Iterator[tuple[str, int, Position]]:
        """The path, index and position of each element on or beside the way down to the content."""
        elements, parent, path, position = self.document.elements, -1, "", Position.OUTERMOST
        for _ in range(_DEEPEST):
            children = {index: each for each, index in paths_in(self.document, parent, path)}
            children = {index: each for index, each in children.items() if each != "title"}
            if not children:
                return
            main = max(children, key=lambda index: (self._holds_main(index), self._weight(index)))
            if self._is_prose(list(children), main):
                yield from self._positions_in_prose(children, position)
                return
            for index, child_path in children.items():
                child = elements[index]
                is_content = index == main or self.holds_heading(child) or self._continues(index, main)
                yield child_path, index, Position.CONTENT if is_content else position
            position = self._position_in(main, list(children), position)
            parent, path = main, children[main]

    def _continues(self, index: int, main: int) -> bool:
        """Whether an element is one more section like the main one, with nothing in it to say otherwise."""
        element = self.document.elements[index]
        if element.label != self.document.elements[main].label or element.label == element.tag:
            return False
        is_small_print = any(SMALL_PRINT.search(self.texts[at]) for at in element.blocks)
        return not (is_small_print or self.hinted_blocks(inside(self.document, index), FRAME_HINTS))

    def _position_in(self, main: int, children: list[int], position: Position) -> Position:
        elements = self.document.elements
        passes_heading = any(self.holds_heading(elements[index]) for index in children if index != main)
        if passes_heading or elements[main].hint in (Hint.MAIN, Hint.ARTICLE) or position is Position.WITHIN:
            return Position.WITHIN
        return position if len(children) == 1 else Position.BESIDE

    def _is_prose(self, children: list[int], main: int) -> bool:
        """Whether these elements are the content itself, and no further division of the page."""
        if _PROSE_TAGS.fullmatch(self.document.elements[main].tag) or main not in self.document.children:
            return not self._is_leaf_of_a_layout(children, main)
        return not self._holds_main(main) and self._weight(main) < sum(map(self._weight, children)) / 2

    def _is_leaf_of_a_layout(self, children: list[int], main: int) -> bool:
        """Whether the content is bare text in one of several boxes."""
        elements = self.document.elements
        return len(children) > 1 and not any(_PROSE_TAGS.fullmatch(elements[each].tag) for each in children)

    def _positions_in_prose(
        self, children: dict[int, str], position: Position
    ) -> Iterator[tuple[str, int, Position]]:
        """Only what comes before the heading, or at the very start or end, can be frame here."""
        indexes, heaviest = list(children), max(children, key=self._weight)
        for index, path in children.items():
            element = self.document.elements[index]
            if index == heaviest or self.holds_heading(element):
                yield path, index, Position.CONTENT
            elif self.heading is not None and element.end <= self.heading:
                yield path, index, position
            else:
                is_at_an_end = index == indexes[0] or index in indexes[-_CLOSING_ELEMENTS:]
                at_an_end = Position.CLOSING if position is Position.OUTERMOST else Position.WITHIN
                yield path, index, at_an_end if is_at_an_end else Position.CONTENT

    def _own_heading(self, pages_with: Counter[str], most_pages: int) -> int | None:
        headings = (each for each in self.document.elements if each.label[:2] in ("h1", "h2", "h3"))
        own = [
            each
            for each in headings
            if each.end > each.first and pages_with[self.texts[each.first]] <= most_pages
        ]
        return min(own, key=lambda each: each.label[:2]).first if own else None

    def _holds_main(self, index: int) -> bool:
        element, main = self.document.elements[index], self._main
        return bool(main and element.first <= main.first < main.end <= element.end)

    def _weight(self, index: int) -> float:
        element = self.document.elements[index]
        return self._weight_before[element.end] - self._weight_before[element.first]
