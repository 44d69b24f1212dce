"""robots.txt, by RFC 9309."""

import math
import re

from protego import Protego
from w3lib.encoding import html_to_unicode

from crawlproj.rules.backoff import LONGEST_PAUSE

MAX_ROBOTS_SIZE = 512 * 1024
"""The RFC asks for 500 KiB at least."""


def robots_text(body: bytes) -> str:
    if len(body) > MAX_ROBOTS_SIZE:
        body = body[:MAX_ROBOTS_SIZE].rpartition(b"\n")[0]
    return html_to_unicode("text/plain; charset=utf-8", body)[1].replace("\0", "")


class Robots:
    """The rules that one file gives one crawler."""

    def __init__(self, text: str, user_agent: str) -> None:
        self._rules = Protego.parse(text) if text else None
        # Groups name the product token; "(+https://...)" and the like must not match one.
        self._product = re.split(r"[/\s]", user_agent.strip())[0]

    def allows(self, url: str) -> bool:
        return self._rules is None or self._rules.can_fetch(url, self._product)

    @property
    def crawl_delay(self) -> float:
        delay = self._rules.crawl_delay(self._product) if self._rules else None
        return 0.0 if delay is None or math.isnan(delay) else min(max(delay, 0.0), LONGEST_PAUSE)
