"""The base classes of chain elements, and their errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import Any

from scrapy.crawler import Crawler

from crawlproj.chain.values import Value
from crawlproj.errors import UsageError


class Ending(Enum):
    """How a chain ended, as each element is told when it closes."""

    COMPLETE = auto()
    PARTIAL = auto()
    """The chain ran to its end, but some inputs failed."""
    ABORTED = auto()


class Element:
    """One step of a chain. Subclasses define `process`, and take their options as keyword arguments."""

    name: str | None = None
    ports: tuple[str, ...] = ("out",)
    """An output goes to the first, unless it is wrapped in `To`."""
    workers: int = 1
    """How many inputs it is handed at once."""
    crawler: Crawler | None = None
    """Set while the chain runs on the engine."""
    inputs_taken: int = 0
    """How many inputs it has been handed in this run."""
    query: str = ""
    """What it looks for, to be named if it finds nothing."""

    def process(self, value: Value) -> Any:
        """Yield the outputs for one input. It may be `async`."""
        raise NotImplementedError

    def begin(self, beginning: Value) -> Any:
        """Handles the start of the chain. A bin or `GetPage` treats that as one more input."""
        return self.start()

    def start(self) -> Any:
        """Yield the outputs that need no input."""

    def open(self) -> None:
        """Called before anything is fetched."""

    def close(self, ending: Ending) -> None:
        """Called after the last input."""

    @property
    def is_source(self) -> bool:
        return type(self).start is not Element.start

    @property
    def label(self) -> str:
        return type(self).__name__ + (f" name={self.name}" if self.name else "")

    def walk(self) -> Iterator["Element"]:
        """Yields this element, and all that it encloses."""
        yield self


class Sink(Element):
    """An end of the chain. Inside a `Retry`, it is not handed a value a second time."""

    ports = ()
    allow_empty = False
    """Whether a run that hands it no value is as it should be."""


class Bin(Element):
    """An element that encloses others, and passes the start of the chain on to them like an input."""

    def begin(self, beginning: Value) -> Any:
        return self.process(beginning)

    @property
    def is_source(self) -> bool:
        return any(element.is_source for element in self.walk() if not isinstance(element, Bin))


class Wrapper(Bin):
    """A bin that changes how one other element is run, and has that element's ports."""

    def __init__(self, inner: Element) -> None:
        self.inner = inner
        self.ports = inner.ports
        self.workers = inner.workers

    def walk(self) -> Iterator[Element]:
        yield self
        yield from self.inner.walk()


class OptionError(UsageError):
    """One of an element's options has a bad value."""

    def __init__(self, option: str, cause: str) -> None:
        super().__init__(f"bad {option}=: {cause}")
        self.option = option


class WiringError(UsageError):
    """Elements are joined in a way that cannot run."""

    def __init__(self, element: Element, message: str) -> None:
        super().__init__(message)
        self.element = element


@contextmanager
def reading_option(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise OptionError(name, str(error)) from None


def file_option(filename: str | Path) -> Path:
    """The path for `filename=`. No shell expands a tilde inside a quoted chain."""
    if not filename or "\0" in str(filename):
        raise OptionError("filename", "expected a file's name")
    return Path(filename).expanduser() if str(filename).startswith("~/") else Path(filename)
