"""Targets, which are Apprise URLs or Jabber addresses: their kinds, and masking their secrets."""

import re

from crawlproj.common.secrets import hidden
from crawlproj.common.text import short_hash

GATEWAY_PREFIX = "jid:"
# For most services even the host's place in the URL holds a token.
_OWN_SERVER = re.compile(r"(?:jsons?|forms?|xmls?|mailtos?|xmpps?)://", re.I)
_SCHEME = re.compile(r"[a-z0-9+]{1,20}://", re.I)
_HOST = re.compile(r"[a-z0-9.-]+(?::[0-9]+)?(?=[/?]|$)", re.I)
_KEY = re.compile(r"([?&;][^=&;]*(?:token|key|secret|auth|pass|sig|code|hash)[^=&;]*=)[^&;]{6,}", re.I)


def key_of(target: str) -> str:
    """What stands for a target in a watch list's stored rows, which hold no secret."""
    return short_hash(target)


def without_keys(url: str) -> str:
    return _KEY.sub(r"\1***", url)


def is_for_chat(target: str) -> bool:
    return not _OWN_SERVER.match(target)


def masked(target: str) -> str:
    if target.startswith(GATEWAY_PREFIX):
        return target
    scheme = _SCHEME.match(target)
    if scheme is None:
        return hidden(target)
    rest = target[scheme.end() :]
    # An @ further on may end a password that has a slash in it, or lie within an address.
    is_clear = not is_for_chat(target) and rest.count("@") == re.split("[/?]", rest)[0].count("@")
    host = _HOST.match(rest.rpartition("@")[2]) if is_clear else None
    return f"{scheme[0]}{f'{host[0]}/' if host else ''}***"
