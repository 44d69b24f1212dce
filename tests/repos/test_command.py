"""`scrapy repos`, and the example of the pipeline."""

import json
from pathlib import Path

from tests.support import ROOT
from tests.support.web import page


def test_get_list_prune_and_forget(cli, cache, server):
    one, two, dead = server.publish("one"), server.publish("two"), f"{server.origin}/none"
    rows = [
        "Our repositories",
        "",
        "Name;URL",
        f"a;{two.replace('//', '//token@')}.git",
        "b;ext::sh",
        f"c;{dead}",
    ]
    (cli.folder / "list.csv").write_text("\r\n".join([*rows, f"d;{one}/"]), encoding="utf-8-sig")
    done = cli.run("repos", "get", one, "--from", "list.csv", "-j", "2", exits=3)
    paths = dict(line.split("\t") for line in done.stdout.splitlines())
    assert {url: Path(path, "NAME").read_text() for url, path in paths.items()} == {
        one: "one",
        f"{one}/": "one",
        f"{two}.git": "two",
    }
    skipped, failed = done.stderr.splitlines()
    assert ("line 5" in skipped, failed) == (True, f"Error: cannot get {dead}: it does not exist")
    listed = map(json.loads, cli.run("repos", "list", "--json").stdout.splitlines())
    assert [(row["uses"], row["error"]) for row in listed] == [
        (2, None),
        (1, None),
        (None, "it does not exist"),
    ]
    with cache.use(two):
        assert "in use" in cli.run("repos", "forget", two, exits=3).stderr
        assert "Removed 1 clone" in cli.run("repos", "prune", "-s", "CRAWL_REPOS_MAX_SIZE=1kB").stdout
    for url in (two, dead):
        cli.run("repos", "forget", url)
    assert cli.run("repos", "list").stdout == ""


def test_bad_usage_gets_one_line_and_makes_no_cache(cli, cache):
    for arguments in (
        "get",
        "get --upload-pack=x",
        "list -j 2",
        "list -s CRAWL_REPOS_MAX_SIZE=lots",
        "forget a.b/c",
    ):
        assert len(cli.run("repos", *arguments.split(), exits=2).stderr.splitlines()) == 1
    assert not cache.folder.exists()


def test_the_example_spider(cli, cache, server, web):
    url = server.publish("app")
    web.replies["/"] = page(f"{url}.git", f"{server.origin}/none.git", f"file://{server.root}/app/.git")
    cli.run("runspider", ROOT / "examples/repos/authors.py", "-a", f"url={web.home}", "-O", "out.jsonl")
    items = map(json.loads, (cli.folder / "out.jsonl").read_text().splitlines())
    assert sorted((item["commits"], bool(item["repo_path"])) for item in items) == [
        (0, False),
        (0, False),
        (1, True),
    ]
    assert cache.disk.is_idle(cache.disk.index.clones()[0].key)
