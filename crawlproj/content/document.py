"""The document: what a body holds, in one form for comparison, diffs, exports and learning templates."""

from collections import defaultdict
from dataclasses import dataclass, field, fields
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import orjson

from crawlproj.common.compression import zstd
from crawlproj.content.blocks import Block
from crawlproj.content.filters import WHOLE_PAGE, ContentFilter

EXTRACTOR_VERSION = 5
"""Raise it whenever a body would give another document. Stored bodies are then read again."""


class Source(NamedTuple):
    """A body, with all that decides its document."""

    url: str
    content_type: str | None
    body: bytes
    filter: ContentFilter = WHOLE_PAGE


class Hint(IntEnum):
    """What an element's tag, role, class or id says that it is."""

    NONE = 0
    NAVIGATION = 1
    HEADER_OR_FOOTER = 2
    SIDEBAR = 3
    MAIN = 4
    ARTICLE = 5
    CONTENT = 6
    """A price, a stock line, or readers' comments."""


class Element(NamedTuple):
    """A block-level HTML element, which holds `blocks[first:end]`."""

    parent: int
    """Its index among the elements, or -1 for the outermost."""
    label: str
    """Its tag with its first class or id, such as `div.footer`. Loose text between elements is `text`."""
    hint: int
    first: int
    end: int

    @property
    def blocks(self) -> range:
        return range(self.first, self.end)

    @property
    def tag(self) -> str:
        return self.label.partition(".")[0].partition("#")[0]


@dataclass(frozen=True)
class Document:
    """A body's content, under one filter."""

    blocks: list[Block] | None = None
    """None: the body has no text that can be read, so each byte counts."""
    title: str = ""
    elements: list[Element] = field(default_factory=list)
    """In the order of their start tags. Only an HTML page that is read whole has them."""
    language: str | None = None
    verbatim: str | None = None
    """The text to export, where the blocks are only a way to compare it, as for JSON."""
    is_unmatched: bool = False
    """`select` or `select_json` matches nothing."""
    warning: str | None = None
    """Why it is not all that it should be."""

    @cached_property
    def children(self) -> dict[int, list[int]]:
        """The indexes of the elements in each element."""
        children = defaultdict(list)
        for index, element in enumerate(self.elements):
            children[element.parent].append(index)
        return children

    def packed(self) -> bytes:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return zstd.compress(orjson.dumps(values, default=tuple), 1)

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        values = orjson.loads(zstd.decompress(packed))
        return cls(**values | {"elements": list(map(Element._make, values["elements"]))})
