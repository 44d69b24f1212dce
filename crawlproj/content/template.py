"""A site's template: the places around a page's content, such as menus and footers."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import orjson

from crawlproj.content.blocks import Block, text_of, unlinked_text_of
from crawlproj.content.document import Document

STEP = " > "
TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:[.,]\w+)*|\S")
"""A word, a number or a mark. Chinese and Japanese have no spaces, so there it is one character."""


class Place(NamedTuple):
    """What an element of the template may hold. One that holds more is content, though it lies there."""

    most_characters: int
    """Outside links."""
    has_h1: bool


class Parts(NamedTuple):
    """A document's blocks by index, divided into its title, its content and its frame."""

    title: list[int]
    content: list[int]
    frame: list[int]
    frame_elements: dict[str, int]
    """By the path of their place."""


@dataclass(frozen=True)
class Template:
    """What has been learned of one origin's layouts. Whatever it does not name is content."""

    pages: int = 0
    """How many pages the origin had at the time."""
    places: dict[str, Place] = field(default_factory=dict)
    """By path, such as `body > div.page > div.footer`. The newest come last."""
    title_words: list[str] = field(default_factory=list)
    """The words that nearly all titles share, or once did."""

    def divide(self, document: Document) -> Parts:
        count = len(document.blocks or ())
        elements = dict(self._frame_elements(document, -1, ""))
        frame = {at for index in elements.values() for at in range(*document.elements[index][3:])}
        first = document.elements[0] if document.elements else None
        title = list(range(first.first, first.end)) if first and first.label == "title" else []
        content = [at for at in range(count) if at not in frame and at not in title]
        if not content:
            return Parts(title, sorted(frame), [], {})
        return Parts(title, content, sorted(frame), elements)

    def content_of(self, document: Document) -> list[Block]:
        """The blocks that count as the page's own, with its title."""
        parts, blocks = self.divide(document), document.blocks or []
        return [blocks[at] for at in parts.title + parts.content]

    def text_of(self, document: Document) -> str | None:
        """The text to export. A title is left out with the frame, as it names the site."""
        if document.blocks is None or document.verbatim is not None:
            return document.verbatim
        parts = self.divide(document)
        chosen = [
            document.blocks[at] for at in (parts.content if parts.frame else parts.title + parts.content)
        ]
        # A block that is only an image has no text, but a blank line of a file stays.
        return "\n".join(text for block in chosen if (text := text_of(block)) or len(block) == 1)

    def to_json(self) -> str:
        return orjson.dumps([self.pages, self.places, self.title_words], default=tuple).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        pages, places, title_words = orjson.loads(text)
        return cls(pages, {path: Place(*place) for path, place in places.items()}, title_words)

    @cached_property
    def _ways(self) -> set[str]:
        """The paths that lead to a place."""
        return {path[: step.start()] for path in self.places for step in re.finditer(STEP, path)}

    def _frame_elements(self, document: Document, parent: int, parent_path: str) -> Iterator[tuple[str, int]]:
        for path, index in paths_in(document, parent, parent_path) if self.places else ():
            if (place := self.places.get(path)) and _fits(place_of(document, index), place):
                yield path, index
            elif path in self._ways:
                yield from self._frame_elements(document, index, path)


NO_TEMPLATE = Template()


def paths_in(document: Document, parent: int, parent_path: str) -> Iterator[tuple[str, int]]:
    """The paths and indexes of an element's children that hold text. Children with one label are numbered."""
    children = [(index, document.elements[index]) for index in document.children.get(parent, [])]
    totals, seen = Counter(child.label for _, child in children), Counter[str]()
    for index, (_, label, _, first, end) in children:
        seen[label] += 1
        number = "" if totals[label] == 1 else ":last" if seen[label] == totals[label] else f":{seen[label]}"
        if end > first:
            yield parent_path + STEP * bool(parent_path) + label + number, index


def inside(document: Document, index: int) -> range:
    """The indexes of an element and of all elements in it."""
    last = index
    while children := document.children.get(last):
        last = children[-1]
    return range(index, last + 1)


def place_of(document: Document, index: int) -> Place:
    """What an element holds."""
    element = document.elements[index]
    blocks = (document.blocks or [])[element.first : element.end]
    has_h1 = any(document.elements[at].label.startswith("h1") for at in inside(document, index))
    return Place(sum(len(unlinked_text_of(block)) for block in blocks), has_h1)


def _fits(held: Place, place: Place) -> bool:
    return held.most_characters <= place.most_characters and held.has_h1 <= place.has_h1
