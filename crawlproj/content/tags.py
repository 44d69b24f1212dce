"""Reads a page's tags from its `meta` and `link` elements and from its headers."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crawlproj.common.http import link_references
from crawlproj.common.text import one_line, short_hash
from crawlproj.common.urls import location_target
from crawlproj.content.document import Source
from crawlproj.content.html import ParsedHtml, parse_html
from crawlproj.content.html_links import Resolver, nofollow_links
from crawlproj.content.metadata import title_of
from crawlproj.content.shells import is_shell
from crawlproj.store.visits import Tags

OWN_AGENT = "crawlproj"

_ALL_AGENTS = "robots"
_LONGEST_TITLE = 200
# In `max-image-preview: none`, the name is no agent and the value no rule.
_RULE_WITH_A_VALUE = re.compile(r"(?:max-[\w-]+|unavailable_after)\s*:\s*[^\s,]*")
_AGENT = re.compile(r"\s*([\w.*-]+)\s*:")
_WORD = re.compile(r"[\w-]+")


class HtmlTags(NamedTuple):
    """What the body of an HTML page adds to its tags."""

    rules: set[str]
    canonicals: set[str]
    heading: str
    """A hash of its title and its first `h1`."""
    nofollow_links: list[str]
    is_shell: bool = False
    """It is only known for a stored body."""
    title: str = ""
    """Its title, or else its first `h1`."""


def html_tags(page: ParsedHtml, agent: str) -> HtmlTags:
    rules, references = set[str](), []
    for tag, node in page.referring_elements:
        if tag == "meta" and (node.attrs.get("name") or "").strip().lower() in (_ALL_AGENTS, agent):
            rules.update(_WORD.findall(_plain(node.attrs.get("content") or "")))
        elif tag == "link" and "canonical" in (node.attrs.get("rel") or "").lower().split():
            references.append(node.attrs.get("href") or "")
    canonicals = {url for each in references if each.strip() and (url := Resolver(page).page_at(each))}
    h1 = page.tree.css_first("h1")
    title = title_of(page)
    heading = " ".join([title, *(h1.text().split() if h1 else ())])
    name = one_line(title or heading, _LONGEST_TITLE)
    return HtmlTags(rules, canonicals, short_hash(heading), nofollow_links(page), title=name)


def read_html_tags(source: Source) -> HtmlTags:
    page = parse_html(*source[:3])
    return html_tags(page, OWN_AGENT)._replace(is_shell=is_shell(page))


def tags_of(
    url: str, headers: list[tuple[str, str]], digest: str, html: HtmlTags | None, agent: str = OWN_AGENT
) -> Tags:
    """A page's tags. One that names several canonical pages names none."""
    html = html or HtmlTags(set(), set(), digest, [])
    header = robots_header(headers)
    rules = html.rules.union(*(_header_rules(line, agent) for line in header.splitlines()))
    canonicals = html.canonicals.union(_header_canonicals(url, headers))
    return Tags(
        noindex=not rules.isdisjoint(("noindex", "none")),
        nofollow=not rules.isdisjoint(("nofollow", "none")),
        canonical=canonicals.pop() if len(canonicals) == 1 else None,
        heading=html.heading,
        robots_header=header,
        title=html.title or None,
    )


def robots_header(headers: Iterable[tuple[str, str]]) -> str:
    """The values of `X-Robots-Tag`, one on each line."""
    return "\n".join(value for name, value in headers if name.lower() == "x-robots-tag")


def _plain(rules: str) -> str:
    return _RULE_WITH_A_VALUE.sub("", rules.lower())


def _header_rules(line: str, agent: str) -> Iterator[str]:
    """The rules for this agent. A prefix such as `googlebot:` holds until the next one."""
    is_for_us = True
    for part in _plain(line).split(","):
        if named := _AGENT.match(part):
            is_for_us = named[1] in (agent, _ALL_AGENTS, "*")
        if is_for_us:
            yield from _WORD.findall(part, named.end() if named else 0)


def _header_canonicals(url: str, headers: list[tuple[str, str]]) -> Iterator[str]:
    for value in (value for name, value in headers if name.lower() == "link"):
        for reference in link_references(value, "canonical"):
            if target := location_target(url, reference.encode("latin-1", "replace")):
                yield target
