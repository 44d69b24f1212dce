"""A site's template: the places around a page's content, such as menus and footers."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import orjson

from crawlproj.common.text import json_text, short_hash
from crawlproj.content.blocks import Block, text_of, unlinked_text_of
from crawlproj.content.document import Document
from crawlproj.content.offers import is_offer

STEP = " > "
_DEEPEST = 40
TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:[.,]\w+)*|\S")
"""A word, a number or a mark. Chinese and Japanese have no spaces, so there it is one character."""


class Limits(NamedTuple):
    """What an element may hold and still be frame. One that holds more is content, wherever it lies."""

    characters: int
    """Outside links."""
    has_h1: bool
    has_offer: bool

    def allow(self, held: "Limits") -> bool:
        return (
            held.characters <= self.characters
            and (self.has_h1 or not held.has_h1)
            and (self.has_offer or not held.has_offer)
        )

    def widened(self, other: "Limits") -> "Limits":
        return Limits(
            max(self.characters, other.characters),
            self.has_h1 or other.has_h1,
            self.has_offer or other.has_offer,
        )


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
    places: dict[str, Limits] = field(default_factory=dict)
    """By path, such as `body > div.page > div.footer`. The newest come last."""
    title_words: list[str] = field(default_factory=list)
    """The words that nearly all titles share, or once did."""

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the places, which alone decide what a page's content is."""
        return short_hash(json_text(sorted(self.places.items())))

    def divide(self, document: Document, *, needs_content: bool = True) -> Parts:
        """With `needs_content`, a page that holds nothing but frame is all content."""
        count = len(document.blocks or ())
        elements = dict(self._frame_elements(document, -1, ""))
        frame = {at for index in elements.values() for at in document.elements[index].blocks}
        first = document.elements[0] if document.elements else None
        title = list(range(first.first, first.end)) if first and first.label == "title" else []
        content = [at for at in range(count) if at not in frame and at not in title]
        if needs_content and not content:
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
        return json_text([self.pages, self.places, self.title_words])

    @classmethod
    def from_json(cls, text: str) -> Self:
        pages, places, title_words = orjson.loads(text)
        return cls(pages, {path: Limits(*limits) for path, limits in places.items()}, title_words)

    @cached_property
    def _ways(self) -> set[str]:
        """The paths that lead to a place."""
        return {path[: step.start()] for path in self.places for step in re.finditer(STEP, path)}

    def _frame_elements(self, document: Document, parent: int, parent_path: str) -> Iterator[tuple[str, int]]:
        for path, index in paths_in(document, parent, parent_path) if self.places else ():
            if (limits := self.places.get(path)) and limits.allow(held_by(document, index)):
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


def held_by(document: Document, index: int) -> Limits:
    """The narrowest limits that an element fits."""
    element = document.elements[index]
    texts = list(map(unlinked_text_of, (document.blocks or [])[element.first : element.end]))
    has_h1 = any(document.elements[at].label.startswith("h1") for at in inside(document, index))
    return Limits(sum(map(len, texts)), has_h1, any(map(is_offer, texts)))


def path_to(document: Document, block: int) -> str:
    """The path of the innermost element that holds a block. All items of a list have the list's."""
    parent, path = -1, ""
    for _ in range(_DEEPEST):
        found = (
            each for each in paths_in(document, parent, path) if block in document.elements[each[1]].blocks
        )
        if (child := next(found, None)) is None or document.elements[child[1]].tag in ("li", "tr"):
            break
        path, parent = child
    return path
