"""A web site whose answers a test sets, and whose requests it reads."""

import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from socketserver import TCPServer
from zlib import crc32


@dataclass
class Reply:
    """A header that is set to None is not sent. Without a length, the body ends with the connection."""

    body: str | bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    seconds: float = 0


@dataclass
class Seen:
    path: str
    headers: Message
    arrived: float
    status: int | None = None
    left: float | None = None
    body: bytes = b""


def page(*links, text="", **reply):
    anchors = "".join(f'<a href="{link}">link</a>' for link in links)
    return Reply(f"<!doctype html><title>Test</title><p>{text}</p>{anchors}", **reply)


def moved(location, status=301, cookie=None):
    return Reply(status=status, headers={"Location": location, "Set-Cookie": cookie})


def robots(*lines):
    return Reply("\n".join(["User-agent: *", *lines]), headers={"Content-Type": "text/plain"})


def then(*replies):
    """Each reply once, and the last from then on."""
    remaining = list(replies)
    return lambda _: remaining.pop(0) if remaining[1:] else remaining[0]


def branching(size, seconds=0.0):
    """`size` pages, each of which links to the next three that nothing links to yet."""
    paths = ["/", *(f"/{number}" for number in range(1, size))]
    return {
        path: page(*paths[3 * number + 1 : 3 * number + 4], text=path, seconds=seconds)
        for number, path in enumerate(paths)
    }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_GET(self):
        seen = Seen(self.path, self.headers, time.monotonic())
        seen.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.reply_to(seen)
        time.sleep(reply.seconds)
        body = reply.body if isinstance(reply.body, bytes) else reply.body.encode()
        usual = {"Content-Type": "text/html", "Content-Length": len(body), "ETag": f'"{crc32(body)}"'}
        headers = {name: value for name, value in (usual | reply.headers).items() if value is not None}
        seen.status, seen.left = reply.status, time.monotonic()
        if reply.status == 200 and self.headers.get("If-None-Match", "none sent") == headers.get("ETag"):
            seen.status, body, headers = 304, b"", {"Content-Length": 0}
        self.send_response(seen.status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = headers.get("Content-Length") != len(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Web(ThreadingHTTPServer):
    """`replies` maps a request target to a `Reply`, or to a function from a `Seen` to one."""

    request_queue_size = 100

    def __init__(self, host, tls=None):
        super().__init__((host, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        self.replies = {}
        self.otherwise = Reply("no such page", 404)
        self.log = []
        self._is_open = True
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __truediv__(self, path):
        return f"{self.origin}/{path}"

    def __exit__(self, *_):
        self.stop()

    @property
    def home(self):
        return self / ""

    def stop(self):
        self._is_open = False
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self.server_close()

    def server_bind(self):
        """The usual one looks the host's name up."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def _accept(self):
        """It blocks, where `serve_forever` would poll: a test may run hundreds of servers."""
        while self._is_open:
            with suppress(OSError):
                self.process_request(*self.get_request())

    def reply_to(self, seen):
        self.log.append(seen)
        reply = self.replies.get(seen.path, self.otherwise)
        return reply(seen) if callable(reply) else reply

    def requests(self):
        """The requests since the last call, robots.txt and the usual sitemap aside."""
        log, self.log = self.log, []
        return [seen for seen in log if not seen.path.endswith(("/robots.txt", "/sitemap.xml"))]

    def paths(self):
        return sorted(seen.path for seen in self.requests())

    def await_requests(self, count):
        wait_until(lambda: len(self.log) >= count)


def most_at_once(requests):
    return max(sum(other.arrived <= seen.arrived < other.left for other in requests) for seen in requests)


def shortest_gap(requests):
    return min(later.arrived - earlier.arrived for earlier, later in pairwise(requests))


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result
