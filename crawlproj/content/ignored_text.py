"""`ignore_text`: drops the text that a user's regular expression matches, within a time limit."""

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate

from crawlproj.content.blocks import is_blank, without_matches
from crawlproj.content.document import Document

_MOST_SECONDS = 2


def without_text(document: Document, expression: str | None) -> Document:
    if not (expression and document.blocks):
        return document
    pattern = re.compile(expression)
    try:
        with time_limit():
            blocks = [without_matches(block, pattern) for block in document.blocks]
            verbatim = document.verbatim and pattern.sub("", document.verbatim)
    except TimeoutError:
        return replace(document, warning=f"ignore_text was given up after {_MOST_SECONDS} seconds")
    is_kept = [new == old or not is_blank(new) for old, new in zip(document.blocks, blocks, strict=True)]
    moved_to = [0, *accumulate(map(int, is_kept))]
    return replace(
        document,
        blocks=[block for block, kept in zip(blocks, is_kept, strict=True) if kept],
        elements=[
            each._replace(first=moved_to[each.first], end=moved_to[each.end]) for each in document.elements
        ],
        verbatim=verbatim,
    )


@contextmanager
def time_limit() -> Iterator[None]:
    """Raises TimeoutError in a search that runs away. It takes a signal, so it needs the main thread."""
    signal.signal(signal.SIGVTALRM, _time_out)
    signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _time_out(*_: object) -> None:
    raise TimeoutError
