"""What travels along a chain."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from parsel import Selector
from scrapy import Request

from crawlproj.chain.markup import parse_markup
from crawlproj.chain.trials import Trial
from crawlproj.text import printable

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


@dataclass(frozen=True)
class Value:
    content: Any
    """Text, a record or any other JSON value. A page's content is its text."""
    source: Source | None = None
    is_page: bool = False
    is_xml: bool = False
    node: Selector | None = None
    """The element that `content` spells, where it has been parsed already."""
    trial: Trial | None = None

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

    @property
    def fingerprint(self) -> int:
        """A page stays the same page though a nonce in it changes."""
        return hash((self.url, None if self.is_page else self.text))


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
    """It travels outward like an output, until a `Retry` or the end of the chain takes it."""

    element: str
    url: str | None
    cause: str
    half_read: Source | None
    """The page that may now give fewer values than it holds."""

    def __str__(self) -> str:
        return printable(f"{self.element} failed{f' on {self.url}' if self.url else ''}: {self.cause}")
