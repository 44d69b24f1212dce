"""What travels along a chain."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from parsel import Selector
from scrapy import Request

from crawlproj.chain.markup import parse_markup
from crawlproj.common.text import printable

BEGINNING = object()
"""The content of the value that stands for the start of the chain."""


@dataclass(frozen=True, slots=True)
class Source:
    """The page that a value came from, without its body."""

    url: str
    base_url: str
    is_private: bool = False
    """Only such a page may lead to a private address."""
    logins: dict[str, str] = field(default_factory=dict, repr=False)
    """The `Authorization` header for each origin that the user gave a password for."""
    request: Request | None = None
    record: dict[str, Any] = field(default_factory=dict)
    """The record that led to the page, and to which `Record` adds its fields."""
    link_header: str = ""


class Attempts:
    """What a `Retry` remembers of its attempts at one input: the outputs given, and the pages fetched."""

    def __init__(self, outer: "Attempts | None") -> None:
        self._outer = outer
        self._given_before: Counter[int] = Counter()
        self._given_now: Counter[int] = Counter()
        self._claimed_before: set[int] = set()
        self._claimed_now: set[int] = set()

    def begin_again(self) -> None:
        self._given_before |= self._given_now
        self._claimed_before |= self._claimed_now
        self._given_now, self._claimed_now = Counter(), set()

    def repeats(self, output: int) -> bool:
        """Whether an earlier attempt gave this output. Equal outputs of a single attempt all pass."""
        self._given_now[output] += 1
        return self._given_now[output] <= self._given_before[output]

    def repeats_at_any_level(self, output: int) -> bool:
        return self.repeats(output) or bool(self._outer and self._outer.repeats_at_any_level(output))

    def claim(self, work: int) -> None:
        """Notes work that is done once a run, such as a fetch, so that a later attempt may do it again."""
        self._claimed_now.add(work)
        if self._outer:
            self._outer.claim(work)

    def must_redo(self, work: int) -> bool:
        if work in self._claimed_now:
            return False
        return work in self._claimed_before or bool(self._outer and self._outer.must_redo(work))


@dataclass(frozen=True)
class Value:
    """One input or output of an element, with the page that it came from."""

    content: Any
    """Text, a record or any other JSON value. A page's content is its text."""
    source: Source | None = None
    is_page: bool = False
    is_xml: bool = False
    node: Selector | None = None
    """The element that `content` spells, where it has been parsed already."""
    attempts: Attempts | None = None

    @property
    def is_beginning(self) -> bool:
        return self.content is BEGINNING

    @property
    def url(self) -> str | None:
        return self.source.url if self.source else None

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return json.dumps(self.content, ensure_ascii=False, default=str)

    @cached_property
    def selector(self) -> Selector:
        return parse_markup(self.text, is_xml=self.is_xml) if self.node is None else self.node

    @cached_property
    def data(self) -> Any:
        """The content as JSON data. Text is parsed, as is that of an element such as `script`."""
        if not isinstance(self.content, str):
            return self.content
        try:
            return json.loads(self.content if self.node is None else self.node.xpath("string()").get(""))
        except (ValueError, RecursionError) as error:
            raise InputError(f"not JSON: {error}") from None

    @property
    def record(self) -> dict[str, Any]:
        """The record that led to this value's page. It is empty if none did."""
        return self.source.record if self.source else {}

    @property
    def fingerprint(self) -> int:
        """A hash by which `Retry` knows an output again. A page counts by its URL and record."""
        return hash((self.url, None if self.is_page else self.text, repr(self.record)))


class To(NamedTuple):
    """An output for one of the element's ports."""

    port: str
    value: Any


class InputError(Exception):
    """An element cannot handle its input. With a `url`, the fault is not with the input's own page."""

    def __init__(self, cause: str, url: str | None = None) -> None:
        super().__init__(cause)
        self.url = url


@dataclass(frozen=True, slots=True)
class Failure:
    """An input that failed. It travels outward like an output, to a `Retry` or the end of the chain."""

    element: str
    url: str | None
    cause: str
    half_read: Source | None
    """The page that may now give fewer values than it holds."""

    def __str__(self) -> str:
        return printable(f"{self.element} failed{f' on {self.url}' if self.url else ''}: {self.cause}")


def is_blank(content: Any) -> bool:
    """Whether a field, or each field of a record, stands for no match."""
    members = content.values() if isinstance(content, dict) else [content]
    return all(member is None or member == [] for member in members)
