"""Rules for which spellings name the same Git repository, and which clone is the least used."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import quote, unquote, urlsplit

from crawlproj.common.file_names import absolute_path, safe_name
from crawlproj.common.times import DAY

_DEFAULT_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418}
_IGNORING_CASE = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org")
_WITHOUT_SUBGROUPS = ("github.com", "bitbucket.org", "codeberg.org")
_LONGEST_URL = 2000
_HALF_LIFE = 14 * DAY
_LOCAL = ("/", "./", "../", "~/", "file://")
# `host:8080/x` is a port, and `host:team/x` is how scp spells it.
_SCP = re.compile(r"((?:[^@/:]+@)?(?:[\w.-]+|\[[0-9a-f:]+\])):(?!:)/?([^@]*)", re.I)
_HOST = re.compile(r"\w[\w.-]*|[0-9a-f:]+")
_USER = re.compile(r"\w[\w.+-]*", re.A)


@dataclass(frozen=True, slots=True)
class Remote:
    """The parts of a repository's URL."""

    scheme: str
    host: str
    port: int | None
    """None for the scheme's own."""
    path: str
    user: str = ""
    """For ssh. Over HTTP even the user name may be a token, and is part of `login`."""
    login: tuple[str, str] | None = field(default=None, repr=False)

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{f'{self.user}@' * bool(self.user)}{host}{f':{self.port}' * bool(self.port)}"

    @property
    def url(self) -> str:
        """What git is given, and what is stored and shown."""
        if self.path.startswith("/"):
            return self.origin + quote(self.path, safe="/~@:+,=")
        return f"{self.origin.removeprefix('ssh://')}:{self.path}"

    @property
    def port_number(self) -> int:
        return self.port or _DEFAULT_PORTS[self.scheme]

    @property
    def key(self) -> str:
        """The repository's name in the cache: the same for every spelling, and fit to be a folder's name."""
        path = self.path.lower() if self.host in _IGNORING_CASE else self.path
        path = path.removesuffix(".git").strip("/")
        digest = sha256(f"{self.host} {self.port} {path}".encode()).hexdigest()
        return f"{safe_name(path.rpartition('/')[2], 40)}-{digest[:20]}"


def parse_remote(text: str) -> Remote:
    """Parses a repository's URL. Nothing else gets to git, such as an option. Raises ValueError."""
    text = text.strip()
    if len(text) > _LONGEST_URL or not text.isprintable():
        raise ValueError("not the URL of a repository")
    if text.startswith(_LOCAL):
        path = unquote(text.removeprefix("file://")) if text.startswith("file://") else text
        return Remote("file", "", None, str(absolute_path(_checked(path))))
    if "://" not in text and (scp := _SCP.fullmatch(text)) and not re.match(r"[^@]*:\d+/", text):
        remote = _parse_url(f"ssh://{scp[1]}/{quote(scp[2])}")
        # There, a path without a slash in front starts in the user's home.
        is_absolute = text[scp.end(1) + 1 :].startswith("/")
        return remote if is_absolute else Remote("ssh", remote.host, None, remote.path[1:], remote.user)
    return _parse_url(re.sub(r"^git\+", "", text) if "://" in text else f"https://{text}")


def shown_url(text: str) -> str:
    """A URL as it was typed, but without a login. Even a user name may be a token."""
    with suppress(ValueError):
        if parse_remote(text).login is None and not re.match(r"[^/]*//[^/]*:[^/]*@", text):
            return text
    scheme = re.match(r"\s*[\w+]+://", text)
    return ((scheme[0] if scheme and "@" in text else "") + text.rpartition("@")[2])[:_LONGEST_URL]


def rank_after_use(rank: float | None, now: float) -> float:
    """The logarithm of a count in which old uses weigh less. Time alone changes no order."""
    fresh = now / _HALF_LIFE
    if rank is None:
        return fresh
    return max(rank, fresh) + math.log2(1 + 2 ** -abs(rank - fresh))


def _parse_url(url: str) -> Remote:
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").rstrip(".").encode("idna").decode(), parts.port
    except ValueError:
        raise ValueError("not the URL of a repository") from None
    if parts.scheme not in _DEFAULT_PORTS or not _HOST.fullmatch(host):
        raise ValueError("not an https, http, ssh or git URL")
    user, password = (_checked(unquote(part or "")) for part in (parts.username, parts.password))
    if parts.scheme == "ssh" and user and not _USER.fullmatch(user):
        raise ValueError("its user name is malformed")
    host = host.removeprefix("www.") if host.removeprefix("www.") in _IGNORING_CASE else host
    return Remote(
        parts.scheme,
        host,
        None if port == _DEFAULT_PORTS[parts.scheme] else port,
        _repository_path(host, _checked(unquote(parts.path))),
        user if parts.scheme == "ssh" else "",
        (user, password) if parts.scheme.startswith("http") and (user or password) else None,
    )


def _repository_path(host: str, path: str) -> str:
    """The repository's part of a path. People paste the address of a branch or a file."""
    names = [name for name in path.split("/") if name]
    if host in _WITHOUT_SUBGROUPS:
        names = names[:2]
    elif "-" in names:
        names = names[: names.index("-")]
    if not names or names[0].startswith("-") or {".", ".."} & set(names):
        raise ValueError("its path names no repository")
    return "/" + "/".join(names)


def _checked(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it holds a control character")
    return text
