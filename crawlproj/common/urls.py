"""URL normalisation, the parts of a URL, and which IP addresses are private.

A URL's identity is its normalised form, under which the store knows it.
"""

import re
import string
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import quote_from_bytes, unquote_to_bytes

from ada_url import URL, join_url

_NOISE_NAMES = (
    r"utm_\w+|gclid|gclsrc|dclid|gbraid|wbraid|gad_source|srsltid|fbclid|msclkid|yclid|twclid|ttclid"
    r"|igshid|mc_cid|mc_eid|mkt_tok|_hsenc|_hsmi|_ga|_gl"
    r"|phpsessid|jsessionid|aspsessionid\w*|cfid|cftoken|oscsid|zenid"
)
# `sid` and `sessionid` also name stories and conference talks, so only a token-like value goes.
_NOISE = re.compile(rf"(?:{_NOISE_NAMES})(?:=.*)?|(?:sid|sessionid|session_id)=[0-9a-f]{{32}}", re.I)
_PATH_SESSION = re.compile(r";jsessionid=[^/;]*", re.I)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.I)
_FILE_NAME = re.compile(r"\.[a-z][a-z0-9]{0,5}$", re.I)
_FILE_PATH = re.compile(r"[/\\.~]")
_ESCAPE = re.compile(r"(?P<stray>%[0-9a-f]?)?%(?P<code>[0-9a-f]{2})", re.I)
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")

_ROUTE = re.compile(r"#!?/[^#]*")
_ID_PARAMETER = re.compile(r"(?<=[?&])id=([^&]*)&?")

_NAT64 = ip_network("64:ff9b::/96")

MAX_URL_LENGTH = 8192


@dataclass(frozen=True, slots=True)
class Address:
    """A URL as a user gave it, with its password set apart as an `Authorization` value."""

    url: str
    login: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    """The options in its row of a watch list, as they were typed."""


def resolve(base: str, reference: str) -> str | None:
    """The identity of a link, or None if it is malformed or does not lead to the web."""
    try:
        url: str = join_url(base, reference)
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")):
        return None
    url = url.partition("#")[0]
    if "@" in url:
        url = _without_userinfo(url)
    if "%" in url:
        url = with_normal_escapes(url)
    return _without_noise(url) if "?" in url or ";" in url else url


def with_normal_escapes(text: str, literal: Callable[[str], str] = str) -> str:
    """The text with its escapes in upper case, and needless ones undone (RFC 3986, 6.2.2).

    `literal` spells a character that is no longer escaped.
    """

    def normal(escape: re.Match[str]) -> str:
        character, stray = chr(int(escape["code"], 16)), escape["stray"] or ""
        # After a stray percent sign, a digit would complete an escape that was not there.
        is_needless = character in _UNRESERVED and not stray
        return literal(character) if is_needless else f"{stray}%{escape['code'].upper()}"

    return _ESCAPE.sub(normal, text)


def identity(url: str) -> str | None:
    """The identity of an absolute URL."""
    return resolve("about:blank", url)


def route_in(reference: str, *, has_id_anchors: bool = False) -> str:
    """A link's fragment if that is a route such as `#/teas`, in its normal form. `#/` itself is none.

    With `has_id_anchors`, the parameter `id` names a heading and is no part of the route.
    """
    if not (found := _ROUTE.match(reference.strip(), max(0, reference.strip().find("#")))):
        return ""
    mark, _, path = found[0].partition("/")
    if has_id_anchors:
        path = _ID_PARAMETER.sub("", path)
    normal = path_and_query(identity(f"http://route/{path.rstrip('?& ')}") or "http://route/").rstrip("?&")
    return "" if normal == "/" else mark + normal


def page_identity(url: str, *, has_id_anchors: bool = False) -> str | None:
    """The identity of a rendered page, which includes its route."""
    normal = identity(url)
    return normal and normal + route_in(url, has_id_anchors=has_id_anchors)


def without_route(url: str) -> str:
    return url.partition("#")[0]


def split_anchor(url: str) -> tuple[str, str]:
    """A page's URL and the anchor in it. After a route, the anchor may be the parameter `id`."""
    if route_in(url) and url.count("#") > 1:
        return without_route(url) + route_in(url), url.split("#", 2)[2]
    if route_in(url, has_id_anchors=True):
        found = _ID_PARAMETER.search(url, url.index("#"))
        return without_route(url) + route_in(url, has_id_anchors=True), found[1] if found else ""
    address, _, anchor = url.partition("#")
    return address, "" if anchor in ("/", "!/") else anchor


def parse_address(text: str) -> Address:
    """Read a URL that a person typed, assuming `https://`. Raises ValueError."""
    text = text.strip()
    has_scheme = "://" in text.partition("?")[0] or (_SCHEME.match(text) and not _starts_with_login(text))
    absolute = text if has_scheme else "https://" + text
    url = identity(absolute)
    if url is None or _FILE_PATH.match(text):
        raise ValueError("not an http or https URL")
    parts = URL(absolute) if "@" in absolute else None
    if not (parts and (parts.username or parts.password)):
        return Address(url)
    login = unquote_to_bytes(f"{parts.username}:{parts.password}")
    return Address(url, "Basic " + b64encode(login).decode())


def parse_page_address(text: str) -> Address:
    """Like `parse_address`, but it keeps a route."""
    address = parse_address(text)
    return replace(address, url=address.url + route_in(text))


def origin_of(url: str) -> str:
    """`scheme://host[:port]` of an identity."""
    return url[: url.index("/", len("https://"))]


def origin_of_row(url: str) -> str:
    """The origin of a URL in the store, which a person may have spelled. Empty if it has none."""
    normal = identity(url)
    return origin_of(normal) if normal else ""


def path_and_query(url: str) -> str:
    """All of an identity after its origin."""
    return "/" + url.split("/", 3)[-1]


def host_of(url: str) -> str:
    """The host of an identity or an origin, without port or IPv6 brackets."""
    authority = url.split("/", 3)[2]
    return authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]


def folder_of(url: str) -> str:
    """The folder that a start URL stands for: `/docs/a.html` and `/docs` both give `/docs/`."""
    address = without_route(url).partition("?")[0]
    parent, _, name = address.rpartition("/")
    return parent + "/" if not name or _FILE_NAME.search(name) else address + "/"


def folders_above(url: str) -> list[str]:
    """Every folder that holds the URL, from the root down."""
    address = url.partition("?")[0]
    start = len(origin_of(url))
    return [address[: index + 1] for index in range(start, len(address)) if address[index] == "/"]


def is_veiled_address(url: str) -> bool:
    """Whether it stands for an e-mail address that Cloudflare has hidden. A script puts the address back."""
    return url.endswith("/cdn-cgi/l/email-protection")


def has_userinfo(url: str) -> bool:
    """Whether a web URL holds a user name or a password."""
    return "@" in url and url.startswith(("http://", "https://")) and "@" in url.split("/", 3)[2]


def site_host_of(url: str) -> str:
    """The host, give or take `www.`."""
    return host_of(url).removeprefix("www.")


def is_same_site(url: str, target: str) -> bool:
    return site_host_of(url) == site_host_of(target)


def _starts_with_login(text: str) -> bool:
    return "@" in text.partition("/")[0] and not text.lower().startswith("mailto:")


def _without_userinfo(url: str) -> str:
    scheme, _, authority, path = url.split("/", 3)
    return f"{scheme}//{authority.rpartition('@')[2]}/{path}"


def _without_noise(url: str) -> str:
    address, mark, query = url.partition("?")
    kept = "&".join(parameter for parameter in query.split("&") if not _NOISE.fullmatch(parameter))
    return _without_path_session(address) + (mark + kept if kept or not query else "")


def _without_path_session(address: str) -> str:
    origin = origin_of(address)
    path, sessions = _PATH_SESSION.subn("", address[len(origin) :])
    # Taking the session out of `..;jsessionid=1` leaves a dot segment to resolve.
    return URL(origin + path).href if sessions else address


def spellings(typed: str) -> list[str]:
    found = [typed]
    for text in [typed] if "://" in typed else [typed, f"http://{typed}"]:
        with suppress(ValueError):
            url = parse_address(text).url
            found += dict.fromkeys([url + route_in(text), url])
    return found


@lru_cache(maxsize=4096)
def is_private(text: str) -> bool:
    """Whether an IP address is loopback, private, link-local or otherwise not public. Raises ValueError."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.is_site_local:
            return True
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return not address.is_global or address.is_multicast or address.is_reserved


def location_target(url: str, header: bytes) -> str | None:
    """Where a `Location` header leads. Bytes beyond ASCII are escaped as they came."""
    return resolve(url, _as_reference(header))


def insisted_spelling(url: str, header: bytes) -> str | None:
    """Where a `Location` header leads, if that is this identity again with other escapes."""
    if location_target(url, header) != url:
        return None
    spelled = _without_userinfo(join_url(url, _as_reference(header)).partition("#")[0])
    return spelled if spelled != url and with_normal_escapes(spelled) == url else None


def _as_reference(header: bytes) -> str:
    return quote_from_bytes(header, safe=bytes(range(128)))
