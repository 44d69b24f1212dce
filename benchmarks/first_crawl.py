"""Three real manuals, beside a stock `CrawlSpider` and wget: python -m benchmarks.first_crawl [ROUNDS]"""

import shutil
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import manuals
from benchmarks.measuring import PYTHON, Cost, cost_of

_SCRAPY = [
    "-s",
    "CONCURRENT_REQUESTS_PER_DOMAIN=4",
    "-s",
    "ROBOTSTXT_OBEY=1",
    "-L",
    "ERROR",
    "-a",
    "url={url}",
]
_NO_PORTS = ["-s", "TELNETCONSOLE_ENABLED=0", "-s", "REMOTE_CONTROL_ENABLED=0"]
_CRAWL = [*PYTHON, "crawlproj", "crawl", "site", *_SCRAPY]
_MIRROR = ["--quiet", "--recursive", "--level=inf", "--no-proxy", "{url}"]
_COMMANDS = {
    "stock": [
        *PYTHON,
        "scrapy",
        "runspider",
        str(Path(__file__).with_name("stock_spider.py")),
        *_SCRAPY,
        *_NO_PORTS,
    ],
    "wget": ["wget", "--directory-prefix=wget", *_MIRROR],
    "wget2": ["wget2", "--directory-prefix=wget2", "--max-threads=4", *_MIRROR],
    "first": _CRAWL,
    "refresh": [*_CRAWL, "-a", "max_age=0"],
    "nothing due": _CRAWL,
    "start-up": [*PYTHON, "crawlproj", "crawl", "--help"],
    "workers=2": [*_CRAWL, "-a", "workers=2", "-s", "CRAWL_DB=second.db"],
}
_SERVER_SAID_404 = 8
_RATIOS = [
    ("stock", "first"),
    ("first", "wget"),
    ("first", "wget2"),
    ("refresh", "first"),
    ("first", "workers=2"),
]


def measure_manual(root: Path, rounds: int) -> dict[str, tuple[Cost, int]]:
    """The median time, the highest peak of memory, and the number of requests."""
    costs, requests = defaultdict(list), {}
    for _ in range(rounds):
        with TemporaryDirectory() as folder, manuals.serve(root, Path(folder)) as manual:
            for name, command in _COMMANDS.items():
                words = [word.format(url=manual.url) for word in command]
                costs[name].append(cost_of(words, Path(folder), also_fine=_SERVER_SAID_404))
                requests[name] = len(manual.take_requests())
    return {
        name: (
            Cost(median(run.seconds for run in runs), max(run.peak_megabytes for run in runs)),
            requests[name],
        )
        for name, runs in costs.items()
    }


def main(rounds: int) -> None:
    if not (manuals.are_installed() and shutil.which("wget") and shutil.which("wget2")):
        raise SystemExit(f"First: apt-get install wget wget2 {manuals.PACKAGES}")
    totals: dict[str, float] = defaultdict(float)
    print(f"{'manual':<12}{'crawl':<13}{'requests':>9}{'seconds':>9}{'peak MB':>9}")
    for manual, root in manuals.MANUALS.items():
        for name, (cost, requests) in measure_manual(root, rounds).items():
            totals[name] += cost.seconds
            print(
                f"{manual:<12}{name:<13}{requests:>9}{cost.seconds:>9.2f}{cost.peak_megabytes:>9.0f}",
                flush=True,
            )
    print("In all:", ", ".join(f"{name} {seconds:.1f} s" for name, seconds in totals.items()))
    for slower, faster in _RATIOS:
        print(f"{slower} / {faster}: {totals[slower] / totals[faster]:.2f}")
    beyond = (totals["nothing due"] - totals["start-up"]) / len(manuals.MANUALS)
    print(f"A run with nothing due takes {beyond:.2f} s beyond start-up.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
