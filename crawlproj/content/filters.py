"""`select`, `ignore`, `select_json` and `ignore_text`: the part of a page that the user says counts."""

from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from crawlproj.common.user_input import regular_expression

_LONGEST_EXPRESSION = 4000


class ContentFilter(NamedTuple):
    """What counts on a page, and what does not. Each field is named after its option."""

    select: str | None = None
    ignore: str | None = None
    select_json: str | None = None
    ignore_text: str | None = None

    def over(self, fallback: "ContentFilter") -> "ContentFilter":
        """This filter with its gaps filled from another, as a watch list's row takes from its list."""
        return ContentFilter(*(own or other for own, other in zip(self, fallback, strict=True)))

    def also_ignoring(self, selector: str | None, pattern: str | None) -> "ContentFilter":
        """This filter with one more part left out. Its own pattern stays first, as it may set flags."""
        return self._replace(
            ignore=", ".join(filter(None, [self.ignore, selector])) or None,
            ignore_text="|".join(filter(None, [self.ignore_text, pattern])) or None,
        )

    def joined(self, other: "ContentFilter") -> "ContentFilter":
        """A filter that keeps all that either does, for two rows with one URL."""
        shared = ContentFilter(*(own if own == its else None for own, its in zip(self, other, strict=True)))
        if self != other and self.select and other.select:
            # Each ignores parts of its own selection.
            ignore = shared.ignore or ", ".join(filter(None, [self.ignore, other.ignore])) or None
            shared = shared._replace(select=f"{self.select}, {other.select}", ignore=ignore)
        if self.select_json and other.select_json and not shared.select_json:
            shared = shared._replace(select_json=f"[{self.select_json}, {other.select_json}]")
        return shared


WHOLE_PAGE = ContentFilter()


def css_selector(text: str) -> str:
    """Checks a CSS selector. Raises ValueError."""
    try:
        LexborHTMLParser("").css(_not_too_long(text))
    except SelectolaxError:
        raise ValueError("not a CSS selector") from None
    return text.strip()


def json_query(text: str) -> str:
    """Checks a JMESPath expression. Raises ValueError."""
    import jmespath  # Every command imports this module.

    try:
        jmespath.compile(_not_too_long(text))
    except (jmespath.exceptions.JMESPathError, RecursionError):
        raise ValueError("not a JMESPath expression, such as items[].price") from None
    return text.strip()


def text_pattern(text: str) -> str:
    """Checks a regular expression. Raises ValueError."""
    return regular_expression(_not_too_long(text)).pattern


def _not_too_long(text: str) -> str:
    if len(text) > _LONGEST_EXPRESSION:
        raise ValueError(f"longer than {_LONGEST_EXPRESSION:,} characters")
    return text
