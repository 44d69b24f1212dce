"""`select` and `ignore`: the part of a page that counts as its content."""

from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

_LONGEST_SELECTOR = 4000


class ContentFilter(NamedTuple):
    """The CSS selectors for what counts on a page, and for what does not."""

    select: str | None = None
    ignore: str | None = None

    def over(self, fallback: "ContentFilter") -> "ContentFilter":
        """This filter with its gaps filled from another, as a watch list's row takes from its list."""
        return ContentFilter(self.select or fallback.select, self.ignore or fallback.ignore)

    def joined(self, other: "ContentFilter") -> "ContentFilter":
        """A filter that keeps all that either does, for two rows with one URL."""
        if self == other:
            return self
        select = self.select and other.select and f"{self.select}, {other.select}"
        if select and self.ignore != other.ignore:
            # Each ignores parts of its own selection.
            return ContentFilter(select, ", ".join(filter(None, [self.ignore, other.ignore])))
        return ContentFilter(select, self.ignore if self.ignore == other.ignore else None)


WHOLE_PAGE = ContentFilter()


def css_selector(text: str) -> str:
    """Checks a CSS selector. Raises ValueError."""
    if len(text) > _LONGEST_SELECTOR:
        raise ValueError(f"longer than {_LONGEST_SELECTOR:,} characters")
    try:
        LexborHTMLParser("").css(text)
    except SelectolaxError:
        raise ValueError("not a CSS selector") from None
    return text.strip()
