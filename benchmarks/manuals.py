"""Three of Debian's manuals, served by nginx on loopback."""

import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

MANUALS = {
    "python": Path("/usr/share/doc/python3.11/html"),
    "postgresql": Path("/usr/share/doc/postgresql-doc-15/html"),
    "sqlite": Path("/usr/share/doc/sqlite3"),
}
PACKAGES = "nginx-light python3.11-doc postgresql-doc-15 sqlite3-doc"

_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    include /etc/nginx/mime.types;
    log_format short '$msec $status $request_uri';
    access_log access.log short;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root {root}; {locations} }}
}}
"""


@dataclass(frozen=True)
class ServedManual:
    url: str
    log: Path

    def take_requests(self) -> list[tuple[int, str]]:
        """The status and path of each request since the last call, robots.txt and the sitemap aside."""
        # nginx logs a request after it has answered it, but before it takes the next.
        with closing(HTTPConnection(urlsplit(self.url).netloc)) as connection:
            connection.request("HEAD", "/robots.txt")
            connection.getresponse()
        lines = [line.split(" ", 2) for line in self.log.read_text().splitlines()]
        self.log.write_text("")
        return [
            (int(status), path) for _, status, path in lines if path not in ("/robots.txt", "/sitemap.xml")
        ]

    def first_request_at(self) -> float:
        """The Unix time of the first request in the log."""
        return float(self.log.read_text().partition(" ")[0])


def nginx_program() -> str | None:
    return shutil.which("nginx") or shutil.which("/usr/sbin/nginx")


def are_installed() -> bool:
    return bool(nginx_program()) and all((root / "index.html").exists() for root in MANUALS.values())


@contextmanager
def serve(root: Path, folder: Path, locations: str = "") -> Iterator[ServedManual]:
    port = free_port()
    (folder / "nginx.conf").write_text(_CONFIGURATION.format(port=port, root=root, locations=locations))
    command = [str(nginx_program()), "-p", str(folder), "-c", "nginx.conf", "-e", "error.log"]
    with subprocess.Popen(command) as nginx:
        try:
            wait_for_port(port, nginx)
            yield ServedManual(f"http://127.0.0.1:{port}/", folder / "access.log")
        finally:
            nginx.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for_port(port: int, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError(f"{server.args!r} did not start")
