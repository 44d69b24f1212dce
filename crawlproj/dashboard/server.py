"""The routes, and the server that listens for them."""

import socket
from contextlib import suppress
from ipaddress import ip_address

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import Route

from crawlproj.dashboard.context import answering, error_page, static_file
from crawlproj.dashboard.guard import Guard
from crawlproj.dashboard.views import changes, feeds, links, pages, results, sites
from crawlproj.errors import CrawlError, UsageError

_VIEWS = {
    "/": sites.overview,
    "/live": sites.live,
    "/sites/{id}": sites.one_site,
    "/changes": changes.listing,
    "/changes.atom": changes.atom,
    "/changes/{id}": changes.one_change,
    "/pages": pages.listing,
    "/pages/{id}": pages.one_page,
    "/pages/{id}/source": pages.source,
    "/links": links.listing,
    "/feeds": feeds.listing,
    "/results": results.listing,
    "/results.{form}": results.download,
}
_SHORTEST_TOKEN = 16


def listen(host: str, port: int, token: str | None) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not ip_address(address[0]).is_loopback and len(token or "") < _SHORTEST_TOKEN:
            raise UsageError(
                f"to listen on {host}, set CRAWL_DASHBOARD_TOKEN to {_SHORTEST_TOKEN} or more characters"
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise CrawlError(f"cannot listen on {host} port {port}: {cause}") from None


def serve(location: str, listener: socket.socket, host_names: list[str], token: str | None) -> None:
    """Serves the dashboard until Ctrl-C."""
    is_shared = not ip_address(listener.getsockname()[0]).is_loopback
    routes = [Route(path, answering(view, location)) for path, view in _VIEWS.items()]
    app = Starlette(
        routes=[*routes, Route("/static/{name}", static_file)],
        middleware=[Middleware(Guard, host_names=host_names, is_shared=is_shared, token=token)],
        exception_handlers={HTTPException: error_page, CrawlError: error_page},
    )
    config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", server_header=False)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
