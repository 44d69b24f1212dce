"""Times the reports on a large store: python -m benchmarks.reports [PAGES]"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.large_store import LINKS_A_PAGE, LONG_PAGES, url_of
from benchmarks.measuring import PYTHON, cost_of

_COMMANDS = {
    "changes": "changes",
    "changes, the whole log": "changes --since 1d --json",
    "changes, a new cursor": "changes --cursor benchmark --json",
    "diff": f"diff {url_of(100)}",
    "show": f"show {url_of(100)}",
    "status": "status",
    **{f"links --{which}": f"links --{which} --json" for which in ("broken", "orphans", "redirects")},
    **{f"diff of 5 MB, {how}": f"diff {url}" for how, url in LONG_PAGES.items()},
    **{f"export {form}": f"export --format {form} {form}" for form in ("jsonl", "csv", "warc", "markdown")},
    "prune": "prune",
}


def main(pages: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        filling = cost_of([*PYTHON, "benchmarks.large_store", str(pages)], folder)
        megabytes = (folder / "crawl.db").stat().st_size / 1e6
        print(
            f"{pages:,} pages of {LINKS_A_PAGE} links: {megabytes:.0f} MB, written in {filling.seconds:.0f} s"
        )
        start_up = min(cost_of([*PYTHON, "crawlproj", "status", "--help"], folder) for _ in range(3))
        print(
            f"Start-up takes {start_up.seconds:.2f} s and {start_up.peak_megabytes:.0f} MB. Beyond that time:"
        )
        for label, command in _COMMANDS.items():
            cost = cost_of([*PYTHON, "crawlproj", *command.split()], folder)
            print(
                f"{label:<28}{cost.seconds - start_up.seconds:>7.2f} s{cost.peak_megabytes:>6.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
