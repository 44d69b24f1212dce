"""What can be wrong with a chain as a whole."""

from pathlib import Path

from crawlproj.chain.element import Element, WiringError
from crawlproj.chain.elements.sinks import FileOutput
from crawlproj.chain.graph import Chain


def check_chain(chain: Element) -> None:
    """Raises WiringError."""
    elements = list(chain.walk())
    if not chain.is_source:
        first = next((element for element in elements if not isinstance(element, Chain)), chain)
        raise WiringError(first, "nothing starts the chain: begin with GetPage url=URL")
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
