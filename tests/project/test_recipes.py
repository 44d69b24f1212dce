"""Runs the commands in docs/recipes.md as they are printed."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.history import pdf
from tests.support.web import Reply, page


class Recipe:
    def __init__(self, cli, web):
        self._cli, self._web = cli, web

    def block(self, title, language):
        section = (ROOT / "docs" / "recipes.md").read_text().split(f"## {title}")[1]
        return re.search(rf"```{language}\n(.*?)```", section, re.S)[1].replace(
            "https://example.org/", self._web.home
        )

    def run(self, title, exits=0, prelude=""):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = self._cli.env | {"PATH": path, "SCRAPY_SETTINGS_MODULE": "crawlproj.settings"}
        script = ["bash", "-ec", prelude + self.block(title, "sh")]
        done = subprocess.run(
            script, cwd=self._cli.folder, env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == exits, done.stderr
        return done


@pytest.fixture
def recipe(cli, web):
    return Recipe(cli, web)


def test_keep_a_search_index_fresh(recipe, cli, web):
    from qdrant_client import QdrantClient

    def tea(minutes):
        return Reply(f"<h1>Assam</h1><p>Malty.<h2 id=brew>Brewing</h2><p>Steep for {minutes} minutes.")

    (cli.folder / "examples").symlink_to(ROOT / "examples")
    web.replies = {"/": page("/a", "/b"), "/a": tea("four"), "/b": Reply("<p>Sencha")}
    recipe.run("Keep a search")
    web.replies["/a"] = tea("five")
    del web.replies["/b"]
    cli.let_pass("1 day")
    assert "Exported 2 rows" in recipe.run("Keep a search", exits=1, prelude="python() { false; }\n").stderr
    assert "Exported 0 rows" in recipe.run("Keep a search").stderr
    with closing(QdrantClient(path=str(cli.folder / "index"))) as client:
        indexed = {point.id: point.payload for point in client.scroll("sections")[0]}
    rows = map(
        json.loads,
        cli.run("export", "--format", "jsonl", "--sections", "--no-links", "-").stdout.splitlines(),
    )
    assert indexed == {row["id"]: row for row in rows}
    assert {row["url"]: row["markdown"] for row in indexed.values() if row["page"] != web.home} == {
        web / "a": "# Assam\n\nMalty.",
        web / "a#brew": "## Brewing\n\nSteep for five minutes.",
    }


def test_watch_pages_and_pdfs(recipe, cli, web):
    def publish(price, day):
        web.replies = {
            "/prices": Reply(f"<h1>Day {day}</h1><div id=price-list>Tea {price}<p class=updated>{day}</div>"),
            "/news": Reply(f"<p>Nothing new<script>{day}</script>"),
            "/terms.pdf": Reply(pdf(f"Pay {price}", note=day), headers={"Content-Type": "application/pdf"}),
        }
        return recipe.run("Watch pages").stdout.splitlines()

    (cli.folder / "watch.csv").write_text(recipe.block("Watch pages", "csv"))
    assert [line.split()[0] for line in publish(3, "Monday")] == ["new"] * 3
    assert publish(3, "Tuesday") == []
    edits = {line for line in publish(4, "Friday") if re.match(r"[+-]\w", line)}
    assert edits == {"-Tea 3", "+Tea 4", "-Pay 3", "+Pay 4"}


def test_check_links_in_ci(recipe, web, elsewhere):
    web.replies = {"/": page(elsewhere / "walled", elsewhere / "dead", text="<img src=logo.png>")}
    elsewhere.replies = {"/walled": Reply(status=403)}
    assert recipe.run("Check a site", exits=4).stdout.splitlines() == [
        f"404\t{web / 'logo.png'}\t{web.home}\t",
        f"404\t{elsewhere / 'dead'}\t{web.home}\t",
        f"unverified\t{elsewhere / 'walled'}\t{web.home}\tanswers 403",
    ]
    web.replies = {"/": page(elsewhere / "walled")}
    recipe.run("Check a site")
