"""Typed keys of `Request.meta`.

A key is declared beside the type of its value, so whoever uses it imports that module, and the import
linter sees the dependency. The keys here hold plain values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from scrapy import Request
from scrapy.http import Response

Value = TypeVar("Value")


@dataclass(frozen=True)
class MetaKey(Generic[Value]):
    """One key of `Request.meta`, with the type of its value."""

    name: str

    def get(self, request: Request | Response) -> Value | None:
        return request.meta.get(self.name)

    def pop(self, request: Request) -> Value | None:
        value: Value | None = request.meta.pop(self.name, None)
        return value

    def set(self, request: Request, value: Value) -> None:
        request.meta[self.name] = value


TRUSTED = MetaKey[bool]("crawl_trusted")
"""Whether the request may go to a private address. On a response: whether it came from one."""
ANY_LANGUAGE = MetaKey[bool]("crawl_any_language")
"""Whether the request goes without the `Accept-Language: en` that Scrapy adds by default."""
BODY_LIMIT = MetaKey[int]("crawl_body_limit")
"""A longer body is not downloaded, and the response comes with its headers alone."""
BODY_LIMIT_BY_TYPE = MetaKey[Callable[[str | None], int]]("crawl_body_limit_by_type")
"""Gives the `BODY_LIMIT` anew, once the content type is known."""
NOT_BEFORE = MetaKey[float]("crawl_not_before")
"""The Unix time until which the scheduler holds a retry back."""
LAST_FAILURE = MetaKey[Response | Exception]("crawl_last_failure")
"""The response or exception that a retry is made for."""
