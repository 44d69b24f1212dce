"""The application with its routes, and the server that listens for them."""

import pkgutil
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from ipaddress import ip_address

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import Route

from crawlproj.dashboard import views
from crawlproj.dashboard.api.routes import api_routes
from crawlproj.dashboard.context import answering, error_page, static_file, writing
from crawlproj.dashboard.guard import Guard
from crawlproj.dashboard.link_lists import KeptFaults
from crawlproj.dashboard.monitoring import health_check, metrics
from crawlproj.dashboard.tokens import SHORTEST, VARIABLE, Token
from crawlproj.errors import CrawlError, UsageError

_SECONDS_TO_STOP = 3


def make_app(
    location: str,
    token: Token,
    *,
    may_write: bool,
    host_names: Sequence[str] = (),
    is_shared: bool = False,
    settings: Sequence[str] = (),
    is_alive: Callable[[], bool] = lambda: True,
) -> Starlette:
    """The pages and the API of one store. `is_alive` is a further condition of `/healthz`."""
    app = Starlette(
        routes=[
            *_view_routes(location, may_write),
            *api_routes(location, may_write),
            Route("/healthz", health_check(location, is_alive)),
            Route("/metrics", answering(metrics, location)),
            Route("/static/{name}", static_file),
        ],
        middleware=[Middleware(Guard, host_names=host_names, is_shared=is_shared, token=token)],
        exception_handlers={HTTPException: error_page, CrawlError: error_page, Exception: error_page},
    )
    app.state.location, app.state.may_write, app.state.token = location, may_write, token
    app.state.settings = settings  # Those given with -s, for previews.
    app.state.kept_faults = KeptFaults()
    return app


def _view_routes(location: str, may_write: bool) -> list[Route]:
    """The routes in the tables of the modules in `views`, each of which maps paths to views.

    `PAGES` are always served. Only where writing is allowed are `FORMS`, which are pages too, and `POSTS`.
    """
    routes: list[Route] = []
    for found in pkgutil.iter_modules(views.__path__):
        tables = vars(import_module(f"{views.__name__}.{found.name}"))
        shown = tables.get("PAGES", {}) | (tables.get("FORMS", {}) if may_write else {})
        routes += [Route(path, answering(view, location)) for path, view in shown.items()]
        posts = tables.get("POSTS", {}) if may_write else {}
        routes += [Route(path, writing(view, location), methods=["POST"]) for path, view in posts.items()]
    # `/sites/new` goes before `/sites/{id}`.
    return sorted(routes, key=lambda route: route.path.count("{"))


def listen(host: str, port: int, token: Token) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not ip_address(address[0]).is_loopback and len(token.text) < SHORTEST:
            raise UsageError(f"to listen on {host}, {VARIABLE} needs {SHORTEST} or more characters")
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise CrawlError(f"cannot listen on {host} port {port}: {cause}") from None


def serve(app: Starlette, listener: socket.socket) -> None:
    """Serves until Ctrl-C."""
    with suppress(KeyboardInterrupt):
        _server(app).run([listener])


@contextmanager
def serving(app: Starlette, listener: socket.socket) -> Iterator[None]:
    """Serves in a thread until the block ends. Signals are left to the caller."""
    server = _server(app)
    thread = threading.Thread(target=server.run, args=([listener],), name="dashboard", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(2 * _SECONDS_TO_STOP)


def _server(app: Starlette) -> uvicorn.Server:
    # An access log would hold the token of the printed link, and the keys of feeds.
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_STOP,
    )
    return uvicorn.Server(config)
