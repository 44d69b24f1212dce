"""`scrapy serve`: its idle cost, how punctual it is with 1,000 pages, and its growth over many rounds."""

import argparse
import asyncio
import os
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.manuals import free_port
from benchmarks.measuring import PYTHON, ROOT
from crawlproj.sites.managing import add_site, named_site, update_sites
from crawlproj.sites.options import Job
from crawlproj.sites.planner import Planner
from crawlproj.store.opening import open_store

HOSTS = [f"127.3.0.{number}" for number in range(1, 101)]
visits: defaultdict[bytes, list[float]] = defaultdict(list)


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while request := await reader.readuntil(b"\r\n\r\n"):
            path = request.split()[1]
            status, body = (304, "") if b"If-None-Match" in request else (200, f"<p>Tea {path.decode()}</p>")
            if path != b"/robots.txt":
                visits[path].append(time.monotonic())
            head = (
                f'HTTP/1.1 {status} -\r\nETag: "1"\r\nContent-Type: text/html\r\nContent-Length: {len(body)}'
            )
            writer.write(f"{head}\r\n\r\n{body}".encode())
    writer.close()


async def _serve(port: int) -> None:
    await (await asyncio.start_server(_answer, HOSTS, port)).serve_forever()


def _fill(folder: Path, urls: list[str], max_age: float, *, as_list: bool) -> None:
    (folder / "pages.txt").write_text("\n".join(urls))
    named = [{"urls": folder / "pages.txt"}] if as_list else [{"url": url, "max_depth": 0} for url in urls]
    with closing(open_store(folder / "crawl.db")) as db, db.transaction():
        planner = Planner(db)
        for options in named:
            site = named_site(job := Job.read({**options, "max_age": max_age}))
            assert site
            update_sites(db, planner, {add_site(db, site): site}, job)


@contextmanager
def _service(urls: list[str], max_age: float, *, as_list: bool = False) -> Iterator[tuple[int, Path]]:
    """Yields the process id of a service that has visited each of these pages once, and its store."""
    visits.clear()
    with TemporaryDirectory() as name:
        _fill(folder := Path(name), urls, max_age, as_list=as_list)
        environment = {**os.environ, "PYTHONPATH": str(ROOT), "CRAWL_DB": str(folder / "crawl.db")}
        command = [*PYTHON, "crawlproj", "serve", "--port", "0", "--logfile", "log", "-L", "NOTICE"]
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as service:
            try:
                while len(visits) < len(urls) and service.poll() is None:
                    time.sleep(0.1)
                yield service.pid, folder / "crawl.db"
            finally:
                service.terminate()


def _family(pid: int) -> list[int]:
    """A process with all its descendants."""
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += listing.read_text().split()
    return [pid, *(each for child in children for each in _family(int(child)))]


def _processor_seconds(pid: int) -> float:
    """Of a process and its descendants, living or not."""
    ticks = 0
    for each in _family(pid):
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{each}/stat").read_text().rpartition(") ")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _count(store: Path, query: str) -> int:
    with closing(open_store(store)) as db:
        return int(db.value(query))


def measure_idling(urls: list[str], seconds: float) -> None:
    with _service(urls, 86400) as (pid, _):
        while len(_family(pid)) > 3:  # The service, the fork server and Python's resource tracker stay.
            time.sleep(1)
        time.sleep(5)
        before = _processor_seconds(pid)
        time.sleep(seconds)
        print(f"idle with {len(urls):,} sites: {(_processor_seconds(pid) - before) / seconds:.2%} of a core")


def measure_lateness(urls: list[str], max_age: float, *, as_list: bool) -> None:
    with _service(urls, max_age, as_list=as_list) as (pid, store):
        began, before = time.monotonic(), _processor_seconds(pid)
        while min(map(len, visits.values())) < 3 and time.monotonic() - began < 4 * max_age:
            time.sleep(0.5)
        share = (_processor_seconds(pid) - before) / (time.monotonic() - began)
        gaps = sorted(later - earlier for times in visits.values() for earlier, later in pairwise(times))
        print(
            f"{len(urls):,} pages as {'one list' if as_list else 'sites'} at {max_age:.0f} s: {len(gaps):,} "
            f"revisits after {gaps[0]:.1f} to {gaps[-1]:.1f} s (median {gaps[len(gaps) // 2]:.1f}), "
            f"{_count(store, 'SELECT max(run_id) FROM runs')} runs, {share:.1%} of a core"
        )


def measure_growth(urls: list[str], rounds: int) -> None:
    with _service(urls, 1) as (pid, store):
        for done in (rounds * fifth // 5 for fifth in range(1, 6)):
            while min(map(len, visits.values())) < done:
                time.sleep(0.1)
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            print(
                f"after {done:,} rounds: {pages * os.sysconf('SC_PAGESIZE') / 2**20:.1f} MB, "
                f"{len(list(Path(f'/proc/{pid}/fd').iterdir()))} open files, "
                f"{_count(store, 'SELECT count(*) FROM runs')} rows of runs"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["idle", "list", "sites", "growth"])
    parser.add_argument("--max-age", type=float, default=300, help="seconds, for list and sites")
    parser.add_argument("--idle", type=float, default=120, help="seconds to measure")
    parser.add_argument("--rounds", type=int, default=2000, help="each takes about three seconds")
    options, port = parser.parse_args(), free_port()
    threading.Thread(target=asyncio.run, args=(_serve(port),), daemon=True).start()
    urls = [f"http://{HOSTS[number % len(HOSTS)]}:{port}/{number}" for number in range(1000)]
    for part in options.parts:
        if part == "idle":
            measure_idling(urls, options.idle)
        elif part == "growth":
            measure_growth(urls[:10], options.rounds)
        else:
            measure_lateness(urls, options.max_age, as_list=part == "list")


if __name__ == "__main__":
    main()
