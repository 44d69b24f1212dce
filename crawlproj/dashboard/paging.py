"""Cuts a list into screens."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from crawlproj.dashboard.context import ROWS, RequestContext

Item = TypeVar("Item")


class Screen(NamedTuple):
    """The part of a list that is shown, with the links to the parts before and after it."""

    total: int
    start: int
    end: int
    previous: str | None
    next: str | None

    def of(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.start : self.end]


def screen_of(context: RequestContext, total: int, parameter: str = "skip", size: int = ROWS) -> Screen:
    """The screen that the request asks for. If the list has shrunk below that, its last."""
    start = min(context.number(parameter) or 0, max(0, total - 1) // size * size)
    end = min(total, start + size)
    return Screen(
        total,
        start,
        end,
        context.link_with(**{parameter: max(0, start - size)}) if start else None,
        context.link_with(**{parameter: end}) if end < total else None,
    )
