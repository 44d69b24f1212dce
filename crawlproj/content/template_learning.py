"""Learns a template from a sample of a site's pages.

On each page it walks down to the element that holds the text which other pages lack. The elements that it
passes on the way may be frame, and a place is if it looks so on nearly all pages that have it. So a template
is a set of regions: a heading that every page repeats inside its content is never looked at.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

from crawlproj.content.blocks import foreign_notes_of, text_of
from crawlproj.content.document import Document, Element, Hint
from crawlproj.content.layout import FRAME_HINTS, SMALL_PRINT, WORD, Position, SampledPage
from crawlproj.content.noise import without_figures, without_relative_times
from crawlproj.content.offers import is_offer
from crawlproj.content.template import TOKEN, Limits, Template, held_by, inside

FEWEST_PAGES = 5
_FEWEST_PAGES_OF_A_PLACE = 4
_NEARLY_ALL = 0.8
_MOST_PLACES = 300
_MOST_TITLE_WORDS = 100
# Enough for the titles of the pages before, after and above.
_MOST_OWN_WORDS_IN_NAVIGATION = 40
_MOST_OWN_WORDS_IN_A_FOOTER = 8
_MOST_OWN_LINKS = 3
_WORDS_OF_PROSE = 10

_HEADING_TAG = re.compile(r"h\d")
_TIMER = re.compile(r"\d[\d.]* ?(?:ms|s|secs?|seconds|queries)\b|\b\d\d?:\d\d(?::\d\d)?\b")
# Links that share or edit a page, or show its source.
_MADE_FROM_THE_PAGE = re.compile(
    r"^<.*(?:=https?(?::|%3A)|/(?:edit|blob|_sources)/|\.(?:md|rst|rss|atom|xml)>)", re.I
)


@dataclass
class _Sighting:
    """A place on one page."""

    page: SampledPage
    index: int
    position: Position

    @cached_property
    def words(self) -> set[str]:
        return self._words_in(self.page.texts, self._element.blocks) | self._media(self._element.blocks)

    def own_words(self, usual: set[str]) -> set[str]:
        """The words, figures, images and files that only this page has here, outside navigation."""
        found = self._words_in(self.page.unlinked, self._plain) | self._media(self._plain)
        return found - usual - self.page.own_names

    def looks_like_frame(self, usual: set[str]) -> bool:
        """Whether it says nothing of its own, but for the page's name and a few links."""
        if self.position is Position.CONTENT or self.own_words(usual) or self._holds_an_offer():
            return False
        own_in_hinted = self._words_in(self.page.unlinked, self._hinted) - usual - self.page.own_names
        if len(own_in_hinted) > self._own_words_allowed():
            return False
        if self.position in (Position.OUTERMOST, Position.BESIDE):
            return len(self._own_links()) <= _MOST_OWN_LINKS
        # So close to the content, repeating is not enough: something has to say that it is frame.
        return not self._plain or (self._says_it_is_frame() and not self._own_links())

    @property
    def _element(self) -> Element:
        return self.page.document.elements[self.index]

    def _with_hint(self, *hints: Hint) -> set[int]:
        return self.page.hinted_blocks(inside(self.page.document, self.index), set(hints))

    @cached_property
    def _hinted(self) -> set[int]:
        """Its blocks that the markup calls frame. Within an article, a header or footer is the article's."""
        page, hinted = self.page, self._with_hint(Hint.NAVIGATION)
        if self.position is not Position.WITHIN:
            hinted |= self._with_hint(Hint.HEADER_OR_FOOTER)
        # A sidebar may hold anything, but its links are about other pages.
        return hinted | {at for at in self._with_hint(Hint.SIDEBAR) if page.unlinked[at] != page.texts[at]}

    @cached_property
    def _plain(self) -> list[int]:
        return [at for at in self._element.blocks if at not in self._hinted]

    @cached_property
    def _is_small_print(self) -> bool:
        return any(SMALL_PRINT.search(self.page.texts[at]) for at in self._element.blocks)

    @property
    def _is_mostly_links(self) -> bool:
        page, blocks = self.page, self._element.blocks
        return 2 * sum(len(page.unlinked[at]) for at in blocks) <= sum(len(page.texts[at]) for at in blocks)

    def _says_it_is_frame(self) -> bool:
        if self._is_small_print or self._element.hint in FRAME_HINTS:
            return not _HEADING_TAG.match(self._element.label)
        return self.position is Position.CLOSING and self._is_mostly_links

    def _own_words_allowed(self) -> int:
        """How many may stand where the markup says frame. A class such as `food-menu` says so too."""
        is_outermost = self.position in (Position.OUTERMOST, Position.CLOSING)
        if self._is_mostly_links or (is_outermost and self._with_hint(Hint.NAVIGATION)):
            return _MOST_OWN_WORDS_IN_NAVIGATION
        return _MOST_OWN_WORDS_IN_A_FOOTER if is_outermost or self._is_small_print else 0

    def _own_links(self) -> list[int]:
        """Its blocks that no other page has, but for a table of contents."""
        page, own = self.page, self._element.blocks
        headings = (each for each in page.document.elements if _HEADING_TAG.match(each.label) and each.blocks)
        outline = {page.texts[each.first].rstrip("¶# ") for each in headings if each.first not in own}
        linked = (at for at in self._plain if page.unlinked[at] != page.texts[at])
        return [at for at in linked if page.pages_with[page.texts[at]] == 1 and page.texts[at] not in outline]

    def _holds_an_offer(self) -> bool:
        """In a header or a menu, only one that differs from page to page counts, unlike a basket's total."""
        page = self.page
        if not self._with_hint(Hint.CONTENT).isdisjoint(self._plain):
            return True
        unlinked = (at for at in self._hinted if page.unlinked[at] == page.texts[at])
        varying = [at for at in unlinked if 2 * page.pages_with[page.texts[at]] < page.sample_size]
        return any(is_offer(page.texts[at]) for at in self._plain + varying)

    def _words_in(self, texts: list[str], blocks: Iterable[int]) -> set[str]:
        return {word for at in blocks for word in WORD.findall(self._steady(texts[at], at).lower())}

    def _steady(self, text: str, at: int) -> str:
        """A block's text without the figures that a frame may vary. Any other figure is the page's own."""
        if self._is_small_print or at in self._hinted:
            return without_figures(without_relative_times(text))
        return _TIMER.sub("", text) if self.position in (Position.OUTERMOST, Position.CLOSING) else text

    def _media(self, blocks: Iterable[int]) -> set[str]:
        """Its images, and its links to files and other sites."""
        found = (each for at in blocks for each in foreign_notes_of((self.page.document.blocks or [])[at]))
        return {each for each in found if not _MADE_FROM_THE_PAGE.search(each)}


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
        if limits := _limits_if_frame(sightings):
            places[path] = _kept_or_widened(places.pop(path, limits), limits)
        elif has_doubled or 2 * sum(each.position is Position.CONTENT for each in sightings) > len(sightings):
            places.pop(path, None)
    in_titles = Counter(word for document in sample for word in dict.fromkeys(TOKEN.findall(document.title)))
    shared = [word for word, count in in_titles.items() if count >= _NEARLY_ALL * len(sample)]
    title_words = [word for word in earlier.title_words if word not in shared] + shared
    kept = dict(list(places.items())[-_MOST_PLACES:])
    return Template(pages if has_doubled else earlier.pages, kept, title_words[-_MOST_TITLE_WORDS:])


def _kept_or_widened(earlier: Limits, limits: Limits) -> Limits:
    """Limits stay while they leave most of the room, as new ones have every page converted again."""
    needed = limits._replace(characters=int(_NEARLY_ALL * limits.characters))
    return earlier if earlier.allow(needed) else earlier.widened(limits)


def _sightings(sample: list[Document]) -> dict[str, list[_Sighting]]:
    texts = [list(map(text_of, document.blocks or [])) for document in sample]
    pages_with = Counter(text for of_page in texts for text in set(of_page))
    found = defaultdict(list)
    for document, of_page in zip(sample, texts, strict=True):
        page = SampledPage(document, of_page, pages_with, len(sample))
        for path, index, position in page.positions():
            found[path].append(_Sighting(page, index, position))
    return found


def _limits_if_frame(sightings: list[_Sighting]) -> Limits | None:
    candidates = [each for each in sightings if each.position is not Position.CONTENT]
    if len(candidates) < _NEARLY_ALL * len(sightings):
        return None
    counts = Counter(word for each in candidates for word in each.words)
    usual = {word for word, count in counts.items() if 2 * count > len(candidates)}
    frames = [each for each in candidates if each.looks_like_frame(usual)]
    # A box for readers' answers is empty on most pages.
    beside = (each for each in candidates if each.position is not Position.OUTERMOST)
    has_prose = any(len(each.own_words(usual)) > _WORDS_OF_PROSE for each in beside)
    if has_prose or len(frames) < _NEARLY_ALL * len(sightings):
        return None
    held = reduce(Limits.widened, (held_by(each.page.document, each.index) for each in frames))
    # There is room for the site to add a notice.
    return held._replace(characters=2 * held.characters + 300)
