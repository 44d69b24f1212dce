"""What goes into rendering a page and what comes of it, and the rules for the requests that a page makes."""

import json
import re
from collections.abc import Hashable, Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from crawlproj.common.urls import host_of

_MEASURING = re.compile(
    r"(?<![a-z])(?:analytics|beacon|collect|track(?:ing)?|telemetry|insights|pixel|rum|ping|gtag|gtm|matomo"
    r"|piwik|plausible|umami|sentry|cdn-cgi)(?![a-z])",
    re.I,
)
_GRAPHQL_QUERY = re.compile(r"\s*(?:#.*\s*)*(?:query\b|fragment\b|\{)")
_GRAPHQL_ACTION = re.compile(r"\b(?:mutation|subscription)\b")
_INDEX_NAMES = ("readme", "index", "page-data")


class Render(StrEnum):
    """Which of a site's pages are rendered."""

    AUTO = "auto"
    ALWAYS = "always"
    NEVER = "never"


class Shell(NamedTuple):
    """A downloaded page, to be rendered."""

    url: str
    """With its route, if it has one."""
    headers: dict[str, str]
    body: bytes
    wait_for: str | None
    site: Hashable
    """Only pages of one site share a tab or a script."""


class Rendering(NamedTuple):
    """What the browser made of a shell."""

    url: str
    """Where the page ended up."""
    html: bytes | None = None
    """None: it sent the browser to that URL."""
    has_id_anchors: bool = False
    """Its links name a heading with `?id=`, as docsify's do."""
    data_status: int | None = None
    """The 4xx with which the data that is named like the page was refused."""
    request_error: str | None = None
    """Something that failed, and that the page may or may not have needed."""
    inputs: Mapping[str, str | None] = MappingProxyType({})
    """The page's scripts and data, under names that last between runs, each with its failure or None."""


class RenderingError(Exception):
    """A page could not be rendered. The message says why, in words for the user."""


class NoBrowserError(Exception):
    """Playwright or Chromium is missing, or does not start."""


class CrawlEndingError(Exception):
    """The crawl was stopped before the page was rendered."""


def render_mode(text: str) -> Render:
    try:
        return Render(text.strip().lower())
    except ValueError:
        raise ValueError("write auto, always or never") from None


def only_reads(method: str, body: bytes | None) -> bool:
    """Whether a request is known to change nothing: a GET, or a GraphQL query."""
    if method != "POST":
        return method in ("GET", "HEAD")
    try:
        sent = json.loads(body or b"")
        queries = [each["query"] for each in (sent if isinstance(sent, list) else [sent])]
        return all(_GRAPHQL_QUERY.match(each) and not _GRAPHQL_ACTION.search(each) for each in queries)
    except (ValueError, TypeError, KeyError, RecursionError):
        return False


def is_own(page: str, url: str) -> bool:
    """Whether a request goes to the page's host or one beside it, such as `api.`, and is no analytics."""
    host, other = host_of(page), host_of(url)
    domain = host.partition(".")[2] if host.count(".") > 1 and not host[-1].isdigit() else host
    return f".{other}".endswith(f".{domain}") and not is_analytics(url)


def is_analytics(url: str) -> bool:
    return bool(_MEASURING.search(host_of(url) + urlsplit(url).path))


def is_named_like(page: str, url: str) -> bool:
    """Whether a request is for the page's own data, as `/docs/tea.md` is for `/#/tea`."""
    address, _, route = page.partition("#")
    name = _last_name(urlsplit(route.lstrip("!") or address).path)
    return bool(name) and name == _last_name(urlsplit(url).path)


def _last_name(path: str) -> str:
    names = (re.sub(r"\.[a-z]+$", "", each) for each in reversed(unquote(path).lower().split("/")))
    return next((name for name in names if name and name not in _INDEX_NAMES), "")
