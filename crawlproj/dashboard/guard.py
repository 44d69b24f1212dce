"""The dashboard's access control and security headers."""

import re
import socket
import time
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import quote, unquote, urlencode

from starlette.exceptions import HTTPException
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp

from crawlproj.dashboard.context import error_page, is_for_programs, plain_page, read_form
from crawlproj.dashboard.peers import user_at
from crawlproj.dashboard.tokens import FEED_PATH, LOGIN_SECONDS, Token

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under `no-referrer`, our own forms would come with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]+)?")
_READING = ("GET", "HEAD")
_LARGEST_LOGIN = 64 * 1024


class Guard(BaseHTTPMiddleware):
    """The middleware that checks the `Host` header, the token and a write's origin, and logs browsers in."""

    def __init__(self, app: ASGIApp, host_names: Sequence[str], is_shared: bool, token: Token) -> None:
        super().__init__(app)
        own_names = [socket.gethostname()] if is_shared else []
        self._host_names = {name.lower() for name in ("localhost", *host_names, *own_names)}
        self._is_shared = is_shared
        self._token = token

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        try:
            response = await self._own_answer(request) or await call_next(request)
        except HTTPException as error:
            response = error_page(request, error)
        response.headers.update(_HEADERS)
        return response

    async def _own_answer(self, request: Request) -> Response | None:
        """A refusal or a login. None lets the request through."""
        path, is_reading = request.scope["path"], request.method in _READING
        if not self._is_our_host(request.headers.get("host", "")):
            return PlainTextResponse("This host name is not served. --allow-host adds one.\n", 400)
        if is_reading and (path == "/healthz" or path.startswith("/static/")):
            return None
        if not is_reading and _is_from_elsewhere(request):
            raise HTTPException(403, "This request did not come from the dashboard's own pages.")
        if (request.method, path) == ("POST", "/login"):
            form = await read_form(request, _LARGEST_LOGIN)
            return self._log_in(request, form.get("token", ""), form.get("next", "/"))
        if is_reading and "token" in request.query_params and not is_for_programs(request):
            return self._log_in(request, request.query_params["token"], _address_without_token(request))
        if self._is_allowed(request):
            return None
        return _ask_for_token(request, _address_without_token(request) if is_reading else "/")

    def _is_our_host(self, header: str) -> bool:
        """Whether the `Host` header is ours. Any web page can point a name of its own at this machine."""
        if not (host := _HOST.fullmatch(header.lower())):
            return False
        with suppress(ValueError):
            return ip_address(host[1] or host[2]).is_loopback or self._is_shared
        return host[2] in self._host_names

    def _is_allowed(self, request: Request) -> bool:
        token, query = self._token, request.query_params
        return (
            token.matches(_token_in_header(request))
            or token.accepts_cookie(
                request.cookies.get(token.cookie_name, ""), _local_user(request), time.time()
            )
            or (
                request.scope["path"] == FEED_PATH
                and token.accepts_feed_key(query.get("key", ""), query.items())
            )
        )

    def _log_in(self, request: Request, offered: str, address: str) -> Response:
        in_pasted_link = unquote(offered.strip().rpartition("token=")[2])
        if not (self._token.matches(offered.strip()) or self._token.matches(in_pasted_link)):
            return _ask_for_token(request, address, was_wrong=True)
        # A browser reads `//host` and `/\host` as another server.
        response = RedirectResponse(address if re.fullmatch(r"/(?![/\\])[!-~]*", address) else "/", 303)
        is_tls = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        response.set_cookie(
            self._token.cookie_name,
            self._token.cookie(_local_user(request), time.time()),
            max_age=LOGIN_SECONDS,
            secure=is_tls or request.headers.get("origin", "").startswith("https:"),
            httponly=True,
            # With `strict`, a link in a mail would not open.
            samesite="lax",
        )
        return response


def _is_from_elsewhere(request: Request) -> bool:
    """Whether a page of another origin may have sent this. To `SameSite`, a host's ports are one site."""
    headers = request.headers
    # This one holds behind a proxy that rewrites `Host`. Browsers send it only to HTTPS and loopback.
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    if "origin" in headers:
        return headers["origin"].partition("://")[2].lower() != headers["host"].lower()
    return "cookie" in headers and "authorization" not in headers


def _local_user(request: Request) -> int | None:
    # Uvicorn takes the client's address from this header, which any local user can write.
    if request.client is None or "x-forwarded-for" in request.headers:
        return None
    return user_at(request.client, request.scope["server"])


def _token_in_header(request: Request) -> str:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "bearer":
            return value.encode("latin-1").strip().decode()
        return b64decode(value).partition(b":")[2].decode()
    return ""


def _address_without_token(request: Request) -> str:
    query = urlencode([each for each in request.query_params.multi_items() if each[0] != "token"])
    return f"{quote(request.scope['path'])}?{query}".removesuffix("?")


def _ask_for_token(request: Request, address: str, *, was_wrong: bool = False) -> Response:
    if is_for_programs(request):
        response = error_page(request, HTTPException(401, "send the token as `Authorization: Bearer TOKEN`"))
    else:
        response = plain_page("login.html", request, 401, next=address, was_wrong=was_wrong)
    # Some programs send a password only when asked. A browser would hide the page behind its own dialog.
    is_browser = "sec-fetch-mode" in request.headers or "upgrade-insecure-requests" in request.headers
    challenge = 'Bearer realm="crawlproj"' if is_browser else 'Basic realm="crawlproj", charset="UTF-8"'
    response.headers["WWW-Authenticate"] = challenge
    return response
