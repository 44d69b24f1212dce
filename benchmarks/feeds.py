"""Polling 1,000 unchanged feeds on 100 hosts, and a watcher's memory over 100 rounds."""

import asyncio
import os
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.manuals import free_port
from benchmarks.measuring import PYTHON, cost_of
from crawlproj.feeds.opml import Outline, opml_of

HOSTS = [f"127.2.0.{number}" for number in range(1, 101)]
_ITEMS = "".join(f"<item><title>Story {n}</title><link>/{n}</link></item>" for n in range(20))
_FEED = f'<rss version="2.0"><channel><title>News</title>{_ITEMS}</channel></rss>'
_COMMAND = [*PYTHON, "crawlproj"]
polls: Counter[str] = Counter()


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while request := await reader.readuntil(b"\r\n\r\n"):
            is_feed = not request.startswith(b"GET /robots.txt")
            status, body = (304, "") if b"If-None-Match" in request else (200, _FEED * is_feed)
            polls[str(status)] += is_feed
            writer.write(
                f'HTTP/1.1 {status} -\r\nETag: "1"\r\nContent-Length: {len(body)}\r\n\r\n{body}'.encode()
            )
    writer.close()


async def _serve(port: int) -> None:
    await (await asyncio.start_server(_answer, HOSTS, port)).serve_forever()


def _fill(folder: Path, port: int, feeds_a_host: int, interval: str) -> None:
    urls = (f"http://{host}:{port}/{number}" for host in HOSTS for number in range(feeds_a_host))
    (folder / "feeds.opml").write_bytes(opml_of(Outline(url, interval=interval) for url in urls))
    cost_of([*_COMMAND, "feeds", "import", "feeds.opml"], folder)


def measure_polls(folder: Path, port: int) -> None:
    _fill(folder, port, 10, "1h")
    for name in ("first poll", "unchanged"):
        polls.clear()
        cost_of([*_COMMAND, "feeds", "refresh"], folder)
        cost = cost_of([*_COMMAND, "crawl", "feeds"], folder)
        print(f"{name}: {cost.seconds:.1f} s, {cost.peak_megabytes:.0f} MB, answers {dict(+polls)}")


def measure_watcher(folder: Path, port: int) -> None:
    _fill(folder, port, 1, "1s")
    polls.clear()
    environment = {**os.environ, "CRAWL_DB": str(folder / "crawl.db")}
    with subprocess.Popen([*_COMMAND, "crawl", "feeds", "-a", "watch=1"], env=environment) as watcher:
        for rounds in (10, 25, 50, 75, 100):
            while polls.total() < rounds * len(HOSTS) and watcher.poll() is None:
                time.sleep(0.1)
            pages = int(Path(f"/proc/{watcher.pid}/statm").read_text().split()[1])
            megabytes = pages * os.sysconf("SC_PAGESIZE") / 2**20
            print(f"after {rounds} rounds of {len(HOSTS)} feeds: {megabytes:.0f} MB")
        watcher.kill()


def main() -> None:
    port = free_port()
    threading.Thread(target=asyncio.run, args=[_serve(port)], daemon=True).start()
    for measure in (measure_polls, measure_watcher):
        with TemporaryDirectory() as folder:
            measure(Path(folder), port)


if __name__ == "__main__":
    main()
