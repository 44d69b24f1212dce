"""Serves the bundled site on loopback, crawls it, edits it, and shows what changed."""

import os
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console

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


def edit(site: Path) -> None:
    console.print("\n# Meanwhile, one tea gets dearer and another is withdrawn.", style="dim")
    assam = site / "teas" / "assam.html"
    assam.write_text(assam.read_text().replace("4.50", "4.90"))
    (site / "teas" / "rooibos.html").unlink()


def main() -> None:
    with TemporaryDirectory() as folder:
        store, site = Path(folder) / "crawl.db", shutil.copytree(SITE, Path(folder) / "site")
        with serve(site) as url:
            step(store, "The first crawl fetches every page.", f"crawl site -a url={url}")
            step(store, "The site is remembered, and nothing is due yet.", "crawl site")
            edit(site)
            step(store, "Check again now. Unchanged pages are not downloaded.", "crawl site -a max_age=0")
        step(store, "Which links are broken?", "links --broken")
        step(store, "What changed?", "changes")
        step(store, "And how?", f"diff {url}teas/assam.html")


main()
