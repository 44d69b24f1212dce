"""Runs the commands in docs/recipes.md as they are printed."""

import json
import os
import re
import subprocess
import sys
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
    web.replies = {
        "/": Reply("<a href=/a>a</a> <a href=/b>b</a><main>home</main>"),
        "/a": Reply("<main>a</main>"),
        "/b": page(),
    }
    recipe.run("Keep a search", exits=1, prelude="your-indexer() { cat > /dev/null; false; }\n")
    web.replies["/a"] = Reply("<main>edited</main>")
    del web.replies["/b"]
    cli.let_pass("1 day")
    done = recipe.run("Keep a search", prelude="your-indexer() { cat; }\n")
    assert "Changes: 0 new, 1 changed, 1 gone." in done.stderr
    assert sorted(json.loads(line)["kind"] for line in done.stdout.splitlines()) == [
        "changed",
        "gone",
        *["new"] * 3,
    ]
    files = {file.name: file.read_text().split()[-1] for file in (cli.folder / "pages").rglob("*.md")}
    assert files == {"index.md": "home", "a.md": "edited"}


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
