"""Parsers for the numbers, switches, sizes and regular expressions that users type."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]+)?)\s*(?:([kmgt])(i?))?b?", re.I)
MOST_WORKERS = 64


def parse_size(text: str) -> int:
    """Bytes in `20GB`, `1.5 GiB`, `500M` or a plain number. Raises ValueError."""
    if not (size := _SIZE.fullmatch(text.strip())):
        raise ValueError("expected a size such as 500MB or 20GB")
    power = " kmgt".index((size[2] or " ").lower())
    return int(float(size[1]) * (1024 if size[3] else 1000) ** power)


def suggestion(typed: str, names: Iterable[str]) -> str:
    """The end of an error message for a mistyped name: the nearest name, or else all of them."""
    known = {name.lower(): name for name in names}
    if nearest := get_close_matches(typed.lower(), known, n=1):
        return f"; did you mean {known[nearest[0]]}?"
    return f"; there is {', '.join(known.values())}" if known else ""


def whole_number(text: str, least: int = 0, most: int | None = None) -> int:
    if not (re.fullmatch(r"[0-9]{1,15}", text.strip()) and least <= int(text) <= (most or int(text))):
        raise ValueError(
            "expected a whole number" + (f" from {least} to {most}" if most else f", {least} or more")
        )
    return int(text)


def worker_count(text: str) -> int:
    return whole_number(text, 1, MOST_WORKERS)


def switch(text: str) -> bool:
    word = text.strip().lower()
    if word not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("expected 1 or 0")
    return word in ("1", "true", "yes", "on")


def regular_expression(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
