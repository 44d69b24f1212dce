"""A site to Markdown, again unchanged, and again after a release, beside wget and then trafilatura."""

import argparse
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.manuals import serve
from benchmarks.measuring import PYTHON, cost_of

# Each job, with the release that is served and that release's age in days.
_JOBS = [("first", "old", 2), ("unchanged", "old", 2), ("release", "new", 1)]
_SERVER_SAID_404 = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="+", type=Path, help="folders that each hold `old` and `new`")
    parser.add_argument("--trafilatura", type=Path, help="its path; without it, only crawlproj is timed")
    arguments = parser.parse_args()
    tools = {"crawlproj": _OUR_STEPS}
    if arguments.trafilatura:
        tools["peer"] = _peer_steps(str(arguments.trafilatura.absolute()))
    totals: dict[tuple[str, str], float] = defaultdict(float)
    print(f"{'site':<12}{'tool':<11}{'job':<11}{'fetch':>7}{'convert':>9}{'requests':>10}{'files':>7}")
    for site in arguments.sites:
        for tool, steps in tools.items():
            for job, (fetch, convert), requests, files in _measure(site, steps):
                totals[job, tool] += fetch + convert
                figures = f"{fetch:>7.2f}{convert:>9.2f}{requests:>10}{files:>7}"
                print(f"{site.name:<12}{tool:<11}{job:<11}{figures}", flush=True)
    for job, _, _ in _JOBS:
        ours, theirs = totals[job, "crawlproj"], totals[job, "peer"]
        beside = f", against {theirs:.1f} s: {theirs / ours:.1f} times as fast" if theirs else ""
        print(f"{job}: {ours:.1f} s{beside}")


_OUR_STEPS = [
    [*PYTHON, "crawlproj", "crawl", "site", "-a", "url={root}index.html", "-a", "max_age=0"],
    [*PYTHON, "crawlproj", "export", "--format", "markdown", "markdown"],
]


def _peer_steps(trafilatura: str) -> list[list[str]]:
    """wget asks only for pages, and only for newer ones. trafilatura converts them all each time."""
    # It follows no link from a page that gave a 304, and would follow Django's links to other local ports.
    mirror = [
        "--mirror",
        "--no-if-modified-since",
        r"--accept-regex=^{root}.*\.html$",
        "--directory-prefix=html",
    ]
    return [
        ["wget", "--quiet", "--no-proxy", *mirror, "{root}index.html"],
        [trafilatura, "--markdown", "--parallel", "2", "--input-dir", "html", "--output-dir", "markdown"],
    ]


def _measure(site: Path, steps: list[list[str]]) -> Iterator[tuple[str, list[float], int, int]]:
    """Each job with the seconds of its steps, its requests, and the files in the output after it."""
    started = time.time()
    with TemporaryDirectory() as name, serve(Path(name, "site"), Path(name)) as served:
        folder = Path(name)
        commands = [[word.format(root=served.url) for word in step] for step in steps]
        for job, release, days in _JOBS:
            _publish(site / release, folder / "site", started - days * 86_400)
            seconds = [cost_of(command, folder, also_fine=_SERVER_SAID_404).seconds for command in commands]
            files = sum(path.is_file() for path in (folder / "markdown").rglob("*"))
            yield job, seconds, len(served.take_requests()), files


def _publish(release: Path, root: Path, modified: float) -> None:
    """Packages may give both releases' files the same time, so each file gets its release's."""
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(release, root, ignore_dangling_symlinks=True)
    for path in root.rglob("*"):
        os.utime(path, (modified, modified))


if __name__ == "__main__":
    main()
