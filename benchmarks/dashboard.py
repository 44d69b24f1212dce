"""Times each view on a store of 100,000 pages, and a crawl with and without a home page open."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.generated import tree_locations
from benchmarks.manuals import serve
from benchmarks.measuring import PYTHON, cost_of

_VIEWS = """/ /sites/1 /changes /changes?q=nowhere /changes?kind=gone /changes?skip=99000
    /changes/100000 /changes.atom /pages /pages?q=nowhere /pages?state=redirecting /pages/5000
    /pages/5000/source /links /links?skip=900 /links?kind=redirects /feeds /results
    /metrics /api/sites /api/runs /api/changes /api/pages /api/links /pages/2"""
_TOKEN = "the-token-of-the-benchmark"


@contextmanager
def dashboard(folder: Path) -> Iterator[str]:
    command = [*PYTHON, "crawlproj", "dashboard", "--port", "0"]
    environment = {**os.environ, "CRAWL_DB": str(folder / "crawl.db"), "CRAWL_DASHBOARD_TOKEN": _TOKEN}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip().removesuffix("/")
        finally:
            server.kill()


def seconds_for(url: str) -> float:
    began = time.perf_counter()
    with build_opener(ProxyHandler({})).open(
        Request(url, headers={"Authorization": f"Bearer {_TOKEN}"})
    ) as answer:
        answer.read()
    return time.perf_counter() - began


def measure_views(origin: str) -> None:
    """The last is a page of 5 MB."""
    for path in _VIEWS.split():
        print(f"{path:<45}{1000 * median(seconds_for(origin + path) for _ in range(5)):>6.0f} ms")


def measure_crawl(origin: str, folder: Path) -> None:
    is_watched = threading.Event()
    threading.Thread(target=_watch, args=(origin, is_watched), daemon=True).start()
    with serve(folder, folder, tree_locations(5)) as site:
        crawl = [*PYTHON, "crawlproj", "crawl", "site", "-a", f"url={site.url}", "-a", "max_age=0"]
        cost_of(crawl, folder)
        times: dict[bool, list[float]] = {False: [], True: []}
        for watched in (False, True, True, False) * 2:
            is_watched.set() if watched else is_watched.clear()
            times[watched].append(cost_of(crawl, folder).seconds)
        is_watched.clear()
    print(f"A crawl of 5,556 pages: {median(times[False]):.1f} s alone, {median(times[True]):.1f} s watched")


def _watch(origin: str, is_watched: threading.Event) -> None:
    """At the pace of `live.js`."""
    while is_watched.wait():
        time.sleep(max(1, 10 * seconds_for(f"{origin}/")))


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        cost_of([*PYTHON, "benchmarks.large_store", "100000"], Path(name))
        with dashboard(Path(name)) as address:
            measure_views(address)
            measure_crawl(address, Path(name))
