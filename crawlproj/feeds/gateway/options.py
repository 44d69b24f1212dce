"""Where the gateway connects, and whom it serves."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field

from slixmpp import JID, InvalidJID

from crawlproj.common.text import without_password
from crawlproj.errors import UsageError

_SERVER = re.compile(r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})")
_DOMAIN = re.compile(r"[\w.-]+|\[[0-9a-f:.]+\]")


@dataclass(frozen=True, slots=True)
class Options:
    """The gateway's checked command-line options."""

    host: str
    port: int
    domain: str
    admins: frozenset[str]
    allowed: frozenset[str]
    """Bare JIDs and domains."""
    secret: str = field(repr=False)

    def is_admin(self, user: JID) -> bool:
        return user.bare in self.admins

    def serves(self, user: JID) -> bool:
        return self.is_admin(user) or user.bare in self.allowed or user.domain in self.allowed

    def contact(self, feed_name: str) -> JID:
        """A feed's address, or without a name the gateway's own."""
        return JID(f"{feed_name}@{self.domain}" if feed_name else self.domain)


def read_options(server: str | None, domain: str | None, admins: list[str], allowed: list[str]) -> Options:
    """Checks the options, and reads the secret from the environment. Raises UsageError."""
    if not (server and domain and admins):
        missing = (
            "--admin JID" if server and domain else "--domain DOMAIN" if server else "--server HOST:PORT"
        )
        raise UsageError(f"the gateway needs {missing}")
    return Options(
        *_host_and_port(server),
        _address("--domain", domain, "a domain such as rss.example.org", has_user=False),
        frozenset(
            _address("--admin", each, "a JID such as me@example.org", has_user=True) for each in admins
        ),
        frozenset(_address("--allow", each, "a JID or a domain") for each in allowed),
        _secret(),
    )


def _host_and_port(server: str) -> tuple[str, int]:
    parts = _SERVER.fullmatch(server)
    if parts and 0 < int(parts["port"]) < 2**16:
        with suppress(UnicodeError):
            return parts["ipv6"] or parts["host"].encode("idna").decode(), int(parts["port"])
    raise UsageError(f"bad --server {without_password(server)}: expected HOST:PORT, such as localhost:5347")


def _address(flag: str, text: str, expected: str, *, has_user: bool | None = None) -> str:
    with suppress(InvalidJID, UnicodeError):
        jid = JID(text)
        if _DOMAIN.fullmatch(jid.domain) and has_user in (None, bool(jid.user)):
            return jid.bare
    raise UsageError(f"bad {flag} {without_password(text)}: expected {expected}")


def _secret() -> str:
    secret = os.environ.get("CRAWL_XMPP_SECRET")
    if not (secret and secret.isprintable()):
        raise UsageError("set CRAWL_XMPP_SECRET to the secret that the XMPP server has for this component")
    return secret
