"""Help with a mistyped name."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(typed: str, names: Iterable[str]) -> str:
    """The end of a sentence: the nearest name, or else all of them."""
    known = {name.lower(): name for name in names}
    if nearest := get_close_matches(typed.lower(), known, n=1):
        return f"; did you mean {known[nearest[0]]}?"
    return f"; there is {', '.join(known.values())}" if known else ""
