"""Whether a chain's memory stays level as more values pass, and as a loop reads more pages."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import PYTHON, cost_of

_ONWARD = "page. ! Select css=a::attr(href) ! page."
_CHAINS = {
    "Select": "Select css=li::text",
    "Dispatcher, Retry, Record": "Select css=li ! Dispatcher workers=8 ( Retry ( Record text=li ) )",
}
_FILLER = f"<p>{'word ' * 4000}</p>"


class _Pages(BaseHTTPRequestHandler):
    """`/VALUES/LEFT` has that many values, and leads to that many more pages."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        body = b"" if self.path == "/robots.txt" else _page(*map(int, self.path.split("/")[1:])).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _page(values: int, left: int) -> str:
    entries = "".join(f"<li>value {number} of page {left}</li>" for number in range(values))
    return _FILLER + entries + (f"<a href={left - 1}>next</a>" if left else "")


@contextmanager
def _serving() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Pages) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _measure(origin: str, title: str, pages: int, values_a_page: int) -> None:
    start = f"GetPage name=page url={origin}/{values_a_page}/{pages - 1}"
    chain = f"{start} ! {_CHAINS[title]} ! FileOutput filename=values {_ONWARD}"
    with TemporaryDirectory() as folder:
        cost = cost_of([*PYTHON, "crawlproj", "launch", chain], Path(folder))
        with Path(folder, "values").open() as lines:
            written = sum(1 for _ in lines)
    assert written == pages * values_a_page
    print(
        f"| {title} | {pages:,} | {written:,} | {cost.seconds:.1f} s | {cost.peak_megabytes:.0f} MB |",
        flush=True,
    )


def main() -> None:
    print("| Chain | Pages | Values | Time | Peak memory |\n| --- | --- | --- | --- | --- |")
    with _serving() as origin:
        for title in _CHAINS:
            for pages in (100, 1000):
                _measure(origin, title, pages, values_a_page=100)
        _measure(origin, "Select", 10_000, values_a_page=1)


if __name__ == "__main__":
    main()
