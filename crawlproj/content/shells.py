"""Tells a shell, which is HTML that has no content until its scripts have run."""

import re
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from crawlproj.content.document import Source
from crawlproj.content.extraction import extract
from crawlproj.content.html import ParsedHtml, parse_html

_NO_TEXT = frozenset({"script", "style", "noscript", "template", "svg", "button", "select", "dialog"})
_AROUND = frozenset({"nav", "header", "footer", "aside"})
_NAMED_AS_AROUND = re.compile(
    r"(?<![a-z])(?:nav(?:bar|igation)?|menu|header|footer|sidebar|cookies?|consent|no-?js|noscript)(?![a-z])",
    re.I,
)
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_EMBEDDED = frozenset({"img", "iframe", "frame", "video", "audio", "object", "embed", "input", "canvas"})
_MOUNT_NAME = re.compile(
    r"(?:.*[-_])?(?:app|root|mount|next|nuxt|gatsby|outlet|application)|main|content", re.I
)
_NAMED_AS_OVERLAY = re.compile(r"^fb-|modal|portal|dialog|overlay|popup|toast|tooltip|chat|comment", re.I)
_NAMED_AS_SPINNER = re.compile(r"(?<![a-z])(?:pre)?load(?:ing|er)|spin|splash|logo", re.I)
_PLACEHOLDER = re.compile(
    r"""(?:(?:loading|connecting|please\ wait|one\ moment|initiali[sz]ing|chargement|cargando|lädt|laden
        |загрузка|加载中|読み込み中)(?:(?:,?\ \w+){0,3}\ ?(?:\.\.\.|…)|\W*)\ ?)+
    | .*\{\{.*\}\}.*""",
    re.I | re.X,
)
_NOTICE = re.compile(
    r"^(?:©|\(c\)|copyright\b)|\b(?:enable|turn on|requires?|needs?|without) javascript"
    r"|javascript (?:is|must be) (?:required|disabled|enabled)",
    re.I,
)
_LONGEST_NOTICE = 200
_WORD = re.compile(r"\w+")
WORDS_OF_A_NOTICE = 60
"""A page that has been rendered before stays a shell if it has gained no more words than a banner has."""


@dataclass(slots=True)
class _Outline:
    """What a body holds besides its menus, header and footer."""

    words: int = 0
    """Outside links and headings."""
    has_labels: bool = False
    """It has links, headings or embedded things."""
    has_mount_point: bool = False
    """It has an empty element that is named as the place of an app, or says that it is loading."""
    has_empty_element: bool = False
    has_surroundings: bool = False


def is_shell(page: ParsedHtml, *, was_one: bool = False) -> bool:
    """It stops at a page's first text of its own, so an ordinary page costs next to nothing."""
    most_words = WORDS_OF_A_NOTICE if was_one else 0
    outline = _outline_of(page, most_words)
    if outline.words > most_words or not page.tree.css_first("script:not([type*=json i])"):
        return False
    is_bare = not (outline.has_labels or outline.words)
    return outline.has_mount_point or (
        is_bare and (outline.has_empty_element or not outline.has_surroundings)
    )


def holds_a_shell(source: Source) -> bool:
    return is_shell(parse_html(*source[:3]))


def is_unfilled(source: Source) -> bool:
    """Whether a rendered page is without content. Unlike a shell, it may do with links or a heading."""
    page = parse_html(*source[:3])
    outline = _outline_of(page, 0)
    is_bare = not (outline.has_labels or outline.has_surroundings)
    return not outline.words and (is_bare or is_shell(page))


def says_little(source: Source) -> bool:
    """Whether a page has no more words of its own than an error message."""
    return _outline_of(parse_html(*source[:3]), WORDS_OF_A_NOTICE).words <= WORDS_OF_A_NOTICE


def says_the_same(source: Source, other: Source) -> bool:
    return extract(source).blocks == extract(other).blocks


def _outline_of(page: ParsedHtml, most_words: int) -> _Outline:
    outline, body = _Outline(), page.tree.body
    following = [body.child] if body else []
    while following and outline.words <= most_words:
        if (node := following.pop()) is None:
            continue
        following.append(node.next)
        if node.is_text_node:
            _add_text(outline, node.text_content or "")
        elif node.is_element_node and _add_element(outline, node):
            following.append(node.child)
    return outline


def _add_text(outline: _Outline, text: str) -> None:
    if not _WORD.search(text):
        return
    if _is_placeholder(text):
        outline.has_mount_point = True
    elif len(text) > _LONGEST_NOTICE or not _NOTICE.search(text.strip()):
        outline.words += len(text.split())


def _add_element(outline: _Outline, node: LexborNode) -> bool:
    """Returns whether its children are worth a look."""
    tag = node.tag or ""
    if tag in _NO_TEXT:
        return False
    if tag == "a" or tag in _EMBEDDED or (tag in _HEADINGS and not _is_placeholder(node.text())):
        outline.has_labels = True
        return False
    attributes = node.attributes
    name = attributes.get("id") or ""
    if tag in _AROUND or _is_named_as_around(node, f"{name} {attributes.get('class')}"):
        outline.has_surroundings = True
        return False
    if _NAMED_AS_OVERLAY.search(name) and _is_empty(node):
        return False
    is_mount = tag == "main" or bool(
        _MOUNT_NAME.fullmatch(name) or ("-" in tag and _MOUNT_NAME.fullmatch(tag))
    )
    if (is_mount or name or "-" in tag) and _is_empty(node):
        outline.has_empty_element = True
        outline.has_mount_point |= is_mount
    return True


def _is_named_as_around(node: LexborNode, names: str) -> bool:
    """A wrapper of the whole page may have a class such as `with-sidebar`."""
    return bool(_NAMED_AS_AROUND.search(names)) and not node.css_first("main, article, h1 ~ p, h2 ~ p")


def _is_empty(element: LexborNode) -> bool:
    """Whether it has neither text nor things to look at. A spinner is none."""
    return not any(
        node.tag in ("a", "iframe", "input", "canvas", "video", "audio", "object", "embed")
        or (node.tag == "img" and not _NAMED_AS_SPINNER.search(str(node.attributes)))
        or (node.is_text_node and _is_seen(node) and _WORD.search(node.text_content or ""))
        for node in element.traverse(include_text=True)
    )


def _is_seen(text: LexborNode) -> bool:
    return text.parent is not None and text.parent.tag not in _NO_TEXT


def _is_placeholder(text: str) -> bool:
    return len(text) < _LONGEST_NOTICE and bool(_PLACEHOLDER.fullmatch(" ".join(text.split())))
