"""How well a section answers a query. It is worked out here, so that both databases rank alike."""

import re

from crawlproj.corpus.search_terms import Fields, Query, name_term

# BM25's usual constants. As a section must hold every word, words are not weighed by their rarity.
_SATURATION, _LENGTH_WEIGHT, _USUAL_TERMS = 1.2, 0.75, 120
_TEXT, _TITLE, _HEADING, _HEADING_ABOVE = 2.0, 5.0, 3.5, 0.7
_IN_ORDER, _AS_TYPED = 1.0, 1.0
_OTHER_FORM = 0.15
_NUMBERING = re.compile(r"\A(?: \d+)+(?= )")


class Scorer:
    """Scores sections for one query."""

    def __init__(self, query: Query) -> None:
        self._phrases = [_spaced(*phrase) for phrase in query.phrases]
        self._whole = _spaced(*query.terms)
        self._name = _spaced(name_term(query.terms))
        self._terms = set(query.terms)
        self._joined = list(map(_spaced, query.joined))
        self._typed = query.text.lower()

    def holds_all(self, terms: str) -> bool:
        spaced = _spaced(terms)
        return all(phrase in spaced for phrase in self._phrases)

    def score(self, terms: str, written: str, *, is_first: bool) -> float:
        """`written` is the section's title, headings and text."""
        fields, written = Fields.of(terms), written.lower()
        names = [fields.title, *fields.headings]
        fits = list(map(self._fit, names))
        # The first section stands for the page.
        own = _TITLE * max(fits) if is_first else _HEADING * fits[-1] * bool(fields.headings)
        is_as_typed = self._typed in written
        score = (
            max(own, _HEADING * (self._name in fields.tags))
            + _HEADING_ABOVE * max(fits)
            + _TEXT * self._density(fields.text)
            + _IN_ORDER * any(self._whole in field for field in (*names, fields.text))
            + _AS_TYPED * is_as_typed
        )
        lacks_joint = any(term not in fields.tags for term in self._joined)
        has_only_joint = not is_as_typed and self._typed.replace(" ", "_") in written
        return score * _OTHER_FORM if lacks_joint or has_only_joint else score

    def _fit(self, name: str) -> float:
        """From 0 to 1: how much of the query a title or heading holds, and how little else."""
        if self._whole in (name, _NUMBERING.sub("", name)):
            return 1
        if not (held := sum(phrase in name for phrase in self._phrases)):
            return 0
        terms = name.split()
        share = sum(term in self._terms for term in terms) / len(terms)
        # A title mostly begins with its subject, and goes on to describe it or to name the site.
        start = 0.75 if name.startswith(self._whole) else 0.3
        return (held / len(self._phrases)) ** 2 * (start + (0.9 - start) * share)

    def _density(self, text: str) -> float:
        """From 0 to 1: how often the text has the words, for its length."""
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * text.count(" ") / _USUAL_TERMS)
        return sum(count / (count + damping) for count in map(text.count, self._phrases)) / len(self._phrases)


def _spaced(*terms: str) -> str:
    return f" {' '.join(terms)} "
