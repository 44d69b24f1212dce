"""Users' regular expressions, which run within a time limit."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice

from crawlproj.chain.values import InputError
from crawlproj.content.ignored_text import time_limit

_MATCHES_AT_ONCE = 1000


@contextmanager
def limited_search() -> Iterator[None]:
    """Fails the input if a search runs away. Only the main thread, where the engine runs, can be stopped."""
    try:
        with time_limit() if threading.current_thread() is threading.main_thread() else nullcontext():
            yield
    except TimeoutError:
        raise InputError(
            "the regular expression took too long; look for nested repeats, as in (a+)+"
        ) from None


def matches_in(text: str, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """All matches. They are found in batches, so that the clock never runs while other elements do."""
    remaining = pattern.finditer(text)
    while True:
        with limited_search():
            batch = list(islice(remaining, _MATCHES_AT_ONCE))
        yield from batch
        if len(batch) < _MATCHES_AT_ONCE:
            return
