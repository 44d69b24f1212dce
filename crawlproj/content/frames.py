"""Reads a page's frame without its content, which is several times as quick as reading all of it."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawlproj.content.blocks import LINK_END, LINK_START
from crawlproj.content.document import Document
from crawlproj.content.filters import ContentFilter
from crawlproj.content.html import ParsedHtml
from crawlproj.content.html_blocks import ROUTE_STARTS, BlockReader, Closer
from crawlproj.content.html_links import base_url
from crawlproj.content.metadata import description_of, language_of, title_of
from crawlproj.content.template import STEP, Template
from crawlproj.content.visible import visible_nodes

_WORD = re.compile(r"\w")
_STEP_NUMBER = re.compile(r":\w+")
_LISTS = ("ul", "ol")

_Path = tuple[str, ...]


class FrameReader(BlockReader):
    """Reads just enough for a template to find the frame.

    The head and the template's places are read. Any other element with text is one block, and so is a menu.
    With `only`, it reads just the places whose nodes have these ids, but reads them word for word.
    """

    def __init__(
        self, page: ParsedHtml, tops: list[LexborNode], template: Template, only: Container[int] | None = None
    ) -> None:
        self.at_places: dict[int, LexborNode] = {}
        """The nodes at the template's places, by the indexes of their elements."""
        self._places, self._ways = _places_and_ways(tuple(template.places))
        self._only = only
        self._paths: dict[int, _Path] = {-1: ()}
        """The labels that lead to each element which may hold a place."""
        self._is_unwanted = False
        """The element that has just started is not to be read."""
        super().__init__(page, tops)

    def _read(self, page: ParsedHtml, tops: list[LexborNode]) -> None:
        for top in tops:
            self._walk(top)

    def _start_element(self, node: LexborNode, tag: str) -> Closer:
        around = self._paths.get(self._open[-1].index)
        close = super()._start_element(node, tag)
        index, self._is_unwanted = self._open[-1].index, False
        if around is not None:
            path = (*around, self.elements[index].label)
            if path in self._places:
                self.at_places[index] = node
                self._is_unwanted = self._only is not None and node.mem_id not in self._only
                if not self._is_unwanted:
                    self._search(node)
            elif path in self._ways:
                self._paths[index] = path
            else:
                self._is_unwanted = path[0] == "body"
        return close

    def _enter(
        self, node: LexborNode, tag: str, *, is_block: bool
    ) -> tuple[Iterator[LexborNode], Closer | None]:
        children, close = super()._enter(node, tag, is_block=is_block)
        if is_block and self._is_unwanted and _has_a_word(node):
            self._pieces.append("content")
        elif tag in _LISTS and self._only is None and self._is_a_menu(node):
            self._pieces.append(f"{LINK_START}menu{LINK_END}")
        else:
            return children, close
        return iter(()), close

    def _is_a_menu(self, node: LexborNode) -> bool:
        """Whether a list has no text but its links to the site's pages, which count toward no limit."""
        is_nested = any(self.elements[each.index].tag in _LISTS for each in self._open[1:-1])
        if is_nested or self._open[-1].index in self._paths or node.css_first("h1, input"):
            return False
        links = [link.text() for link in node.css("a[href]") if self._stays(link.attrs.get("href"))]
        text = "".join(node.text().split())
        return bool(_WORD.search(text)) and text == "".join("".join(links).split())

    def _stays(self, reference: str | None) -> bool:
        if not reference or reference.startswith(ROUTE_STARTS):
            return False
        return reference[0] == "#" or not self._leaves_the_site(self._resolver.target_of(reference))


class Frames(NamedTuple):
    """Two bodies of a page that have the same content, as packed documents of just the parts that differ."""

    old: bytes
    new: bytes
    are_exported_alike: bool
    """They have the same title, description and language too."""


def has_frames(content_filter: ContentFilter) -> bool:
    """Whether `differing_frames` applies: `select` has no template, and `ignore_text` needs all words."""
    return not (content_filter.select or content_filter.ignore_text)


def differing_frames(
    old_page: ParsedHtml, new_page: ParsedHtml, content_filter: ContentFilter, template: Template
) -> Frames | None:
    """The frames of two pages, if all else in their bodies is the same HTML. It cuts up both trees."""
    old, new = (_Page(each, content_filter, template) for each in (old_page, new_page))
    if old.context != new.context or len(old.places) != len(new.places):
        return None
    differing = [
        (one, other) for one, other in zip(old.places, new.places, strict=True) if one.html != other.html
    ]
    old_frame, new_frame = (
        old.take([one for one, _ in differing]),
        new.take([other for _, other in differing]),
    )
    if not (old_frame and new_frame and old.body_html == new.body_html):
        return None
    return Frames(old_frame.packed(), new_frame.packed(), old.metadata == new.metadata)


class _Page:
    """One of two bodies that are compared."""

    def __init__(self, page: ParsedHtml, content_filter: ContentFilter, template: Template) -> None:
        self.metadata = title_of(page), description_of(page), language_of(page)
        self.context = base_url(page), page.encoding, page.is_cut
        self._page, self._template = page, template
        self._tops = visible_nodes(page, content_filter) or []
        self.places = list(FrameReader(page, self._tops, template, only=()).at_places.values())

    @property
    def body_html(self) -> str | None:
        root = self._page.tree.root
        return (self._page.tree.body or root).html if root else None

    def take(self, places: list[LexborNode]) -> Document | None:
        """Reads these places, and cuts them out. None: one of them holds too much to be frame."""
        ids = {node.mem_id for node in places}
        reader = FrameReader(self._page, self._tops, self._template, only=ids)
        document = Document(reader.blocks, self.metadata[0], reader.elements, warning=self._page.warning)
        frame = self._template.divide(document).frame_elements.values()
        if not all(index in frame for index, node in reader.at_places.items() if node.mem_id in ids):
            return None
        for node in places:
            node.decompose(recursive=False)
        return document


@lru_cache(maxsize=64)
def _places_and_ways(paths: tuple[str, ...]) -> tuple[set[_Path], set[_Path]]:
    """The places as labels without their numbers, and the paths that lead to one."""
    places = {tuple(_STEP_NUMBER.sub("", path).split(STEP)) for path in paths}
    return places, {place[:end] for place in places for end in range(1, len(place))}


def _has_a_word(element: LexborNode) -> bool:
    nodes = element.traverse(include_text=True)
    return any(_WORD.search(node.text_content or "") for node in nodes if node.is_text_node)
