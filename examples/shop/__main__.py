"""Serves the shop on loopback until Ctrl-C. The one argument is the port."""

import sys
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from examples.shop.pages import shop_pages

PAGES = shop_pages()


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path not in PAGES:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        body = PAGES[self.path].encode()
        self.send_response(HTTPStatus.OK)
        is_json = self.path.startswith("/api/")
        self.send_header("Content-Type", "application/json" if is_json else "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main(port: str = "8000") -> None:
    with ThreadingHTTPServer(("127.0.0.1", int(port)), Shop) as server, suppress(KeyboardInterrupt):
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


main(*sys.argv[1:])
