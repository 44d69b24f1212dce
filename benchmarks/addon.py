"""What the add-on costs Scrapy's own `CrawlSpider`, on a real manual and on small generated pages."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.generated import tree_locations
from benchmarks.manuals import MANUALS, serve
from benchmarks.measuring import PYTHON, ROOT, cost_of

ROUNDS = 3
_ADDON = ["-s", 'ADDONS={"crawlproj.addon.Addon": 100}']
_QUIET = ["-L", "WARNING", "-s", "REMOTE_CONTROL_ENABLED=0", "-s", "TELNETCONSOLE_ENABLED=0"]


def measure(name: str, root: Path, locations: str = "") -> None:
    rounds = []
    for _ in range(ROUNDS):
        with TemporaryDirectory() as folder, serve(root, Path(folder), locations) as site:
            spider = str(ROOT / "benchmarks" / "stock_spider.py")
            stock = [
                *PYTHON,
                "scrapy",
                "runspider",
                spider,
                "-a",
                f"url={site.url}",
                "-O",
                "items.jsonl",
                *_QUIET,
            ]
            rounds.append(
                [cost_of(run, Path(folder)).seconds for run in (stock, stock + _ADDON, stock + _ADDON)]
            )
    without, first, second = map(median, zip(*rounds, strict=True))
    print(f"{name}: {without:.1f} s without it, {first:.1f} s with it, {second:.1f} s the next time")


if __name__ == "__main__":
    measure("PostgreSQL manual", MANUALS["postgresql"])
    measure("1,112 generated pages", MANUALS["postgresql"], tree_locations(1))
