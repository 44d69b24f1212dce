"""Names an HTML element, and tells from its markup what part of a page it claims to be."""

import re
from functools import lru_cache

from crawlproj.content.document import Hint

_BY_TAG_OR_ROLE = {
    **dict.fromkeys(("nav", "navigation", "menubar", "search"), Hint.NAVIGATION),
    **dict.fromkeys(("header", "footer", "banner", "contentinfo"), Hint.HEADER_OR_FOOTER),
    **dict.fromkeys(("aside", "complementary"), Hint.SIDEBAR),
    "main": Hint.MAIN,
    "article": Hint.ARTICLE,
}
_BY_NAME = {
    Hint.CONTENT: re.compile(r"price|stock\b|availab|\boffer|^(?:comments|answers|replies|reviews)\b"),
    Hint.NAVIGATION: re.compile(r"\bnav(?!y|al)|nav\b|menu(?:bar)?\b|breadcrumb|\bpagination|\bpager\b"),
    Hint.HEADER_OR_FOOTER: re.compile(r"(?:header|footer)\b|masthead|top ?bar|copyright|colophon|consent"),
    Hint.SIDEBAR: re.compile(r"side ?bar|\baside\b"),
}
_SEPARATORS = re.compile(r"[_-]+|(?<=[a-z])(?=[A-Z])")
# A part of a name that holds a digit may be an id or a build hash.
_NUMBERED = re.compile(r"(?<=[_-])[a-zA-Z]*\d[a-zA-Z\d]*|\d+")
_COLUMN = re.compile(r"(?:col|span|w|large|medium|small)[a-z-]{0,6}\d\d?(?:/\d)?")
_ODD = re.compile(r"[^\w*-]")
_LONGEST_NAME = 60


@lru_cache(maxsize=4096)
def label_and_hint(tag: str, classes: str, element_id: str, role: str) -> tuple[str, Hint]:
    if tag in ("html", "body"):
        # Their classes say which page it is.
        return tag, Hint.NONE
    mark, name = (".", classes.split()[0]) if classes.strip() else ("#", element_id)
    name = _ODD.sub("_", name if _COLUMN.fullmatch(name) else _NUMBERED.sub("*", name[:_LONGEST_NAME]))
    words = _SEPARATORS.sub(" ", f"{classes} {element_id}").lower()
    named = next((hint for hint, pattern in _BY_NAME.items() if pattern.search(words)), Hint.NONE)
    return tag + mark * bool(name) + name, _BY_TAG_OR_ROLE.get(role) or _BY_TAG_OR_ROLE.get(tag, named)
