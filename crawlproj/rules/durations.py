"""Durations as people write them."""

import math

import pytimeparse2

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_LONGEST = 1000 * 365 * DAY


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `1h30m`, `2 days` or a plain number. Raises ValueError."""
    seconds = pytimeparse2.parse(text.strip())
    if not isinstance(seconds, int | float) or not math.isfinite(seconds) or not 0 <= seconds <= _LONGEST:
        raise ValueError("expected a duration such as 90s, 15m, 1h30m or 2 days")
    return float(seconds)
