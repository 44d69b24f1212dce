"""Where a repository's URL may lead, and the settings under which git goes there."""

import socket
from dataclasses import dataclass, replace
from enum import Enum, auto

from crawlproj.common.urls import is_private
from crawlproj.repos.errors import OutageError, RepoError
from crawlproj.repos.remotes import Remote

# The password reaches git through the environment, so no file and no process list holds it.
_HELPER = r'!f() { printf "username=%s\npassword=%s\n" "$CRAWL_GIT_USER" "$CRAWL_GIT_PASSWORD"; }; f'


class Reach(Enum):
    """Which addresses a URL may name, by where it came from."""

    ANYWHERE = auto()
    """For a URL that the user gave."""
    NETWORK = auto()
    """For one from a private site: no local path."""
    PUBLIC = auto()
    """For one from the web: no private address either."""


@dataclass(frozen=True, slots=True)
class GitAccess:
    """A remote, with the configuration and environment for git to reach it."""

    remote: Remote
    config: list[tuple[str, str]]
    environment: dict[str, str]


def access_to(remote: Remote, reach: Reach) -> GitAccess:
    """The settings for reaching a remote. Raises RepoError if it is out of `reach`."""
    if remote.scheme == "file" and reach is not Reach.ANYWHERE:
        raise RepoError("a URL from the web may not name a local path")
    config, environment = (
        [],
        {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git" + ":file" * (reach is Reach.ANYWHERE)},
    )
    if reach is Reach.PUBLIC:
        remote = _over_http(remote)
        config = [("credential.helper", ""), ("http.followRedirects", "false"), _pinned(remote)]
        environment = {"GIT_ALLOW_PROTOCOL": "https:http"}
    if remote.login:
        config += [("credential.helper", ""), (f"credential.{remote.origin}.helper", _HELPER)]
        environment |= dict(zip(("CRAWL_GIT_USER", "CRAWL_GIT_PASSWORD"), remote.login, strict=True))
    return GitAccess(remote, config, environment)


def with_own_helpers(access: GitAccess) -> GitAccess:
    """The same access, with the user's credential helpers asked for the password of the URL's user."""
    assert access.remote.login
    config = [(name, value) for name, value in access.config if not name.startswith("credential.")]
    user = (f"credential.{access.remote.origin}.username", access.remote.login[0])
    return replace(access, config=[*config, user])


def _over_http(remote: Remote) -> Remote:
    """The remote over HTTP(S), where git can be held to a checked address and offers no ssh keys."""
    if remote.scheme.startswith("http"):
        return remote
    return replace(remote, scheme="https", port=None, user="", path="/" + remote.path.lstrip("/"))


def _pinned(remote: Remote) -> tuple[str, str]:
    try:
        found = socket.getaddrinfo(remote.host, remote.port_number, type=socket.SOCK_STREAM)
    except OSError:
        raise OutageError("the host name does not resolve") from None
    addresses = [str(each[4][0]) for each in found]
    if any(map(is_private, addresses)):
        raise RepoError("a URL from the web may not lead to a private address")
    listed = ",".join(f"[{address}]" if ":" in address else address for address in addresses)
    return "http.curloptResolve", "" if ":" in remote.host else f"{remote.host}:{remote.port_number}:{listed}"
