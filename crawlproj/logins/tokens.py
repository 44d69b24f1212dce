"""Takes a session's tokens out of a page before it is stored, and finds links that are marked as acting."""

import re
from collections.abc import Iterable

from scrapy.http import Response

from crawlproj.common.http import header_value
from crawlproj.content.extraction import is_text
from crawlproj.content.html import is_html, parse_html
from crawlproj.content.html_links import Resolver
from crawlproj.logins.actions import BLANK_TOKEN, TOKEN_NAME, TOKEN_VALUE

_BLANK = BLANK_TOKEN.encode()
_MOST_TOKENS = 20
_TAG_OR_SCRIPT = re.compile(rb"<script\b.*?(?:</script|\Z)|<[a-z][^<>]*>", re.I | re.S)
_ASSIGNED = re.compile(
    rf"""((?:[?&;](?:{TOKEN_NAME})=|["'\s{{,;](?:{TOKEN_NAME})(?:["']|&quot;)?\s*[:=]\s*(?:["']|&quot;)))({TOKEN_VALUE})""".encode(),
    re.I,
)
_NAMES_A_TOKEN = re.compile(
    rf"""<(?:input|meta)\b.*\sname=["']?(?:{TOKEN_NAME})["'\s>]""".encode(), re.I | re.S
)
_FIELD_VALUE = re.compile(rf"""\s(?:value|content)=["']?({TOKEN_VALUE})""".encode(), re.I)
_MAY_HOLD_A_TOKEN = re.compile(rb"tok|srf|nonce|sesskey|form_?key", re.I)
_METHODS = ("data-method", "data-turbo-method")
_ACTING = ("data-confirm", "data-turbo-confirm", "hx-post", "hx-put", "hx-patch", "hx-delete", "hx-confirm")


def without_tokens(response: Response, secrets: Iterable[str]) -> Response:
    """The response with a constant for each token in its links, forms and scripts, and for echoed secrets."""
    known = [secret.encode(errors="replace") for secret in secrets]
    content_type, body = header_value(response.headers, "Content-Type"), response.body
    if is_html(content_type, body):
        body, of_forms = _blank_in_markup(body)
        body = _blank(body, known + of_forms)
    elif is_text(content_type):
        body = _blank(body, known)
    headers = {
        name: [
            _BLANK if re.search(rb"token|srf|nonce|api-?key", name, re.I) else _blank(each, known)
            for each in values
        ]
        for name, values in response.headers.items()
    }
    return response.replace(body=body, headers=headers)


def acting_links(response: Response) -> set[str]:
    """The links that a script turns into another method than GET, or asks the user to confirm."""
    content_type = header_value(response.headers, "Content-Type")
    if not is_html(content_type, response.body):
        return set()
    page = parse_html(response.url, content_type, response.body)
    resolver = Resolver(page)
    marked = page.tree.css(", ".join(f"a[href][{name}]" for name in (*_METHODS, *_ACTING, "onclick")))
    references = (link.attributes["href"] or "" for link in marked if _is_acting(link.attributes))
    return {url for each in references if each[:1] not in "#" and (url := resolver.url_of(each))}


def _is_acting(attributes: dict[str, str | None]) -> bool:
    return (
        any((attributes.get(name) or "get").lower() != "get" for name in _METHODS)
        or any(name in attributes for name in _ACTING)
        or "confirm(" in (attributes.get("onclick") or "")
    )


def _blank_in_markup(body: bytes) -> tuple[bytes, list[bytes]]:
    """Also returns the tokens of forms, which links may carry under any name."""
    of_forms: dict[bytes, None] = {}

    def blanked(found: re.Match[bytes]) -> bytes:
        tag = found[0]
        if not _MAY_HOLD_A_TOKEN.search(tag):
            return tag
        if _NAMES_A_TOKEN.match(tag) and (value := _FIELD_VALUE.search(tag)):
            of_forms[value[1]] = None
            tag = tag.replace(value[1], _BLANK)
        return _ASSIGNED.sub(lambda each: each[1] + _BLANK, tag)

    return _TAG_OR_SCRIPT.sub(blanked, body), list(of_forms)[:_MOST_TOKENS]


def _blank(text: bytes, secrets: list[bytes]) -> bytes:
    if found := sorted((each for each in secrets if each in text), key=len, reverse=True):
        return re.sub(b"|".join(map(re.escape, [_BLANK, *found])), _BLANK, text)
    return text
