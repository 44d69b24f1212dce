"""Learns a template from a sample of a site's pages.

On each page it walks down to the element that holds the text which other pages lack. The elements that it
passes on the way may be frame, and a place is if it looks so on nearly all pages that have it. So a template
is a set of regions: a heading that every page repeats inside its content is never looked at.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate

from crawlproj.content.blocks import text_of, unlinked_text_of
from crawlproj.content.document import Document, Element, Hint
from crawlproj.content.noise import without_figures, without_relative_times
from crawlproj.content.template import TOKEN, Place, Template, inside, paths_in, place_of

FEWEST_PAGES = 5
_FEWEST_PAGES_OF_A_PLACE = 4
_NEARLY_ALL = 0.8
_DEEPEST = 30
_MOST_PLACES = 300
_MOST_TITLE_WORDS = 100
_LINK_WEIGHT, _NAVIGATION_WEIGHT = 0.2, 0.1
# Enough for the titles of the pages before, after and above.
_MOST_OWN_WORDS_IN_NAVIGATION = 40
_MOST_OWN_WORDS_IN_LINKS = 20
_LONGEST_OFFER = 80
_CLOSING_ELEMENTS = 3

_PROSE_TAGS = re.compile(r"p|h\d|pre|[uod]l|blockquote|figure|text")
_HEADING_TAG = re.compile(r"h\d")
_WORD = re.compile(r"\w+")
_OFFER = re.compile(
    r"[$€£¥₹]\s?\d|\d\s?(?:[$€£¥₹]|(?:usd|eur|gbp|chf|kr|zł)\b)|\b(?:in|out of|en|low) stock\b|\bsold out\b"
    r"|\b(?:un)?available\b|\b\d+ left\b|\b(?:auf lager|lieferbar|ausverkauft|épuisé|agotado|disponible)\b",
    re.I,
)
_SMALL_PRINT = re.compile(
    r"©|\(c\)|copyright|rights reserved|powered by|last (?:updated?|modified|edited)|\d ?ms\b"
    r"|\b(?:generated|built|rendered) (?:on|at|in|by|with)\b",
    re.I,
)


class _Position(Enum):
    """Where an element lies on a page, which decides what it takes to be frame."""

    OUTERMOST = auto()
    """Beside the content, at the page's first division."""
    BESIDE = auto()
    WITHIN = auto()
    """Inside `main` or `article`, or below the page's own heading."""
    CLOSING = auto()
    """At an end of a page whose text lies directly in its body."""
    CONTENT = auto()


class _Page:
    """A page of the sample, with the weight of its blocks: how much they say that other pages do not."""

    def __init__(
        self, document: Document, texts: list[str], pages_with: Counter[str], sample_size: int
    ) -> None:
        self.document, self.texts = document, texts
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
        return set(_WORD.findall(f"{self.document.title} {heading}".lower()))

    def holds_heading(self, element: Element) -> bool:
        return self.heading is not None and element.first <= self.heading < element.end

    def hinted_blocks(self, indexes: range, hints: set[Hint]) -> set[int]:
        """The blocks in elements with these hints. One that holds the heading is only a wrapper."""
        elements = (self.document.elements[index] for index in indexes)
        hinted = (each for each in elements if each.hint in hints and not self.holds_heading(each))
        return {at for each in hinted for at in range(each.first, each.end)}

    def positions(self) -> Iterator[tuple[str, int, _Position]]:
        """The path, index and position of each element on or beside the way down to the content."""
        elements, parent, path, position = self.document.elements, -1, "", _Position.OUTERMOST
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
                is_like_main = child.label == elements[main].label and child.label != child.tag
                is_content = index == main or self.holds_heading(child) or is_like_main
                yield child_path, index, _Position.CONTENT if is_content else position
            position = self._position_in(main, list(children), position)
            parent, path = main, children[main]

    def _position_in(self, main: int, children: list[int], position: _Position) -> _Position:
        elements = self.document.elements
        passes_heading = any(self.holds_heading(elements[index]) for index in children if index != main)
        if passes_heading or elements[main].hint in (Hint.MAIN, Hint.ARTICLE) or position is _Position.WITHIN:
            return _Position.WITHIN
        return position if len(children) == 1 else _Position.BESIDE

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
        self, children: dict[int, str], position: _Position
    ) -> Iterator[tuple[str, int, _Position]]:
        """Only what comes before the heading, or at the very start or end, can be frame here."""
        indexes, heaviest = list(children), max(children, key=self._weight)
        for index, path in children.items():
            element = self.document.elements[index]
            if index == heaviest or self.holds_heading(element):
                yield path, index, _Position.CONTENT
            elif self.heading is not None and element.end <= self.heading:
                yield path, index, position
            else:
                is_at_an_end = index == indexes[0] or index in indexes[-_CLOSING_ELEMENTS:]
                at_an_end = _Position.CLOSING if position is _Position.OUTERMOST else _Position.WITHIN
                yield path, index, at_an_end if is_at_an_end else _Position.CONTENT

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


@dataclass
class _Sighting:
    """A place on one page."""

    page: _Page
    index: int
    position: _Position

    @cached_property
    def words(self) -> set[str]:
        return self._words_in(self.page.texts, self._blocks)

    def looks_like_frame(self, usual_words: set[str]) -> bool:
        """Whether it says nothing of its own, but for links and the page's name."""
        if self.position is _Position.CONTENT or self._holds_an_offer():
            return False
        page, expected = self.page, usual_words | self.page.own_names
        plain = [at for at in self._blocks if at not in self._hinted]
        if self._words_in(page.unlinked, plain) - expected:
            return False
        if len(self._words_in(page.unlinked, self._hinted) - expected) > _MOST_OWN_WORDS_IN_NAVIGATION:
            return False
        own_links = self._words_in(page.texts, plain) - expected
        if self.position in (_Position.OUTERMOST, _Position.BESIDE):
            return len(own_links - self._words_of_headings()) <= max(
                _MOST_OWN_WORDS_IN_LINKS, len(usual_words)
            )
        # So close to the content, repeating is not enough: something has to say that it is frame.
        return not own_links and (not plain or self._says_it_is_frame())

    def _says_it_is_frame(self) -> bool:
        if self._is_small_print or self._element.hint in (Hint.HEADER_OR_FOOTER, Hint.SIDEBAR):
            return not _HEADING_TAG.match(self._element.label)
        unlinked, whole = (
            sum(len(texts[at]) for at in self._blocks) for texts in (self.page.unlinked, self.page.texts)
        )
        return self.position is _Position.CLOSING and 2 * unlinked <= whole

    @property
    def _element(self) -> Element:
        return self.page.document.elements[self.index]

    @property
    def _blocks(self) -> range:
        return range(self._element.first, self._element.end)

    @cached_property
    def _hinted(self) -> set[int]:
        """Its blocks that the markup calls frame. Within an article, a header or footer is the article's."""
        hints = (
            {Hint.NAVIGATION}
            if self.position is _Position.WITHIN
            else {Hint.NAVIGATION, Hint.HEADER_OR_FOOTER}
        )
        return self.page.hinted_blocks(inside(self.page.document, self.index), hints)

    @cached_property
    def _is_small_print(self) -> bool:
        return any(_SMALL_PRINT.search(self.page.texts[at]) for at in self._blocks)

    def _holds_an_offer(self) -> bool:
        offers = self.page.hinted_blocks(inside(self.page.document, self.index), {Hint.OFFER})
        texts = ((at, self.page.unlinked[at]) for at in self._blocks if at not in self._hinted)
        return any(
            at in offers or (len(text) <= _LONGEST_OFFER and _OFFER.search(text)) for at, text in texts
        )

    def _words_in(self, texts: list[str], blocks: range | list[int] | set[int]) -> set[str]:
        text = without_relative_times(" ".join(texts[at] for at in blocks))
        # Nearer to the content, a figure that differs from page to page is the page's own.
        has_loose_figures = self.position is _Position.OUTERMOST or self._is_small_print
        return set(_WORD.findall((without_figures(text) if has_loose_figures else text).lower()))

    def _words_of_headings(self) -> set[str]:
        """The words of the page's headings, which a table of contents repeats."""
        headings = (each for each in self.page.document.elements if _HEADING_TAG.match(each.label))
        return self._words_in(self.page.texts, [each.first for each in headings if each.end > each.first])


def learn_template(sample: list[Document], pages: int, earlier: Template) -> Template:
    """The template of an origin with this many pages.

    Earlier places stay, as stored copies may have an earlier look. One goes if it now holds the content, or
    if a site that has doubled shows that it was never frame.
    """
    sample = [document for document in sample if document.elements]
    if len(sample) < FEWEST_PAGES:
        return Template(pages, earlier.places, earlier.title_words)
    places, has_doubled = dict(earlier.places), pages >= 2 * earlier.pages
    for path, sightings in _sightings(sample).items():
        if len(sightings) < _FEWEST_PAGES_OF_A_PLACE:
            continue
        if place := _as_place(sightings):
            old = places.pop(path, place)
            places[path] = Place(max(old.most_characters, place.most_characters), old.has_h1 or place.has_h1)
        elif has_doubled or 2 * sum(each.position is _Position.CONTENT for each in sightings) > len(
            sightings
        ):
            places.pop(path, None)
    in_titles = Counter(word for document in sample for word in dict.fromkeys(TOKEN.findall(document.title)))
    shared = [word for word, count in in_titles.items() if count >= _NEARLY_ALL * len(sample)]
    title_words = [word for word in earlier.title_words if word not in shared] + shared
    kept = dict(list(places.items())[-_MOST_PLACES:])
    return Template(pages if has_doubled else earlier.pages, kept, title_words[-_MOST_TITLE_WORDS:])


def _sightings(sample: list[Document]) -> dict[str, list[_Sighting]]:
    texts = [list(map(text_of, document.blocks or [])) for document in sample]
    pages_with = Counter(text for of_page in texts for text in set(of_page))
    found = defaultdict(list)
    for document, of_page in zip(sample, texts, strict=True):
        page = _Page(document, of_page, pages_with, len(sample))
        for path, index, position in page.positions():
            found[path].append(_Sighting(page, index, position))
    return found


def _as_place(sightings: list[_Sighting]) -> Place | None:
    candidates = [each for each in sightings if each.position is not _Position.CONTENT]
    if len(candidates) < _NEARLY_ALL * len(sightings):
        return None
    counts = Counter(word for each in candidates for word in each.words)
    usual_words = {word for word, count in counts.items() if 2 * count > len(candidates)}
    frames = [each for each in candidates if each.looks_like_frame(usual_words)]
    if len(frames) < _NEARLY_ALL * len(sightings):
        return None
    held = [place_of(each.page.document, each.index) for each in frames]
    # There is room for the site to add a notice.
    return Place(2 * max(each.most_characters for each in held) + 300, any(each.has_h1 for each in held))
