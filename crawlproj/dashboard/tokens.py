"""The token that opens the dashboard: where it is kept, and the lesser keys that stem from it."""

import hmac
import os
import secrets
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from platformdirs import user_state_path

from crawlproj.errors import CrawlError
from crawlproj.store.opening import file_of, name_of

VARIABLE = "CRAWL_DASHBOARD_TOKEN"
SHORTEST = 16
FEED_PATH = "/changes.atom"
LOGIN_SECONDS = 30 * 24 * 3600


class Token(NamedTuple):
    """The secret. A browser and a feed reader each hold a signature, which does not give it away."""

    text: str
    file: Path | None = None
    """None: the environment gave it."""

    def __repr__(self) -> str:
        return f"Token(file={self.file})"

    def matches(self, offered: str) -> bool:
        return _same(offered, self.text)

    @property
    def cookie_name(self) -> str:
        """Cookies ignore ports, so two services on one machine need two names."""
        return f"crawlproj-{self._signature('cookie name')[:8]}"

    def cookie(self, user: int | None, now: float) -> str:
        """A login for one user of this machine, as other users' servers on this host are sent it too."""
        ends = int(now) + LOGIN_SECONDS
        return f"{ends}.{self._signature(f'login {user} {ends}')}"

    def accepts_cookie(self, value: str, user: int | None, now: float) -> bool:
        ends, _, signature = value.partition(".")
        return _same(signature, self._signature(f"login {user} {ends}")) and now < int(ends)

    def feed_key(self, parameters: Iterable[tuple[str, str]]) -> str:
        """The key to the Atom feed with these filters, and to its older pages."""
        filters = {name: value for name, value in parameters if name not in ("key", "before")}
        return self._signature(f"feed {urlencode(sorted(each for each in filters.items() if each[1]))}")

    def accepts_feed_key(self, key: str, parameters: Iterable[tuple[str, str]]) -> bool:
        """A filter may be added to the whole feed's address, but none taken from a narrower one's."""
        return _same(key, self.feed_key(parameters)) or _same(key, self.feed_key([]))

    def _signature(self, purpose: str) -> str:
        return hmac.new(_bytes(self.text), _bytes(purpose), sha256).hexdigest()[:32]


def token_for(location: str) -> Token:
    """The environment's token, or else the one that is kept for this store, which is made at first use."""
    if given := os.environ.get(VARIABLE, "").strip():
        return Token(given)
    files = _places(location)
    if kept := next(filter(None, map(_read, files)), None):
        return kept
    for file in files:
        with suppress(OSError):
            _create(file)
        if made := _read(file):
            return made
    raise CrawlError(f"cannot keep a private token in {' or '.join(map(str, files))}: set {VARIABLE}")


def _places(location: str) -> list[Path]:
    """Beside the store, to move with it; or, for a server or a read-only disk, in the user's folder."""
    store = file_of(location)
    name = sha256(_bytes(str(store.resolve()) if store else name_of(location))).hexdigest()[:16]
    own = user_state_path("crawlproj") / f"{name}.token"
    return [Path(f"{store.resolve()}.token"), own] if store else [own]


def _read(file: Path) -> Token | None:
    """The token in a file, unless another user may have read or written it."""
    with suppress(OSError, UnicodeError):
        facts = file.lstat()
        if facts.st_uid == os.geteuid() and not facts.st_mode & 0o077:
            text = file.read_text("utf-8").strip()
            return Token(text, file) if len(text) >= SHORTEST else None
    return None


def _create(file: Path) -> None:
    """Of two processes that start together, one wins, and both read its whole token."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
        print(secrets.token_hex(24), file=draft, flush=True)
        os.fsync(draft.fileno())
        os.link(draft.name, file)


def _same(offered: str, expected: str) -> bool:
    return hmac.compare_digest(_bytes(offered), _bytes(expected))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
