"""CSS and JMESPath queries, with endings such as `::url` and `::all`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_plus

import jmespath
from ada_url import join_url
from jmespath.exceptions import JMESPathError, JMESPathTypeError  # type: ignore[import-untyped]
from jmespath.functions import Functions  # type: ignore[import-untyped]
from parsel import Selector

from crawlproj.chain.markup import check_css, is_element, text_of
from crawlproj.chain.values import InputError, Source
from crawlproj.common.http import link_references
from crawlproj.common.text import one_line
from crawlproj.common.urls import resolve
from crawlproj.common.user_input import suggestion

_ENDINGS = re.compile(r"(.*?)(?:::(url|page|param\(([^()]+)\)|next\(([^()]+)\)))?(::all)?\s*", re.S)


class Query:
    """A query's text, taken apart into an expression and its endings. Raises ValueError."""

    def __init__(self, text: str) -> None:
        parts = _ENDINGS.fullmatch(text)
        assert parts
        self.expression, ending, self._parameter, self._counter = parts[1], parts[2], parts[3], parts[4]
        self.gives_urls, self.is_page, self.is_list = bool(ending), ending == "page", bool(parts[5])
        if self.is_page and text.strip() != "::page":
            raise ValueError("::page stands alone")

    def field(self, part: Any, source: Source | None) -> Any:
        """The value for a record, from one part of its input."""
        if self.is_page:
            return source.url if source else None
        return self._field(part, source)

    def _field(self, part: Any, source: Source | None) -> Any:
        raise NotImplementedError

    def _url(self, text: str, source: Source | None) -> str:
        if source and self._parameter:
            return _with_parameter(source.url, self._parameter, text)
        if source and self._counter:
            return _with_parameter(
                source.url, self._counter, str(_page_number(source.url, self._counter) + 1)
            )
        with suppress(ValueError):
            return str(join_url(source.base_url, text)) if source else text
        return text


class CssQuery(Query):
    """A CSS selector."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        if self.gives_urls and not self.expression:
            self.expression = "*"
        check_css(self.expression)

    def texts(self, part: Selector, source: Source | None) -> Iterator[str]:
        if self._counter:
            yield from [self._url("", source)] if part.css(self.expression) else []
            return
        for match in part.css(self.expression):
            if not self.gives_urls:
                yield text_of(match)
            elif text := text_of(match) if self._parameter else _link_in(match):
                yield self._url(text, source)

    def _field(self, part: Selector, source: Source | None) -> str | list[str] | None:
        # The space between two tags matches `::text` too, so blank texts are passed over.
        if self.is_list:
            return list(filter(None, self.texts(part, source)))
        text = None
        for text in self.texts(part, source):
            if text:
                break
        return text


class JsonQuery(Query):
    """A JMESPath expression."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        try:
            self._compiled = jmespath.compile(self.expression or ("@" if self.gives_urls else ""))
            _check_functions(self._compiled.parsed)
        except (JMESPathError, RecursionError) as error:
            cause = str(error).partition("\n")[0].removesuffix(", for expression:").removesuffix(":")
            raise ValueError(f"not a JMESPath expression: {cause}") from None

    def matches(self, data: Any, source: Source | None) -> list[Any]:
        """The members of a list that the expression gives, or else its one result. Null is no match."""
        found = self._search(data)
        if self._counter:
            return [self._url("", source)] if _is_true(found) else []
        matches = [each for each in (found if isinstance(found, list) else [found]) if each is not None]
        if not self.gives_urls:
            return matches
        if any(isinstance(each, dict | list) and each for each in matches):
            raise InputError(f"{self.expression} gives an object or a list, which makes no URL")
        return [self._url(str(each), source) for each in matches if _is_true(each)]

    def holds_for(self, data: Any) -> bool:
        return _is_true(self._search(data))

    def _field(self, part: Any, source: Source | None) -> Any:
        if self.is_list:
            return self.matches(part, source)
        return next(iter(self.matches(part, source)), None) if self.gives_urls else self._search(part)

    def _search(self, data: Any) -> Any:
        try:
            return self._compiled.search(data)
        except JMESPathTypeError as error:
            wanted = " or ".join(error.expected_types)
            raise InputError(f"{error.function_name}() takes {wanted}, not {error.actual_type}") from None
        except JMESPathError as error:
            raise InputError(one_line(str(error), 200)) from None


def header_links(source: Source, relation: str) -> Iterator[str]:
    """The URLs that a page's `Link` header gives for a relation."""
    return (resolve(source.url, each) or each for each in link_references(source.link_header, relation))


def _is_true(found: Any) -> bool:
    """Truth as JMESPath has it, where 0 is true."""
    return bool(found) or type(found) in (int, float)


def _check_functions(node: Any) -> None:
    """Raises ValueError for an unknown function, which jmespath would notice only when it is called."""
    if not isinstance(node, dict):
        return
    if node["type"] == "function_expression" and (name := node["value"]) not in Functions.FUNCTION_TABLE:
        raise ValueError(f"JMESPath has no function {name}{suggestion(name, Functions.FUNCTION_TABLE)}")
    for child in node["children"]:
        _check_functions(child)


def _link_in(match: Selector) -> str:
    if is_element(match):
        return (match.attrib.get("href") or match.attrib.get("src") or "").strip()
    return text_of(match)


def _page_number(url: str, name: str) -> int:
    number = dict(parse_qsl(url.partition("?")[2])).get(name, "1")
    if not number.isdecimal():
        raise InputError(f"its {name}= is not a page number")
    return int(number)


def _with_parameter(url: str, name: str, text: str) -> str:
    """A URL with one parameter set. The others keep their spelling, and it keeps its place."""
    path, _, query = url.partition("?")
    pairs, new = list(filter(None, query.split("&"))), f"{quote(name, safe='[]')}={quote(text, safe='')}"
    changed = [new if unquote_plus(pair.partition("=")[0]) == name else pair for pair in pairs]
    return f"{path}?{'&'.join(changed if new in changed else [*changed, new])}"
