"""Reads what a browser has saved for one origin: a `cookies.txt`, or Playwright's storage state."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from crawlproj.common.files import read_text
from crawlproj.common.secrets import MissingSecretError
from crawlproj.common.urls import host_of

_HTTP_ONLY = "#HttpOnly_"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class SavedCookie(NamedTuple):
    """One cookie. A domain that starts with a dot covers its subdomains."""

    name: str
    value: str
    domain: str = ""
    path: str = "/"
    is_secure: bool = False
    expires: float = 0
    """Zero or less for a session cookie."""
    is_http_only: bool = False

    def is_for(self, origin: str, now: float) -> bool:
        host, domain = host_of(origin), self.domain.lower()
        covers = host == domain.strip(".[]") or (domain.startswith(".") and host.endswith(domain))
        is_safe = not self.is_secure or origin.startswith("https:") or host in _LOOPBACK
        return covers and is_safe and not 0 < self.expires < now


class SavedState(NamedTuple):
    """One origin's cookies and `localStorage`."""

    cookies: list[SavedCookie]
    local_storage: dict[str, str]

    @property
    def script_cookies(self) -> list[SavedCookie]:
        """The cookies that a page's scripts may read."""
        return [cookie for cookie in self.cookies if not cookie.is_http_only]


def read_saved_state(path: Path, origin: str) -> SavedState:
    """Raises MissingSecretError, which never quotes the file."""
    try:
        text = read_text(path).lstrip()
        state = _from_json(json.loads(text), origin) if text.startswith(("{", "[")) else None
        cookies = state.cookies if state else list(_from_lines(text))
    except OSError as error:
        raise MissingSecretError(f"the cookie file {path} cannot be read: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise MissingSecretError(f"{path} is neither a cookies.txt nor a browser's saved state") from None
    if not (state or cookies):
        raise MissingSecretError(f"the cookie file {path} is empty")
    now = time.time()
    return SavedState(
        [each for each in cookies if each.is_for(origin, now)], state.local_storage if state else {}
    )


def _from_json(state: Any, origin: str) -> SavedState:
    """Browser extensions save the list of cookies alone, with another name for the expiry."""
    state = {"cookies": state} if isinstance(state, list) else state
    cookies = [_cookie_of(each) for each in state["cookies"]]
    own = (each for each in state.get("origins", []) if each["origin"] == origin)
    return SavedState(cookies, {item["name"]: item["value"] for each in own for item in each["localStorage"]})


def _cookie_of(saved: Any) -> SavedCookie:
    return SavedCookie(
        str(saved["name"]),
        str(saved["value"]),
        str(saved["domain"]),
        str(saved.get("path") or "/"),
        bool(saved.get("secure")),
        float(saved.get("expires") or saved.get("expirationDate") or 0),
        bool(saved.get("httpOnly")),
    )


def _from_lines(text: str) -> Iterator[SavedCookie]:
    """The standard library's reader wants a header line, and takes an expiry of 0 for the past."""
    for line in map(str.strip, text.split("\n")):
        if line and not line.removeprefix(_HTTP_ONLY).startswith("#"):
            # Pasting turns tabs into spaces, and an editor trims the tab before an empty value.
            fields = line.removeprefix(_HTTP_ONLY).split("\t" if "\t" in line else None, 6)
            domain, subdomains, path, secure, expires, name, *value = map(str.strip, fields)
            domain = "." + domain.lstrip(".") if subdomains.upper() == "TRUE" else domain
            is_secure, is_http_only = secure.upper() == "TRUE", line.startswith(_HTTP_ONLY)
            yield SavedCookie(
                name, "".join(value), domain, path, is_secure, float(expires or 0), is_http_only
            )
