"""Crawls three real manuals beside a stock `CrawlSpider`: python -m benchmarks.first_crawl [ROUNDS]"""

import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import manuals
from benchmarks.measuring import cost_of

_HERE = Path(__file__).parent
_SAME_FOR_BOTH = ["-s", "CONCURRENT_REQUESTS_PER_DOMAIN=4", "-s", "ROBOTSTXT_OBEY=1", "-L", "ERROR"]
_NO_PORTS = ["-s", "TELNETCONSOLE_ENABLED=0", "-s", "REMOTE_CONTROL_ENABLED=0"]
_COMMANDS = {
    "stock": ["scrapy", "runspider", str(_HERE / "stock_spider.py"), *_NO_PORTS],
    "first": ["crawlproj", "crawl", "site"],
    "nothing due": ["crawlproj", "crawl", "site"],
    "max_age=0": ["crawlproj", "crawl", "site", "-a", "max_age=0"],
}


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_megabytes: float
    requests: int


def measure(command: list[str], manual: manuals.ServedManual, folder: Path) -> Measurement:
    cost = cost_of([*command, "-a", f"url={manual.url}", *_SAME_FOR_BOTH], folder)
    return Measurement(*cost, len(manual.take_requests()))


def measure_manual(root: Path, rounds: int) -> dict[str, Measurement]:
    found = defaultdict(list)
    for _ in range(rounds):
        with TemporaryDirectory() as folder, manuals.serve(root, Path(folder)) as manual:
            for name, command in _COMMANDS.items():
                found[name].append(measure(command, manual, Path(folder)))
    return {
        name: Measurement(
            median(run.seconds for run in runs), max(run.peak_megabytes for run in runs), runs[0].requests
        )
        for name, runs in found.items()
    }


def main(rounds: int) -> None:
    if not manuals.are_installed():
        raise SystemExit(f"First: apt-get install {manuals.PACKAGES}")
    totals: dict[str, float] = defaultdict(float)
    print(f"{'manual':<12}{'crawl':<13}{'requests':>9}{'seconds':>9}{'peak MB':>9}")
    for manual, root in manuals.MANUALS.items():
        for name, found in measure_manual(root, rounds).items():
            totals[name] += found.seconds
            print(
                f"{manual:<12}{name:<13}{found.requests:>9}{found.seconds:>9.1f}{found.peak_megabytes:>9.0f}"
            )
    stock, first = totals["stock"], totals["first"]
    print(f"In all: stock {stock:.1f} s, first crawl {first:.1f} s, {stock / first:.1f} times as fast.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
