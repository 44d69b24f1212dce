"""Opens a chain's elements, and tells each how the chain ended."""

from contextlib import ExitStack
from typing import Self

from crawlproj.chain.element import Element, Ending, WiringError


class Lifetime:
    def __init__(self, chain: Element) -> None:
        self._chain = chain
        self._ending = Ending.ABORTED

    def __enter__(self) -> Self:
        opened: set[int] = set()
        with ExitStack() as closing:
            for element in self._chain.walk():
                if id(element) in opened:
                    raise WiringError(element, f"one {element.label} is in two bins; make one for each")
                opened.add(id(element))
                element.open()
                closing.callback(self._close, element)
            self._closing = closing.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def reached_end(self, *, had_failures: bool) -> None:
        self._ending = Ending.PARTIAL if had_failures else Ending.COMPLETE

    def _close(self, element: Element) -> None:
        element.close(self._ending)
