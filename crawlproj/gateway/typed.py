"""Reads what a user typed into a message or a form. Each function raises UsageError."""

import re
import time

from crawlproj.errors import UsageError
from crawlproj.rules.feeds import parse_interval
from crawlproj.rules.moments import parse_span


def read_interval(text: str) -> float:
    """A plain number means minutes here."""
    try:
        return parse_interval(f"{text}m" if re.fullmatch(r"[0-9.]+", text) else text[:100])
    except ValueError:
        raise UsageError("expected the minutes between polls, such as 15, or a duration such as 2h") from None


def read_moment(text: str) -> float:
    try:
        return parse_span(text[:100], time.time())[0]
    except ValueError as error:
        raise UsageError(str(error)) from None
