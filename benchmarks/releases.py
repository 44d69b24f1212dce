"""Crawls two releases of a static site with no option, and scores what is told and exported.

The reference is a selector for the site's content, which the crawler is not given.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser

from benchmarks.manuals import serve
from benchmarks.measuring import PYTHON, cost_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="the folder of the earlier release")
    parser.add_argument("new", type=Path)
    parser.add_argument("--content", required=True, metavar="CSS", help="the content of a page")
    parser.add_argument("--without", default="script", metavar="CSS", help="parts of that which are frame")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        seconds, changes, texts = _crawl_both(arguments.old, arguments.new, Path(folder))
    old, new = (
        {name: _content(release / name, arguments) for name in texts if (release / name).is_file()}
        for release in (arguments.old, arguments.new)
    )
    edited = {name for name in old.keys() & new.keys() if old[name] != new[name]}
    told = {row["name"] for row in changes if row["kind"] == "changed"}
    overlaps = [_overlap(texts[name], "".join(new[name])) for name in new if new[name]]
    print(f"Pages: {len(new):,}, of which {len(edited)} were edited")
    print(f"Missed: {sorted(edited - told)}\nFalse alarms: {sorted(told - edited)}")
    print("Template:", [row["detail"] for row in changes if row["kind"] == "template"])
    print("Text precision {:.3f}, recall {:.3f}".format(*map(mean, zip(*overlaps, strict=True))))
    print("Seconds: first crawl {:.1f}, next release {:.1f}, export {:.1f}".format(*seconds))


def _crawl_both(old: Path, new: Path, folder: Path) -> tuple[list[float], list[Any], dict[str, str]]:
    """The three times, the second crawl's changes, and the exported text of each HTML file."""
    root, seconds = folder / "site", []

    def run(*arguments: str) -> list[Any]:
        seconds.append(cost_of([*PYTHON, "crawlproj", *arguments], folder).seconds)
        rows = map(json.loads, (folder / "output").read_text().split("\n")[:-1])
        return [
            row | {"name": re.sub("(^|/)$", r"\1index.html", unquote(row["url"][len(site.url) :]))}
            for row in rows
        ]

    # Packages may give both releases' files the same time, and a validator would then hide an edit.
    with serve(root, folder, "etag off; if_modified_since off;") as site:
        for release in (old, new):
            root.unlink(missing_ok=True)
            root.symlink_to(release.resolve())
            run("crawl", "site", "-a", f"url={site.url}index.html", "-a", "max_age=0")
    pages = run("export", "--format", "jsonl", "-")
    texts = {page["name"]: page["text"] for page in pages if page["name"].endswith(".html")}
    return seconds[:3], run("changes", "--json"), texts


def _content(file: Path, arguments: argparse.Namespace) -> list[str]:
    tree = LexborHTMLParser(file.read_text(errors="replace"))
    for node in tree.css(f"script, style, {arguments.without}"):
        node.decompose(recursive=False)
    return [word for node in tree.css(arguments.content) for word in node.text().split()]


def _overlap(exported: str, reference: str) -> tuple[float, float]:
    """Precision and recall, over runs of five characters without spaces."""
    got, wanted = (
        Counter(text[at : at + 5] for at in range(len(text)))
        for text in ("".join(exported.split()), reference)
    )
    shared = (got & wanted).total()
    return shared / max(1, got.total()), shared / wanted.total()


if __name__ == "__main__":
    main()
