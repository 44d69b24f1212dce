"""The elements that extract from a value or test it, by regular expression, CSS or XPath."""

import re
from collections.abc import Iterator

from parsel import Selector

from crawlproj.chain.element import Element, reading_option
from crawlproj.chain.markup import check_css, check_xpath, detached, is_element, text_of
from crawlproj.chain.values import To, Value
from crawlproj.common.user_input import regular_expression, suggestion

_REFERENCE = re.compile(r"\$(?:\$|([0-9]+)|\{(\w+)\})")


class RegexParser(Element):
    """One value per match of `re`: its first group, or else all of it. In `output`, $1 names a group."""

    def __init__(self, re: str, output: str | None = None) -> None:
        with reading_option("re"):
            self._pattern = compile_pattern(re)
        with reading_option("output"):
            usual = "$1" if self._pattern.groups else "$0"
            self._template = Template(usual if output is None else output, self._pattern)

    def process(self, value: Value) -> Iterator[str]:
        return map(self._template.filled, self._pattern.finditer(value.text))


class Select(Element):
    """One value per match of `css` or `xpath`: the markup, or the text under ::text and ::attr(NAME)."""

    def __init__(self, css: str | None = None, xpath: str | None = None) -> None:
        _require_one(css=css, xpath=xpath)
        self._css = None if css is None else _checked_css("css", css)
        self._xpath = xpath or ""
        if xpath is not None:
            with reading_option("xpath"):
                check_xpath(xpath)

    def process(self, value: Value) -> Iterator[Value | str]:
        for match in value.selector.css(self._css) if self._css else value.selector.xpath(self._xpath):
            if is_element(match):
                yield Value(match.get(), is_xml=value.is_xml, node=detached(match))
            else:
                yield text_of(match)


class Record(Element):
    """One record per page, or per match of `each`. Each NAME=CSS gives the text of its first match."""

    def __init__(self, /, each: str | None = None, **fields: str) -> None:
        if not fields:
            raise ValueError("give at least one field, as NAME=CSS")
        self._each = None if each is None else _checked_css("each", each)
        self._fields = {name: _checked_css(name, css) for name, css in fields.items()}

    def process(self, value: Value) -> Iterator[dict[str, str | None]]:
        for part in value.selector.css(self._each) if self._each else [value.selector]:
            yield {name: _first_text(part, css) for name, css in self._fields.items()}


class If(Element):
    """Sends its input to port `true` if `css` or `re` matches in it, and else to port `false`."""

    ports = ("true", "false")

    def __init__(self, css: str | None = None, re: str | None = None) -> None:
        _require_one(css=css, re=re)
        self._css = "" if css is None else _checked_css("css", css)
        with reading_option("re"):
            self._pattern = None if re is None else compile_pattern(re)

    def process(self, value: Value) -> Iterator[To]:
        matches = self._pattern.search(value.text) if self._pattern else value.selector.css(self._css)
        yield To("true" if matches else "false", value)


def _require_one(**options: str | None) -> None:
    if sum(text is not None for text in options.values()) != 1:
        raise ValueError("give either " + " or ".join(f"{name}=" for name in options))


def _checked_css(option: str, css: str) -> str:
    with reading_option(option):
        check_css(css)
    return css


def _first_text(part: Selector, css: str) -> str | None:
    """The first match's text that is not blank. The space between two tags matches `::text` too."""
    matches = part.css(css)
    return next(filter(None, map(text_of, matches)), "") if matches else None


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
