"""Serves the bundled site on loopback, crawls it, and shows what the store remembers."""

import os
import shlex
import sqlite3
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.table import Table

SITE = Path(__file__).with_name("site")
console = Console(highlight=False, markup=False)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve(folder: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def step(store: Path, remark: str, command: str) -> None:
    console.print(f"\n# {remark}", style="dim")
    console.print(f"$ scrapy {command}", style="bold")
    environment = {**os.environ, "CRAWL_DB": str(store), "no_proxy": "127.0.0.1"}
    subprocess.run([sys.executable, "-m", "crawlproj", *shlex.split(command)], env=environment, check=True)


def show_urls(store: Path) -> None:
    console.print("\n# What it remembers is a plain SQLite table, urls.", style="dim")
    table = Table("url", "status_code", "size", "mtime", box=None, pad_edge=False)
    with closing(sqlite3.connect(store)) as connection:
        for row in connection.execute("SELECT url, status_code, size, time(mtime) FROM urls"):
            table.add_row(*("" if cell is None else str(cell) for cell in row))
    console.print(table)


def main() -> None:
    with TemporaryDirectory() as folder, serve(SITE) as url:
        store = Path(folder) / "crawl.db"
        step(store, "The first crawl fetches every page.", f"crawl site -a url={url}")
        step(store, "The second finds that nothing is due.", f"crawl site -a url={url}")
        step(store, "The site is remembered. Revisits are conditional.", "crawl site -a max_age=0")
        show_urls(store)


main()
