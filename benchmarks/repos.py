"""What a cached `use()` costs beside the clone, in a small and a large cache; and `-j 4` against `-j 1`."""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.git_server import GitServer
from benchmarks.measuring import PYTHON, cost_of
from crawlproj.repos import RepoCache
from crawlproj.repos.remotes import parse_remote
from crawlproj.repos.stamps import write_stamp

LATENCY_SECONDS = 0.3


def _milliseconds(cache: RepoCache, url: str) -> float:
    began = time.perf_counter()
    with cache.use(url):
        pass
    return 1000 * (time.perf_counter() - began)


def measure_uses(server: GitServer, folder: Path) -> None:
    cache, url = RepoCache(folder / "cache"), server.publish("app", size=100_000)
    print(f"clone of 100 kB: {_milliseconds(cache, url):.0f} ms")
    for numbers in (range(1, 500), range(500, 5000)):
        # A use looks into no other clone, so these hold no more than a HEAD.
        for remote in (parse_remote(f"{server.origin}/filler/{number}") for number in numbers):
            (cache.disk.path_of(remote.key) / ".git" / "objects").mkdir(parents=True)
            (cache.disk.path_of(remote.key) / ".git" / "HEAD").touch()
            write_stamp(cache.disk.path_of(remote.key))
            cache.disk.index.put(remote.key, remote.url, 100_000, time.time())
            _milliseconds(cache, remote.url)
        print(f"use among {numbers.stop:,}: {median(_milliseconds(cache, url) for _ in range(300)):.2f} ms")


def measure_jobs(server: GitServer, folder: Path) -> None:
    urls = [server.publish(f"team/{number}", size=100_000) for number in range(24)]
    server.latency = LATENCY_SECONDS
    for jobs in ("1", "4"):
        command = [*PYTHON, "crawlproj", "repos", "get", *urls, "-j", jobs, "-s", f"CRAWL_REPOS_DIR={jobs}"]
        print(f"-j {jobs}: {cost_of(command, folder).seconds:.1f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as name, GitServer(Path(name, "served")) as served:
        measure_uses(served, Path(name))
        measure_jobs(served, Path(name))
