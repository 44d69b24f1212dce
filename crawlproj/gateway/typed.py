"""Reads what a user typed into a message or a form. Each function raises UsageError."""

import re
import time

from crawlproj.errors import UsageError
from crawlproj.rules.feeds import parse_interval
from crawlproj.rules.moments import parse_span
from crawlproj.rules.urls import Address, parse_address
from crawlproj.text import without_password

# PostgreSQL cannot index a much longer one.
_LONGEST_URL = 2000


def read_address(text: str) -> Address:
    try:
        address = parse_address(text)
    except ValueError as error:
        raise UsageError(f"cannot add {without_password(text)}: {error}") from None
    if len(address.url) > _LONGEST_URL:
        raise UsageError(f"cannot add a URL of over {_LONGEST_URL:,} characters")
    return address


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
