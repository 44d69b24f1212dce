"""Rules for whether a link's fragment names a place in its page, as a browser would find it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import category
from urllib.parse import unquote

_TEXT_DIRECTIVE = ":~:"
_NEEDS_NO_ANCHOR = re.compile(
    r"""(?i:top)? | [/!].*                                  # the top, or a route
    | L\d+(?:C\d+)?(?:-L?\d+(?:C\d+)?)?                     # lines of code
    | svgView\(.* | (?:t=(?:npt:)?|xywh=(?:\w+:)?)[\d,].*   # a part of an image or of media""",
    re.X | re.S,
)
_GITHUB_PREFIX = "user-content-"
_NOT_IN_A_SLUG = re.compile(r"[^\w\- ]")
_NOT_A_LETTER = re.compile(r"[\W_]+")


class Lack(NamedTuple):
    """Why a fragment was not found."""

    cause: str
    is_unverified: bool


NO_SUCH_ANCHOR = Lack("the page has no such anchor", False)
MAY_BE_SCRIPTED = Lack("no such anchor, but the page's scripts may make it", True)
NOT_READ = Lack("the page's anchors could not be read", True)
NOT_CHECKED = Lack("its anchor is not checked yet", True)


@dataclass(frozen=True, slots=True)
class Scripts:
    """What speaks for a page's scripts making anchors."""

    write_the_page: bool
    """It is a shell, or holds a viewer of API descriptions or of Markdown."""
    names: Collection[str]
    """The strings in its inline scripts and JSON that could be ids."""
    bare_headings: Collection[str] | None
    """The letters of each heading, or None if the page gives its headings anchors itself."""


@dataclass(frozen=True, slots=True)
class Anchors:
    """The places in a page that a fragment can name."""

    names: Collection[str] = ()
    is_partial: bool = False
    """The page was too large to read whole, or could not be read."""
    scripts: Scripts | None = None
    """None: it has none, or they were not looked at."""

    def has(self, fragment: str) -> bool:
        place = fragment.partition(_TEXT_DIRECTIVE)[0]
        return (
            place in self.names
            or bool(_NEEDS_NO_ANCHOR.fullmatch(unquote(place)))
            or _is_in(place, self.names)
        )

    def lacking(self, fragments: Collection[str]) -> dict[str, Lack]:
        """Those that are not found, among all the fragments that lead to the page."""
        missing = [fragment for fragment in fragments if not self.has(fragment)]
        none_is_found = len(missing) == len(fragments) and (len(missing) > 1 or not self.names)
        return {fragment: self._lack_of(fragment, none_is_found) for fragment in missing}

    def _lack_of(self, fragment: str, none_is_found: bool) -> Lack:
        """Having scripts is no excuse by itself, as nearly every page has some."""
        if self.is_partial:
            return NOT_READ
        if not (scripts := self.scripts):
            return NO_SUCH_ANCHOR
        place, headings = fragment.partition(_TEXT_DIRECTIVE)[0], scripts.bare_headings
        is_state = "=" in unquote(place)
        may_be_a_heading = headings is not None and (none_is_found or letters_of(unquote(place)) in headings)
        may_be_made = scripts.write_the_page or is_state or may_be_a_heading or _is_in(place, scripts.names)
        return MAY_BE_SCRIPTED if may_be_made else NO_SUCH_ANCHOR


def heading_ids(headings: list[str]) -> list[str]:
    """The ids that GitHub gives the headings of a Markdown file."""
    repeats: dict[str, int] = {}
    for heading in headings:
        name = slug = _NOT_IN_A_SLUG.sub(_if_a_mark, heading.lower()).replace(" ", "-")
        while name in repeats:
            repeats[slug] += 1
            name = f"{slug}-{repeats[slug]}"
        repeats[name] = 0
    return list(repeats)


def letters_of(text: str) -> str:
    """What is left of a heading in any script's way of making an id of it."""
    return _NOT_A_LETTER.sub("", text.lower())


def _if_a_mark(sign: re.Match[str]) -> str:
    """Accents and vowel signs are parts of words, though not to `re`."""
    return sign[0] if category(sign[0]).startswith("M") else ""


def _is_in(place: str, names: Collection[str]) -> bool:
    decoded = unquote(place)
    spellings = (place, decoded, _GITHUB_PREFIX + decoded, _GITHUB_PREFIX + decoded.lower())
    return any(spelling in names for spelling in spellings)
