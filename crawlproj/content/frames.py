"""Reads a page's frame without its content, which is several times as quick as reading all of it."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawlproj.content.blocks import EXACT, LINK_END, LINK_START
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
        self._places, self._ways, self._labels_on_ways = _places_and_ways(tuple(template.places))
        self._only = only
        self._paths: dict[int, _Path] = {-1: ()}
        """The labels that lead to each element which may hold a place."""
        self._is_unwanted = False
        """The element that has just started is not to be read word for word."""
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
                if self._only is None or node.mem_id in self._only:
                    self._search(node)
                elif self._only and path in self._ways:
                    # It may hold nothing but other places, and must then not pass for content.
                    self._paths[index] = path
                else:
                    self._is_unwanted = True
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
        may_hold_a_place = self.elements[self._open[-1].index].label in self._labels_on_ways
        if is_nested or may_hold_a_place or node.css_first("h1, input"):
            return False
        links = [each.text() for each in node.css("a[href]") if self._is_own_link(each.attrs.get("href"))]
        text = "".join(node.text().split())
        return bool(_WORD.search(text)) and text == "".join("".join(links).split())

    def _is_own_link(self, reference: str | None) -> bool:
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
    old_frame = old.cut_out([one for one, _ in differing])
    new_frame = new.cut_out([other for _, other in differing])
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

    def cut_out(self, places: list[LexborNode]) -> Document | None:
        """Reads these places, and cuts them out. None: one of them holds too much to be frame."""
        ids = {node.mem_id for node in places}
        reader = FrameReader(self._page, self._tops, self._template, only=ids)
        document = Document(reader.blocks, self.metadata[0], reader.elements, warning=self._page.warning)
        frame = self._template.divide(document).frame_elements.values()
        read = {index: node for index, node in reader.at_places.items() if node.mem_id in ids}
        if not all(index in frame for index in read):
            return None
        for index, node in read.items():
            # A place that moves or is renamed changes what its neighbours are, so it leaves a mark.
            node.insert_before(f"{EXACT}{reader.elements[index].label}{EXACT}")
            node.decompose(recursive=False)
        return document


@lru_cache(maxsize=64)
def _places_and_ways(paths: tuple[str, ...]) -> tuple[set[_Path], set[_Path], set[str]]:
    """The places as labels without their numbers, the paths that lead to one, and all labels in those."""
    places = {tuple(_STEP_NUMBER.sub("", path).split(STEP)) for path in paths}
    ways = {place[:end] for place in places for end in range(1, len(place))}
    return places, ways, {way[-1] for way in ways}


def _has_a_word(element: LexborNode) -> bool:
    nodes = element.traverse(include_text=True)
    return any(_WORD.search(node.text_content or "") for node in nodes if node.is_text_node)
