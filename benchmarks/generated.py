"""Sites that are made up as they are asked for, so that size costs the server nothing."""

import asyncio
import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from benchmarks.manuals import free_port, wait_for_port

PAGES_A_BRANCH = 1111
HOSTS = 1000
PAGES_A_HOST = 10
LATENCY_SECONDS = 0.2

_TEXT = "<p>" + " ".join(f"word{number}" for number in range(250)) + "</p>"
_MENU = "".join(f"<a href=/b0/{number}>menu</a>" for number in range(10))


def tree_locations(branches: int) -> str:
    """For nginx. A branch is three levels deep, with ten children and a menu on a page."""
    tops = "".join(f"<a href=/b{number}/>b</a>" for number in range(branches))
    children = "".join(f"<a href=${{uri}}{digit}>child</a>" for digit in range(10))
    return f"""default_type text/html;
        location = / {{ return 200 '{tops}'; }}
        location ~ '^/b\\d+/\\d{{0,2}}$' {{ return 200 '<title>$uri</title>{_MENU}{_TEXT}{children}'; }}
        location ~ '^/b\\d+/\\d{{3}}$' {{ return 200 '<title>$uri</title>{_MENU}{_TEXT}'; }}"""


@contextmanager
def many_hosts() -> Iterator[list[str]]:
    """Slow hosts on loopback addresses, a tenth of them with a `Crawl-delay` of a second."""
    port = free_port()
    with subprocess.Popen([sys.executable, "-m", "benchmarks.generated", str(port)]) as server:
        try:
            wait_for_port(port, server)
            yield [f"http://{_address(number)}:{port}/" for number in range(HOSTS)]
        finally:
            server.terminate()


def _address(number: int) -> str:
    return f"127.1.{number // 250}.{number % 250 + 1}"


async def _answer(number: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    robots = "User-agent: *\nCrawl-delay: 1\n" if number % 10 == 0 else ""
    page = _TEXT + "".join(f"<a href=/{page}>page</a>" for page in range(1, PAGES_A_HOST))
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while request := await reader.readuntil(b"\r\n\r\n"):
            await asyncio.sleep(LATENCY_SECONDS)
            body = robots if request.startswith(b"GET /robots.txt") else page
            headers = f"Content-Type: text/html\r\nContent-Length: {len(body)}"
            writer.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}".encode())
    writer.close()


async def _serve(port: int) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for number in range(HOSTS):
        await asyncio.start_server(partial(_answer, number), _address(number), port)
    # This one opens last, and so says that all are ready.
    ready = await asyncio.start_server(partial(_answer, 1), "127.0.0.1", port)
    await ready.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
