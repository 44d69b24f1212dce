"""The dashboard over plain HTTP."""

import csv
import json
import re
from base64 import b64encode
from html import unescape
from xml.etree import ElementTree

from tests.support.feeds import rss
from tests.support.history import HOME
from tests.support.web import Reply


def test_every_view_of_a_store_answers_and_shows_no_secret(dashboard, cli, web, history):
    pages = {str(number): f"<p>Page {number}" for number in range(60)}
    history.run(
        {"": "<p>Tea costs 3", **pages, "dead_1": 404, "%C3%9Cber": 404, "dead%": 403},
        links=[*pages, "%C3%9Cber", "dead_1", "dead%"],
    )
    history.run({"": "<p>Tea costs 4 \x01<b>&lt;i&gt;", "1": 404})
    web.replies = {"/feed?token=hunter2": rss("a"), "/": Reply("<h2>=1+1</h2><h2>&lt;i&gt;</h2>")}
    cli.run(
        "feeds",
        "add",
        web.home.replace("//", "//ann:hunter2@") + "feed?token=hunter2",
        "--notify",
        "json://hunter2@127.0.0.1:1",
    )
    cli.run("launch", f"GetPage url={web.home} ! Record each=h2 text=h2 ! SaveResult project=a/b")
    cli.sql("UPDATE urls SET ctime = 'infinity' WHERE url = ?", HOME)
    board = dashboard()

    seen, waiting = set(), ["/"]
    while waiting:
        if (path := waiting.pop()) not in seen and not re.search(r"/(changes|pages)/([1-5]\d|[4-9])\b", path):
            seen.add(path)
            text = board.text(path)
            assert "hunter2" not in text
            assert "<i>" not in text or path.startswith(("/results.", "/pages/1/source"))
            waiting += map(unescape, re.findall(r'href="(/[^"]*)"', text))
    assert {"/sites/1", "/pages/1", "/pages/1/source?version=2", "/results.csv?spider=a%2Fb"} <= seen

    def listed(path):
        return re.findall(rf'href="/\w+/\d+" dir="auto">{HOME}(.*?)<', board.text(path))

    assert listed("/pages?q=DEAD_") == ["dead_1"]
    assert sorted(listed("/pages?state=failing")) == ["1", "dead%", "dead_1", "Über"]
    assert listed("/pages?q=%C3%BCber") == ["Über"]
    assert listed("/changes?kind=gone&site=1") == ["1"]
    older = unescape(re.search(r'href="([^"]*)" rel="next"', board.text("/changes"))[1])
    assert (len(listed("/changes")), len(listed(older))) == (50, 16)
    assert "dead%" in board.text("/links?kind=unverified")
    assert "dead%" not in board.text("/links")
    atom = ElementTree.fromstring(board.text("/changes.atom?kind=changed"))
    assert [line.text for line in atom.iterfind(".//{*}p")] == ["-Tea costs 3", "+Tea costs 4 <i>"]
    assert [row["text"] for row in csv.DictReader(board.text("/results.csv").splitlines())] == [
        "'=1+1",
        "<i>",
    ]
    assert json.loads(board.text("/results.jsonl").splitlines()[0])["result"] == {"text": "=1+1"}

    unknown = """/sites/2 /changes/0 /changes/999 /pages/x /pages/1?from=9
        /pages/99999999999999999999999 /links?site=7 /changes?kind=x /results?spider=x
        /results.xls /static/..%2fserver.py /pages/%00"""
    assert {board.ask(path).status for path in unknown.split()} == {404}
    assert (board.ask("/", "POST").status, board.ask("/pages?q=%00%ff'").status) == (405, 200)


def test_an_empty_store_says_which_command_to_run(dashboard, cli):
    assert "there is no store" in cli.run("dashboard", exits=1).stderr
    (cli.folder / "none.opml").write_text("<opml/>")
    cli.run("feeds", "import", "none.opml")
    board = dashboard()
    for path in ("/", "/changes", "/pages", "/links", "/feeds", "/results"):
        assert "<code>crawlproj " in board.text(path)
    assert cli.run("dashboard", "--port", board.port, exits=1).stderr.endswith("Address already in use\n")
    cli.env["CRAWL_DASHBOARD_TOKEN"] = "short"
    assert "CRAWL_DASHBOARD_TOKEN" in cli.run("dashboard", "--host", "0.0.0.0", exits=2).stderr
    cli.store.unlink()
    assert board.ask("/").status == 503


def test_a_foreign_host_and_a_wrong_token_are_refused(dashboard, cli, web):
    cli.crawl(web.home)
    token = cli.env["CRAWL_DASHBOARD_TOKEN"] = "sixteen characters"
    board, basic = (
        dashboard("--allow-host", "crawl.test"),
        "Basic " + b64encode(f"ann:{token}".encode()).decode(),
    )
    offers = ("", "Basic \xff", "Bearer guess", f"Bearer {token}", basic)
    assert [board.ask("/", Authorization=offer).status for offer in offers] == [401, 401, 401, 200, 200]
    hosts = ("evil.test", "localhost.evil.test", "10.0.0.1", "LOCALHOST:1", "[::1]:2", "crawl.test")
    assert [board.ask("/", Host=host, Authorization=basic).status for host in hosts] == [400] * 3 + [200] * 3
