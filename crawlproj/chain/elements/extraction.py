"""The elements that extract from a value or test it, by regular expression, CSS, XPath or JMESPath."""

import logging
import re
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, TypeVar

from crawlproj.chain.element import Element, Ending, OptionError, reading_option
from crawlproj.chain.markup import check_css, check_xpath, detached, is_element, text_of
from crawlproj.chain.patterns import limited_search, matches_in
from crawlproj.chain.queries import CssQuery, JsonQuery, Query, header_links
from crawlproj.chain.values import To, Value, is_blank
from crawlproj.common.text import printable
from crawlproj.common.user_input import regular_expression, suggestion

logger = logging.getLogger(__name__)

AnyQuery = TypeVar("AnyQuery", bound=Query)

_REFERENCE = re.compile(r"\$(?:\$|([0-9]+)|\{(\w+)\})")


class RegexParser(Element):
    """One value per match of `re`: its first group, or else all of it. In `output`, $1 names a group."""

    def __init__(self, re: str, output: str | None = None) -> None:
        self.query = f"re={re}"
        with reading_option("re"):
            self._pattern = compile_pattern(re)
        with reading_option("output"):
            usual = "$1" if self._pattern.groups else "$0"
            self._template = Template(usual if output is None else output, self._pattern)

    def process(self, value: Value) -> Iterator[str]:
        return map(self._template.filled, matches_in(value.text, self._pattern))


class Select(Element):
    """One value per match of `css`, `xpath` or `jmespath`.

    That is the markup, the text under ::text and ::attr(NAME), the absolute link under ::url, or each member
    of a JSON list. `link=next` gives that URL of the page's Link header.
    """

    def __init__(
        self,
        css: str | None = None,
        xpath: str | None = None,
        jmespath: str | None = None,
        link: str | None = None,
    ) -> None:
        self.query = _only_one(css=css, xpath=xpath, jmespath=jmespath, link=link)
        self._relation = link
        self._css = None if css is None else _selection(CssQuery, "css", css)
        self._json = None if jmespath is None else _selection(JsonQuery, "jmespath", jmespath)
        self._xpath = xpath or ""
        if xpath is not None:
            with reading_option("xpath"):
                check_xpath(xpath)

    def process(self, value: Value) -> Iterator[Any]:
        if self._relation is not None:
            return header_links(value.source, self._relation) if value.source else iter(())
        if self._json:
            return iter(self._json.matches(value.data, value.source))
        if self._css and self._css.gives_urls:
            return self._css.texts(value.selector, value.source)
        return self._markup_in(value)

    def _markup_in(self, value: Value) -> Iterator[Value | str]:
        page = value.selector
        with limited_search() if "re:" in self._xpath else nullcontext():
            matches = page.css(self._css.expression) if self._css else page.xpath(self._xpath)
        for match in matches:
            if is_element(match):
                yield Value(match.get(), is_xml=value.is_xml, node=detached(match))
            else:
                yield text_of(match)


class Record(Element):
    """One record per page, or per match of `each` or `jmespath`, added to the record that led to the page.

    Each NAME=CSS gives the text of its first match, and with `jmespath` each NAME=JMESPATH its result.
    A field that ends in ::url is an absolute link, one in ::all is a list, and ::page is the page's URL.
    """

    def __init__(self, /, each: str | None = None, jmespath: str | None = None, **fields: str) -> None:
        if not fields:
            raise ValueError(f"give at least one field, as NAME={'CSS' if jmespath is None else 'JMESPATH'}")
        if each is not None or jmespath is not None:
            self.query = _only_one(each=each, jmespath=jmespath)
        self._each = None if each is None else _checked_css("each", each)
        self._json = None if jmespath is None else _selection(JsonQuery, "jmespath", jmespath)
        kind: type[Query] = JsonQuery if self._json else CssQuery
        self._fields = {name: _query(kind, name, text) for name, text in fields.items()}
        self._texts = fields
        self._matched: set[str] = set()
        self._has_records = False

    def process(self, value: Value) -> Iterator[dict[str, Any]]:
        for part in self._parts_of(value):
            fields = {name: query.field(part, value.source) for name, query in self._fields.items()}
            matched = {name for name, content in fields.items() if not is_blank(content)}
            self._matched |= matched
            self._has_records = True
            # What an earlier page gave is not lost to a field that this one lacks.
            yield value.record | {
                name: content
                for name, content in fields.items()
                if name in matched or name not in value.record
            }

    def close(self, ending: Ending) -> None:
        unmatched = [f"{name}={text}" for name, text in self._texts.items() if name not in self._matched]
        if unmatched and self._has_records and ending is not Ending.ABORTED:
            logger.warning("%s", printable(f"{self.label} {' '.join(unmatched)} matched nothing"))

    def _parts_of(self, value: Value) -> list[Any]:
        if self._json:
            return self._json.matches(value.data, value.source)
        return list(value.selector.css(self._each)) if self._each else [value.selector]


class If(Element):
    """Sends its input to port `true` if `css` or `re` matches or `jmespath` holds, and else to `false`."""

    ports = ("true", "false")

    def __init__(self, css: str | None = None, re: str | None = None, jmespath: str | None = None) -> None:
        self.query = _only_one(css=css, re=re, jmespath=jmespath)
        self._css = "" if css is None else _checked_css("css", css)
        self._json = None if jmespath is None else _selection(JsonQuery, "jmespath", jmespath)
        with reading_option("re"):
            self._pattern = None if re is None else compile_pattern(re)

    def process(self, value: Value) -> Iterator[To]:
        yield To("true" if self._holds_for(value) else "false", value)

    def _holds_for(self, value: Value) -> bool:
        if self._json:
            return self._json.holds_for(value.data)
        if self._pattern:
            with limited_search():
                return bool(self._pattern.search(value.text))
        return bool(value.selector.css(self._css))


def _only_one(**options: str | None) -> str:
    """The one option that was given, as NAME=VALUE. Raises ValueError."""
    given = [f"{name}={text}" for name, text in options.items() if text is not None]
    if len(given) != 1:
        raise ValueError("give either " + " or ".join(f"{name}=" for name in options))
    return given[0]


def _checked_css(option: str, css: str) -> str:
    with reading_option(option):
        check_css(css)
    return css


def _query(kind: type[AnyQuery], option: str, text: str) -> AnyQuery:
    with reading_option(option):
        return kind(text)


def _selection(kind: type[AnyQuery], option: str, text: str) -> AnyQuery:
    query = _query(kind, option, text)
    if query.is_list or query.is_page:
        raise OptionError(option, "::all and ::page are for the fields of a Record")
    return query


def compile_pattern(text: str) -> re.Pattern[str]:
    """A regular expression that is not empty. Raises ValueError."""
    if not text:
        raise ValueError("it is empty")
    return regular_expression(text)


class Template:
    """Text in which `$1` and `${name}` stand for groups, and `$$` for a dollar sign. Raises ValueError."""

    def __init__(self, text: str, pattern: re.Pattern[str]) -> None:
        self._text = text
        groups = [*map(str, range(pattern.groups + 1)), *pattern.groupindex]
        for number, name in _REFERENCE.findall(text):
            if (group := number or name) and group not in groups:
                raise ValueError(f"the pattern has no group {group}{suggestion(group, groups)}")

    def filled(self, match: re.Match[str]) -> str:
        def text_of(reference: re.Match[str]) -> str:
            group = reference[1] or reference[2]
            return (match[int(group) if group.isdigit() else group] or "") if group else "$"

        return _REFERENCE.sub(text_of, self._text)
