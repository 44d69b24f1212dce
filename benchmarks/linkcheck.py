"""Checks the real manuals as folders with `linkcheck` and with lychee, and compares times and findings.

Further folders may be named as arguments. conda-forge has lychee.
"""

import json
import resource
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from benchmarks.manuals import MANUALS
from benchmarks.measuring import PYTHON, cost_of

_EXAMPLES = 8


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def output_of(name: str, command: list[str], exit_for_findings: int) -> str:
    with TemporaryDirectory() as folder:
        before = processor_seconds()
        cost = cost_of(command, Path(folder), exit_for_findings)
        print(f"  {name}: {cost.seconds:.1f} s, {processor_seconds() - before:.1f} s of processor time")
        return Path(folder, "output").read_text()


def ours(root: Path) -> dict[str, str]:
    """Each finding's cause, by its link."""
    command = [*PYTHON, "crawlproj", "linkcheck", "--offline", "--json", str(root)]
    rows = map(json.loads, output_of("linkcheck", command, 4).splitlines())
    return {row["url"]: "unverified: " * row["unverified"] + str(row["error"]) for row in rows}


def lychees(root: Path) -> dict[str, str]:
    """The same. It lists a missing file once for each fragment, which is undone here."""
    options = ["--offline", "--include-fragments", "--no-progress", "--format", "json"]
    report = json.loads(output_of("lychee", ["lychee", *options, "--root-dir", str(root), str(root)], 2))
    found = {}
    for page, errors in report["error_map"].items():
        for error in errors:
            link, cause = unquote(error["url"]).removeprefix("file://"), error["status"]["text"]
            found[link if "fragment" in cause else link.partition("#")[0]] = f"{cause}, in {Path(page).name}"
    return found


def compare(root: Path) -> None:
    print(root)
    own = ours(root)
    if not shutil.which("lychee"):
        print("  lychee is not on the PATH, so nothing is compared")
        return
    other = lychees(root)
    print(f"  found by both: {len(own.keys() & other.keys())}")
    for name, found, by_the_other in (("linkcheck", own, other), ("lychee", other, own)):
        links = sorted(found.keys() - by_the_other.keys())
        print(f"  only by {name}: {len(links)}")
        for link in links[:_EXAMPLES]:
            print(f"    {link.removeprefix(f'{root}/')}: {found[link]}")


if __name__ == "__main__":
    for each in [*MANUALS.values(), *map(Path, sys.argv[1:])]:
        compare(each.resolve())
