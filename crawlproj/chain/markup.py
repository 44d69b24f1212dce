"""CSS and XPath, as Scrapy's own selectors read them."""

import re
from copy import deepcopy

from cssselect import SelectorError
from lxml.html import HTMLParser  # type: ignore[import-untyped]
from parsel import Selector, css2xpath
from parsel.selector import create_root_node

_LITERAL = re.compile(r"""'[^']*'|"[^"]*\"""")
_CALLED_NAME = re.compile(r"(?<![\w.-])([^\W\d][\w.-]*(?::[\w.-]+)?)\s*\(")
_OPERATORS = ("and", "or", "div", "mod")


def parse_markup(text: str, *, is_xml: bool = False) -> Selector:
    """Parses text as HTML or XML. Given the text itself, parsel would take `12` for JSON."""
    if not is_xml:
        return Selector(root=create_root_node(text, HTMLParser), type="html")
    selector = Selector(body=text.encode(errors="replace") or b"<empty/>", type="xml")
    selector.remove_namespaces()
    return selector


def is_element(match: Selector) -> bool:
    return isinstance(getattr(match.root, "tag", None), str)


def detached(match: Selector) -> Selector:
    """A copy from which no query reaches the rest of the page, and which does not keep it in memory."""
    root = deepcopy(match.root)
    root.tail = None
    return Selector(root=root, type=match.type)


def text_of(match: Selector) -> str:
    return " ".join("".join(match.root.itertext()).split()) if is_element(match) else match.get().strip()


def check_css(css: str) -> None:
    """Raises ValueError unless parsel can run the selector."""
    try:
        check_xpath(css2xpath(css))
    except (SelectorError, RecursionError) as error:
        raise ValueError(f"not a CSS selector: {error}") from None


def check_xpath(xpath: str) -> None:
    """Raises ValueError unless the expression can run. lxml looks functions up late, so each is tried."""
    bare = _LITERAL.sub("", xpath)
    if "$" in bare:
        raise ValueError("XPath variables have no value here")
    if error := _error_of(xpath):
        raise ValueError(f"not an XPath expression: {error}")
    for name in _CALLED_NAME.findall(bare):
        if name not in _OPERATORS and _error_of(f"{name}()").startswith(("Unregistered", "Undefined")):
            raise ValueError(f"XPath has no function {name}")


def _error_of(xpath: str) -> str:
    try:
        parse_markup("<p>").xpath(xpath)
    except (ValueError, TypeError) as error:
        return str(error).removeprefix("XPath error: ").removesuffix(f" in {xpath}")
    return ""
