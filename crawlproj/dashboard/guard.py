"""The dashboard's access control and security headers."""

import re
import socket
from base64 import b64decode
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]+)?")


class Guard(BaseHTTPMiddleware):
    """The middleware that checks the `Host` header and the token."""

    def __init__(self, app: ASGIApp, host_names: list[str], is_shared: bool, token: str | None) -> None:
        super().__init__(app)
        own_names = [socket.gethostname()] if is_shared else []
        self._host_names = {name.lower() for name in ("localhost", *host_names, *own_names)}
        self._is_shared = is_shared
        self._token = token

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response: Response
        if not self._is_our_host(request.headers.get("host", "")):
            response = PlainTextResponse("This host name is not served. --allow-host adds one.\n", 400)
        elif self._token and not compare_digest(_offered_token(request), self._token.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="crawlproj", charset="UTF-8"'}
            response = PlainTextResponse(
                "Give the token as the password, with any user name.\n", 401, challenge
            )
        else:
            response = await call_next(request)
        response.headers.update(_HEADERS)
        return response

    def _is_our_host(self, header: str) -> bool:
        """Whether the `Host` header is ours. Any web page can point a name of its own at this machine."""
        if not (host := _HOST.fullmatch(header.lower())):
            return False
        with suppress(ValueError):
            return ip_address(host[1] or host[2]).is_loopback or self._is_shared
        return host[2] in self._host_names


def _offered_token(request: Request) -> bytes:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.encode("latin-1")
    with suppress(ValueError):
        return b64decode(value).partition(b":")[2]
    return b""
