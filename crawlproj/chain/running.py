"""Checks a chain, opens and closes its elements, and runs one without the engine for a test."""

import asyncio
from contextlib import ExitStack, aclosing
from pathlib import Path
from typing import Any, Self

from crawlproj.chain.calling import call
from crawlproj.chain.element import Element, Ending, WiringError
from crawlproj.chain.elements.sinks import FileOutput
from crawlproj.chain.graph import Chain
from crawlproj.chain.values import BEGINNING, Failure, InputError, Value


def check_chain(chain: Element) -> None:
    """Raises WiringError if nothing starts the chain, an element is unreachable, or two write one file."""
    elements = list(chain.walk())
    if not chain.is_source:
        first = next((element for element in elements if not isinstance(element, Chain)), chain)
        raise WiringError(
            first, "nothing starts the chain: begin with GetPage url=URL or ReadUrls filename=FILE"
        )
    for element in elements:
        if isinstance(element, Chain) and (unfed := element.unfed(has_input=element is not chain)):
            raise WiringError(unfed[0], f"nothing leads to {unfed[0].label}; is a ! missing?")
    _check_files([element for element in elements if isinstance(element, FileOutput)])


def _check_files(writers: list[FileOutput]) -> None:
    paths: set[Path] = set()
    for writer in writers:
        if writer.path.resolve() in paths:
            raise WiringError(writer, "two elements write this file; give one name=x and end a branch at x.")
        paths.add(writer.path.resolve())


class OpenedElements:
    """A context manager that opens a chain's elements, and tells each how the chain ended."""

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
                element.inputs_taken = 0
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


def outputs(element: Element, *inputs: Any, port: str | None = None) -> list[Any]:
    """Runs an element without the engine, and returns what a port gives. Raises the first failure."""
    with OpenedElements(element) as lifetime:
        contents, failures = asyncio.run(_collect(element, inputs, port or next(iter(element.ports), None)))
        lifetime.reached_end(had_failures=bool(failures))
    if failures:
        raise InputError(str(failures[0]))
    return contents


async def _collect(
    element: Element, inputs: tuple[Any, ...], port: str | None
) -> tuple[list[Any], list[Failure]]:
    contents, failures = [], []
    for given in (BEGINNING, *inputs) if element.is_source else inputs:
        async with aclosing(call(element, given if isinstance(given, Value) else Value(given))) as results:
            async for result in results:
                if isinstance(result, Failure):
                    failures.append(result)
                elif result.port == port:
                    contents.append(result.value.content)
    return contents, failures
