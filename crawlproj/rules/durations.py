"""Durations as people write them."""

import math
import re

import pytimeparse2

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_LONGEST = 1000 * 365 * DAY
# `1:30` may be hours or minutes, and the library reads `1..5s` as nothing at all.
_UNCLEAR = re.compile(r":|\.\d*\.|\.(?!\d)")


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `1h30m`, `2 days` or a plain number. Raises ValueError."""
    # The library's patterns backtrack without end over a long run of spaces.
    seconds = None if _UNCLEAR.search(text) else pytimeparse2.parse(" ".join(text.split()))
    if not isinstance(seconds, int | float) or not math.isfinite(seconds) or not 0 <= seconds <= _LONGEST:
        raise ValueError("expected a duration such as 90s, 15m, 1h30m or 2 days")
    return float(seconds)
