"""Redirects that only set a cookie, told apart from loops."""

from crawlproj.rules.scope import MAX_REDIRECTS

_REMEMBERED_REDIRECTS = 10_000


class CookieGates:
    """Watches a run's redirects for a round trip that set a cookie on the way."""

    def __init__(self) -> None:
        self._redirects: dict[str, tuple[str, bool]] = {}
        self._tried_again: set[str] = set()

    def opens(self, url: str, target: str, *, sets_cookie: bool) -> bool:
        """Note a redirect, and say whether its target deserves a second visit. Each URL gets one."""
        self._redirects[url] = (target, sets_cookie)
        if len(self._redirects) > _REMEMBERED_REDIRECTS:
            del self._redirects[next(iter(self._redirects))]
        if target in self._tried_again or not self._returns_with_cookie(target):
            return False
        self._tried_again.add(target)
        return True

    def _returns_with_cookie(self, start: str) -> bool:
        url, got_cookie = start, False
        for _ in range(MAX_REDIRECTS):
            if url not in self._redirects:
                break
            url, sets_cookie = self._redirects[url]
            got_cookie |= sets_cookie
            if url == start:
                return got_cookie
        return False
