"""What a site or a feed is let in with: headers, cookies, a login form and a proxy."""

import re
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from crawlproj.common.secrets import (
    MissingSecretError,
    escaped,
    has_reference,
    hidden,
    reads_environment,
    resolved,
)
from crawlproj.common.text import without_password
from crawlproj.common.urls import identity, origin_of
from crawlproj.fetching.saved_state import SavedState, read_saved_state

Pairs = tuple[tuple[str, str], ...]

_HEADER_NAME = re.compile(r"[\w!#%&'*+.^`|~-]+", re.A)
_PUBLIC_HEADERS = ("user-agent", "accept", "accept-language", "from", "dnt")
_CRAWLERS_OWN_HEADERS = re.compile(
    r"content-length|transfer-encoding|connection|accept-encoding|range|if-.*|proxy-authorization", re.I
)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True, slots=True, repr=False)
class Credentials:
    """One origin's credentials as they are stored, with `${NAME}` unresolved. Equal ones share a session."""

    home: str
    """The start URL or the feed. All but the proxy is for its origin alone."""
    url_login: str | None = None
    """The `Authorization` value for a password in that URL."""
    header: Pairs = ()
    cookies: Path | None = None
    login: str | None = None
    login_user: str | None = None
    login_password: str | None = None
    login_field: Pairs = ()
    proxy: str | None = None
    origin: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "origin", origin_of(self.home))
        if not self.has_session:
            # Only a session looks at its start page. Without one, an origin's requests share their cookies.
            object.__setattr__(self, "home", f"{self.origin}/")

    @property
    def has_session(self) -> bool:
        """Whether they make the crawler a user, whose session may end."""
        return bool(self.login or self.cookies or has_secret_header(self.header))

    def are_for(self, url: str) -> bool:
        return (identity(url) or "").startswith(self.origin + "/")

    def resolved_headers(self) -> dict[str, str]:
        """Raises MissingSecretError, as the next two do."""
        headers = {"Authorization": _encoded(resolved(_decoded(self.url_login)))} if self.url_login else {}
        for name, value in self.header:
            if _CONTROL.search(text := resolved(value)):
                raise MissingSecretError(f"the value of the header {name} has a line break")
            headers[name.title()] = text
        return headers

    def resolved_proxy(self) -> str | None:
        if self.proxy is None:
            return None
        proxy = resolved(self.proxy, is_url=True)
        if not _is_proxy(proxy):
            raise MissingSecretError(f"{shown_proxy(self.proxy)} is no proxy's http URL")
        return proxy

    def saved_state(self) -> SavedState:
        """What the cookie file holds for the origin."""
        return read_saved_state(self.cookies, self.origin) if self.cookies else SavedState([], {})


def literal_login(login: str | None) -> str | None:
    """The `url_login` for a password that is sent as it is, whatever `${NAME}` it holds."""
    return login and _encoded(escaped(_decoded(login)))


def password_for(url: str, login: str | None) -> Credentials | None:
    """The credentials that hold only such a password."""
    return Credentials(url, literal_login(login)) if login else None


def has_secret_header(headers: Pairs) -> bool:
    return any(is_secret_header(name) for name, _ in headers)


def is_secret_header(name: str) -> bool:
    return name.strip().lower() not in _PUBLIC_HEADERS


def url_login_has_reference(login: str) -> bool:
    return has_reference(_decoded(login))


def url_login_reads_environment(login: str) -> bool:
    return reads_environment(_decoded(login))


def user_of(login: str | None) -> str | None:
    """The user name in a URL's `Authorization` value."""
    return _decoded(login).partition(":")[0] if login else None


def parse_headers(text: str) -> Pairs:
    pairs = _pairs(text, ":", "Name: value")
    for name, value in pairs:
        if not _HEADER_NAME.fullmatch(name) or _CONTROL.search(value):
            raise ValueError("expected Name: value")
        if _CRAWLERS_OWN_HEADERS.fullmatch(name):
            raise ValueError(f"the crawler sets {name} itself")
    if len({name.lower() for name, _ in pairs}) < len(pairs):
        raise ValueError("a header is given twice")
    return tuple(sorted((name.title(), value.strip()) for name, value in pairs))


def parse_fields(text: str) -> Pairs:
    return _pairs(text, "=", "NAME=VALUE")


def parse_proxy(text: str) -> str:
    if not (has_reference(text) or _is_proxy(text.strip())):
        raise ValueError("expected http://HOST:PORT")
    return text.strip()


def shown_header(line: str) -> str:
    name, colon, value = line.partition(":")
    if not (colon and _HEADER_NAME.fullmatch(name.strip())):
        return hidden(line)
    return f"{name}: {hidden(value.strip())}" if is_secret_header(name) else line


def shown_field(line: str) -> str:
    name, equals, value = line.partition("=")
    return f"{name}={hidden(value)}" if equals else hidden(line)


def shown_proxy(url: str) -> str:
    """Some proxies take their key as the user name."""
    return re.sub(r"(^|//)[^/:@]+@", r"\1***@", without_password(url))


def _pairs(text: str, separator: str, form: str) -> Pairs:
    parts = [line.removesuffix("\r").partition(separator) for line in text.split("\n") if line.strip()]
    if not all(name.strip() and found for name, found, _ in parts):
        raise ValueError(f"expected {form}")
    return tuple((name.strip(), value) for name, _, value in parts)


def _is_proxy(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _decoded(login: str) -> str:
    return b64decode(login.removeprefix("Basic ")).decode(errors="surrogateescape")


def _encoded(login: str) -> str:
    return "Basic " + b64encode(login.encode(errors="surrogateescape")).decode()
