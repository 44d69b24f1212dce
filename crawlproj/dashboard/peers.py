"""Which user of this machine is at the other end of a connection, as Linux's `sock_diag` tells."""

import socket
import struct
import sys
from contextlib import suppress
from ipaddress import ip_address

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, _ESTABLISHED, _ANY = 4, 20, 1, 1, 0xFFFFFFFF
_HEADER = struct.Struct("=IHHII")
_ANSWER = struct.Struct("=4xH10x xB2x 48x 12xI")
"""The message's type, and the state and owner in `inet_diag_msg`."""


def user_at(client: tuple[str, int], server: tuple[str, int]) -> int | None:
    """The id of the user who owns the client's socket. None: it is on another machine, or we cannot tell."""
    if sys.platform == "linux":
        with (
            suppress(OSError, ValueError, struct.error),
            socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
        ):
            kernel.send(_question(client, server))
            kind, state, user = _ANSWER.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
            if (kind, state) == (_SOCK_DIAG_BY_FAMILY, _ESTABLISHED):
                return int(user)
    return None


def _question(client: tuple[str, int], server: tuple[str, int]) -> bytes:
    """An `inet_diag_req_v2` for one socket."""
    source, target = ip_address(client[0]), ip_address(server[0])
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    body = (
        struct.pack("=BB2xI", family, socket.IPPROTO_TCP, _ANY)
        + struct.pack("!HH16s16s", client[1], server[1], source.packed, target.packed)
        + struct.pack("=III", 0, _ANY, _ANY)
    )
    return _HEADER.pack(_HEADER.size + len(body), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0) + body
