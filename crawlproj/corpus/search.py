"""Finds the sections that hold a query's words, best first.

Ranking every match of a common word would take seconds. So the index is asked for a limited number, the most
promising kinds first, and for more only when the reader pages past those.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from crawlproj.corpus.rows import Row, anchored
from crawlproj.corpus.search_ranking import Scorer
from crawlproj.corpus.search_terms import Query, Tag, name_term
from crawlproj.corpus.search_text import Excerpt, excerpt_of
from crawlproj.store.database import Database
from crawlproj.store.dialects.full_text import Phrase, full_text_of
from crawlproj.store.search_tables import IndexedSection, sections_with_ids

DEFAULT_LIMIT = 10
_RANKED_AT_FIRST = 300
_SECTIONS_A_PAGE = 3
_FURTHER_SECTION = 0.6
"""What each further section of a page keeps of its score."""
_MOST_ASKED = 16
"""Of the phrases, and of the terms of each. The rest of a longer query is checked in what comes back."""


class Hit(NamedTuple):
    """A section that was found."""

    page: str
    anchor: str | None
    title: str
    headings: list[str]
    excerpt: Excerpt

    @property
    def url(self) -> str:
        return anchored(self.page, self.anchor)

    @property
    def name(self) -> str:
        """The title and the headings. The top heading mostly repeats the title."""
        repeats_title = bool(self.headings) and self.headings[0] in self.title
        return " > ".join(filter(None, [self.title, *self.headings[repeats_title:]]))

    def as_json(self) -> Row:
        return {
            "url": self.url,
            "page": self.page,
            "anchor": self.anchor,
            "title": self.title or None,
            "headings": self.headings,
            "excerpt": self.excerpt.text,
            "marks": self.excerpt.marks,
        }


def search(
    db: Database, typed: str, site_id: int | None = None, *, limit: int = DEFAULT_LIMIT, offset: int = 0
) -> list[Hit]:
    """Searches the index as it is. Call it in a snapshot, on a store that `searchable` has opened."""
    query = Query.read(typed)
    found = islice(_ranked(db, query, site_id), offset, offset + limit) if query.phrases else ()
    return [
        Hit(
            each.url,
            each.anchor,
            each.title,
            each.headings.splitlines(),
            excerpt_of(each.text, query.phrases),
        )
        for each in found
    ]


def nothing_found(typed: str) -> str:
    """What to say of a search without results."""
    has_several = len(Query.read(typed).phrases) > 1
    return "Nothing was found." + " A section must hold all of the words, so try fewer." * has_several


def _ranked(db: Database, query: Query, site_id: int | None) -> Iterator[IndexedSection]:
    scorer, places, counts = Scorer(query), set(), Counter[str]()
    for ids in _candidates(db, query, site_id):
        scored = [
            (-_score(scorer, section), section)
            for section in sections_with_ids(db, ids)
            if scorer.holds_all(section.terms)
        ]
        kept = []
        for score, section in sorted(scored):
            place = section.url, section.anchor, section.headings
            if place not in places and counts[section.url] < _SECTIONS_A_PAGE:
                kept.append((score * _FURTHER_SECTION ** counts[section.url], section))
                places.add(place)
                counts[section.url] += 1
        yield from (section for _, section in sorted(kept))


def _score(scorer: Scorer, section: IndexedSection) -> float:
    written = f"{section.title}\n{section.headings}\n{section.text}"
    return scorer.score(section.terms, written, is_first=section.number == 0)


def _candidates(db: Database, query: Query, site_id: int | None) -> Iterator[list[int]]:
    """The ids of all matching sections, in ever larger rounds."""
    full_text, seen, limit = full_text_of(db), set[int](), _RANKED_AT_FIRST
    of_site = [] if site_id is None else [(f"{Tag.SITE}{site_id}",)]
    conditions = _conditions(query)
    while True:
        found: set[int] = set()
        for phrases in conditions:
            if len(found) < limit:
                found.update(full_text.matches(phrases + of_site, limit))
        yield list(found - seen)
        if len(found) < limit:
            return
        seen |= found
        limit *= 4


def _conditions(query: Query) -> list[list[Phrase]]:
    """What to ask the index for, from the most promising sections to all that match."""
    longest = sorted(query.phrases, key=lambda phrase: -len("".join(phrase)))[:_MOST_ASKED]
    phrases = [phrase[:_MOST_ASKED] for phrase in longest]
    terms = [term for phrase in phrases for term in phrase]
    true_phrases = [phrase for phrase in phrases if len(phrase) > 1]

    def each(tags: list[str]) -> list[Phrase]:
        return [(tag,) for tag in tags[:_MOST_ASKED]]

    return [
        each([name_term(query.terms)]),
        *([each(query.joined) + phrases] if query.joined else []),
        *(each(tag.on(terms)) + true_phrases for tag in (Tag.TITLE, Tag.HEADING, Tag.REPEATED)),
        phrases,
    ]
