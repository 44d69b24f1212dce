"""What `dashboard` and `serve` share: their flags, and opening the port. It imports no extra until then."""

import argparse
import os
import socket
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from crawlproj.cli.base import number_from
from crawlproj.cli.output import tell
from crawlproj.common.extras import Extra, MissingExtraError
from crawlproj.dashboard.tokens import VARIABLE, Token, token_for

if TYPE_CHECKING:
    from starlette.applications import Starlette


def add_listening_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--port",
        type=number_from(0, 65535),
        default=8642,
        metavar="N",
        help="the port (8642); 0 takes a free one",
    )
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="the address to listen on (127.0.0.1)")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="accept this host name in requests too",
    )


def require_extra() -> None:
    try:
        import_module("crawlproj.dashboard.server")
    except ImportError:
        raise MissingExtraError("the dashboard", Extra.DASHBOARD) from None


@contextmanager
def listening(
    location: str, opts: argparse.Namespace, *, may_write: bool, is_alive: Callable[[], bool] = lambda: True
) -> Iterator[tuple["Starlette", socket.socket]]:
    """Opens the port and prints its link. Give what it yields to `server.serve` or `server.serving`."""
    require_extra()
    from crawlproj.dashboard.server import listen, make_app

    token = token_for(location)
    with listen(opts.host, opts.port, token) as listener:
        address, port = listener.getsockname()[:2]
        app = make_app(
            location,
            token,
            may_write=may_write,
            settings=opts.set,
            host_names=[opts.host, *opts.allow_host],
            is_shared=not ip_address(address).is_loopback,
            is_alive=is_alive,
        )
        _announce(socket.gethostname() if ip_address(address).is_unspecified else opts.host, port, token)
        yield app, listener


def _announce(host: str, port: int, token: Token) -> None:
    query = f"?{urlencode({'token': token.text})}" if token.file and not _is_output_a_log() else ""
    print(f"http://{f'[{host}]' if ':' in host else host}:{port}/{query}", flush=True)
    tell(f"The token is in {token.file or VARIABLE}.")


def _is_output_a_log() -> bool:
    """Whether the output goes to systemd's journal, or to a file that other users can read."""
    with suppress(OSError):
        output = os.fstat(sys.stdout.fileno())
        if os.environ.get("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}":
            return True
        if stat.S_ISREG(output.st_mode) and output.st_mode & 0o044:
            return all(folder.stat().st_mode & 0o011 for folder in Path("/dev/stdout").resolve().parents)
    return False
