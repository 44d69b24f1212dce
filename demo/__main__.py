"""Serves the bundled site on loopback, crawls it, publishes a new release, and shows what changed."""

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


def publish_release(site: Path) -> None:
    console.print("\n# A new release moves the date in every footer, and raises one price.", style="dim")
    for page in site.rglob("*.html"):
        page.write_text(page.read_text().replace("3 May", "10 May").replace("4.50", "4.90"))


def main() -> None:
    with TemporaryDirectory() as folder:
        store, site = Path(folder) / "crawl.db", shutil.copytree(SITE, Path(folder) / "site")
        with serve(site) as url:
            step(store, "The first crawl fetches every page.", f"crawl site -a url={url}")
            step(store, "The site is remembered, and nothing is due yet.", "crawl site")
            publish_release(site)
            step(store, "Check again now, without waiting for tomorrow.", "crawl site -a max_age=0")
        step(store, "All six files differ, but only one page was edited.", "changes")
        step(store, "Search the stored pages. The result has the new price.", "search strong black tea")
    console.print("\n# To do this yourself, follow docs/tutorial.md.", style="dim")


main()
