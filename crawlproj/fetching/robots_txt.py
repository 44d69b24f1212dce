"""Parses robots.txt, by RFC 9309."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from protego import Protego

from crawlproj.common.text import decode
from crawlproj.fetching.pacing import LONGEST_PAUSE

MAX_ROBOTS_SIZE = 512 * 1024
"""The RFC asks for 500 KiB at least."""

_EVERYONE = "*"
# Common slips are forgiven: a misspelt name, a missing colon.
_RECORD = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<delay>crawl[- ]delay)|(?P<allow>allow)|di[as]+l+[ao]w)"
    r"(?:\s*:|\s)(?P<value>[^#]*)",
    re.I,
)
_SITEMAP = re.compile(r"\s*site-?map\s*:\s*([^\s#]+)", re.I)
_PRODUCT_TOKEN = re.compile(r"(?:mozilla/[^(]*\(.*?compatible; *)?([\w.-]+|\*(?!\S))")


def robots_text(body: bytes) -> str:
    text = decode(body[:MAX_ROBOTS_SIZE], "text/plain; charset=utf-8")[1].replace("\0", "")
    text = text.lstrip("\ufeff\ufffd")  # A doubled or damaged byte order mark.
    if len(body) <= MAX_ROBOTS_SIZE:
        return text
    # Half a rule would cover more than the whole one.
    return text[: max(text.rfind("\n"), text.rfind("\r"), 0)]


class Robots:
    """The rules that one file gives one crawler."""

    def __init__(self, text: str, user_agent: str) -> None:
        # Protego only matches paths here. Its own choice of group takes "crawl" for "crawlproj", lets
        # any record end a list of agents, and copies each rule for each agent.
        groups = list(_groups(text))
        self.sitemaps: list[str] = [found[1] for line in text.splitlines() if (found := _SITEMAP.match(line))]
        product = product_token(user_agent)
        agent = product if product and any(product in group.agents for group in groups) else _EVERYONE
        lines = [line for group in groups for line in group.lines_for(agent)]
        self._rules = Protego.parse("\n".join([f"user-agent: {_EVERYONE}", *lines]))

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, _EVERYONE)

    @property
    def crawl_delay(self) -> float:
        return min(self._rules.crawl_delay(_EVERYONE) or 0.0, LONGEST_PAUSE)


@dataclass(slots=True)
class _Group:
    agents: dict[str, int] = field(default_factory=dict)
    """Each product token, with the number of delays that stand above it and so are meant for others."""
    delays: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)

    def lines_for(self, agent: str) -> list[str]:
        if agent not in self.agents:
            return []
        return self.rules + self.delays[self.agents[agent] :][:1]


def _groups(text: str) -> Iterator[_Group]:
    """The file's groups. Only an allow or disallow rule ends a list of agents (RFC 9309, 2.2.4)."""
    group = _Group()
    for record in filter(None, map(_RECORD.match, text.splitlines())):
        value = record["value"].strip()
        if record["agent"]:
            if group.rules:
                yield group
                group = _Group()
            group.agents.setdefault(product_token(value), len(group.delays))
        elif record["delay"]:
            group.delays.append(f"crawl-delay: {value}")
        else:
            group.rules.append(f"{'allow' if record['allow'] else 'disallow'}: {value}")
    yield group


def product_token(user_agent: str) -> str:
    """`name` in `Name/1.0 (+https://...)` and in `Mozilla/5.0 (compatible; Name/1.0)`."""
    token = _PRODUCT_TOKEN.match(user_agent.strip().lower())
    return token[1] if token else ""
