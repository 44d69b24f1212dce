"""Runs the guides in docs/recipes.md as they are printed, and compares the output that they show."""

import json
import os
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.feeds import Hook, rss
from tests.support.history import pdf
from tests.support.transcripts import Terminal, blocks
from tests.support.web import Reply, page

guide = partial(blocks, "docs/recipes.md")


@pytest.fixture
def terminal(cli, web):
    return Terminal(cli, {"https://example.org/": web.home, "/home/me/tea": str(cli.folder)})


def run_nightly_job(terminal, exits=0, prelude=""):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = terminal.cli.env | {"PATH": path, "SCRAPY_SETTINGS_MODULE": "crawlproj.settings"}
    script = ["bash", "-ec", prelude + terminal.localised(*guide("sh", "Keep a search index fresh"))]
    done = subprocess.run(
        script, cwd=terminal.cli.folder, env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == exits, done.stderr
    return done


def test_keep_a_search_index_fresh(terminal, cli, web):
    from qdrant_client import QdrantClient

    def tea(minutes):
        return Reply(f"<h1>Assam</h1><p>Malty.<h2 id=brew>Brewing</h2><p>Steep for {minutes} minutes.")

    (cli.folder / "examples").symlink_to(ROOT / "examples")
    web.replies = {"/": page("/a", "/b"), "/a": tea("four"), "/b": Reply("<p>Sencha")}
    run_nightly_job(terminal)
    web.replies["/a"] = tea("five")
    del web.replies["/b"]
    cli.let_pass("1 day")
    assert "Exported 2 rows" in run_nightly_job(terminal, exits=1, prelude="python() { false; }\n").stderr
    assert "Exported 0 rows" in run_nightly_job(terminal).stderr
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


def test_watch_pages_and_pdfs(terminal, cli, web):
    def publish(price, day, fee=3):
        web.replies = {
            "/prices": Reply(f"<h1>Day {day}</h1><div id=price-list>Tea {price}<p class=updated>{day}</div>"),
            "/news": Reply(f"<a href=old>Old news</a><a href=//127.0.0.2/>Home</a><script>{day}</script>"),
            "/terms.pdf": Reply(pdf(f"Pay {fee}", note=day), headers={"Content-Type": "application/pdf"}),
        }

    (cli.folder / "watch.csv").write_text(terminal.localised(*guide("csv", "Watch pages and PDFs")))
    first, later = guide("console", "Watch pages and PDFs")
    publish(3, "Monday")
    terminal.play(first)
    publish(4, "Friday")
    terminal.play(later)
    publish(4, "Sunday", fee=4)
    cli.crawl(max_age=0)
    assert "-Pay 3\n+Pay 4\n" in cli.run("changes", "--diff").stdout


def test_check_links_in_ci(terminal, web):
    web.replies = {"/": page(text="<img src=logo.png alt=Logo>")}
    terminal.play(*guide("console", "Check links in CI"), exits=4)


def test_make_your_own_spider_incremental(terminal, cli, web):
    def tea(name, price):
        return Reply(f"<h1>{name}</h1><p class=price>{price}")

    setting, spider = guide("python", "Make your own spider incremental")
    (cli.folder / "scrapy.cfg").write_text("[settings]\ndefault = shop_settings")
    (cli.folder / "shop_settings.py").write_text(f"SPIDER_MODULES = ['shop_spider']\n{setting}")
    (cli.folder / "shop_spider.py").write_text(terminal.localised(spider))
    first, later = guide("console", "Make your own spider incremental")
    web.replies = {"/": page("assam", "uva"), "/assam": tea("Assam", "4.50"), "/uva": tea("Uva", "6.00")}
    terminal.play(first)
    web.replies["/assam"] = tea("Assam", "4.90")
    terminal.play(later)


def test_follow_feeds(terminal, web, elsewhere):
    hook = Hook(elsewhere, "/news")
    terminal.names["hooks.example.org"] = elsewhere.origin.removeprefix("http://")
    first, later = guide("console", "Follow feeds")
    web.replies["/feed.xml"] = rss("old")
    terminal.play(first)
    web.replies["/feed.xml"] = rss("new", "old")
    terminal.play(later)
    assert hook.titles() == ["new"]
