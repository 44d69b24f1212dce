"""What the reading pages say: each test holds values that were once wrong."""

import io
import re
from html import unescape
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from crawlproj.changes.diffs import Passage, marked_words
from crawlproj.common.files import write_csv
from crawlproj.crawl.page_writer import PageWriter
from crawlproj.sites.link_graph import PageLinks
from crawlproj.sites.scope import LinkKind
from crawlproj.store.thread import commit
from tests.support.history import HOME
from tests.support.web import Reply, wait_until

only_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html.partition("<main")[2])).split())


def link(html, pattern):
    return unescape(re.search(pattern, html)[1])


def titles(html):
    return re.findall(r'class="url title"[^>]*>(.*?)<', html)


def entries(board, path):
    feed = ElementTree.fromstring(board.text(path))
    return feed.findtext("{*}title"), [each.findtext("{*}title") for each in feed.iterfind("{*}entry")]


def test_changes_are_named_filtered_marked_and_fed(app, history, monkeypatch):
    def pages(price):
        own = {f"p{n}": f"<title>Page {n}</title><p>Only {n}x{price} here" for n in range(93)}
        return own | {
            "": f"<title>Über tea</title><p>Tea costs {price} today",
            "sql-createtable": f"<h1>Tables</h1><p>Size {price}0",
        }

    history.run(pages(3), links=pages(3))
    history.now += 86400
    history.run(pages(4))
    board = app(may_write=False)

    html = board.text("/changes?q=%C3%BCber+TEA")
    assert titles(html) == ["Über tea"] * 2
    assert "Tea costs <del>3</del><ins>4</ins> today" in html
    assert re.findall(r'class="day">(.*?)<', html) == ["Tuesday, 13 January 1970", "Monday, 12 January 1970"]
    assert "14 January" in board.ask("/changes", Cookie="crawlproj_zone=Pacific/Auckland").text
    assert "13 January" in board.ask("/changes", Cookie="crawlproj_zone=../x").text
    for path in ("/pages?q=create+sql", "/pages?q=sql+create", "/changes?q=create+sql&since=1970-01-13"):
        assert titles(board.text(path)) == ["Tables"]
    assert (titles(board.text("/changes?since=7d")), board.ask("/changes?since=soon").status) == ([], 400)

    second = board.text(link(board.text("/changes"), r'href="([^"]*)" rel="next"'))
    assert "51–100 of 190 changes" in second
    assert "1–50 of 190 changes" in board.text(link(second, r'href="([^"]*)" rel="prev"'))
    assert "51–95 of 95 URLs" in board.text("/pages?skip=999")

    assert ">95 unread<" in board.text("/")
    assert 'class="unread"' not in board.text("/changes?run=1")

    def unread_after(path, cookie=None):
        cookie = board.ask(path, Cookie=cookie).getheader("Set-Cookie").partition(";")[0]
        html = board.ask("/changes?since=unread", Cookie=cookie).text
        return cookie, re.findall(r'id="change-(\d+)" class="unread"', html)

    cookie, unread = unread_after("/changes/189")
    assert unread[:2] == ["190", "188"]
    assert unread_after("/changes/read?to=187", cookie)[1] == ["190", "188"]

    address = link(board.text("/changes?kind=changed"), r'atom\+xml"[^>]* href="([^"]*)"')
    title, edits = entries(board, address)
    assert (title, len(edits), "changed: Über tea" in edits) == ("crawlproj: Changes (changed)", 95, True)
    answer = board.ask(address, Authorization=None)
    assert all(
        "4" in "".join(each.itertext())
        for each in ElementTree.fromstring(answer.text).iterfind(".//{*}content")
    )
    assert board.ask(address, If_None_Match=answer.getheader("ETag")).status == 304
    monkeypatch.setattr("crawlproj.dashboard.views.atom._MOST_OF_A_RUN", 60)
    listed = entries(board, "/changes.atom")[1]
    assert (listed[:2], len(listed)) == (["35 more changes in this run"] * 2, 122)
    assert "of 95 changes" in board.text("/changes?run=2")
    monkeypatch.setattr("crawlproj.dashboard.views.atom._MOST_ENTRIES", 40)
    assert entries(board, "/changes.atom")[1][:2] == [
        "55 more changes in this run",
        "95 more changes before these",
    ]


def test_a_dead_site_is_listed_first_among_many(app, history, cli):
    for number in range(13):
        history.run({f"{number}/": "<p>Fine"}, start=f"{HOME}{number}/", max_age="36500d")
    pages = {f"last/{number}": f"<p>Page {number}" for number in range(12)}
    history.run({"last/": "<p>Home", **pages}, start=f"{HOME}last/", links=pages)
    history.run(dict.fromkeys(pages, 404), start=f"{HOME}last/", accept="1", name="My wiki")
    board = app()
    html = board.text("/")
    assert re.findall(r'data-health="(\w+)"', html) == ["failing"] + ["ok"] * 13
    assert "12 of 13 pages are dead" in html
    assert re.findall(r'id="site-(\d+)"', board.text("/?q=LAST+wiki")) == ["14"]
    assert titles(board.text("/changes?q=wiki+my")) == ["My wiki"]
    assert re.findall(r'class="badge (\w+)"', board.text("/sites/14")) == ["failing", "finished", "finished"]


@only_sqlite
def test_a_page_and_its_links_are_told_truly(app, history, cli):

    pages = {str(number): f"<p>Page {number}" for number in range(37)}
    tea = quote("お茶・価格")

    def long(word):
        return "".join(f"<p>{word} {number}" for number in range(1200))

    history.run({"": long("old"), **pages, tea: "<p>Tea", "dead": 404}, links=[*pages, tea, "dead"])
    links = [PageLinks(HOME + path, {LinkKind.LINK: [HOME + "dead"]}) for path in list(pages)[1:]]
    commit(history.db, {PageWriter(history.db): links})
    history.run({"": long("new"), tea: 404}, accept="1")
    history.run({"": long("newest")}, accept="1")
    board = app()

    everyone = board.text(link(board.text("/links"), r'href="([^"]*)"><strong>All 37 pages'))
    assert len(titles(everyone)) == 37
    gone = board.text(link(board.text(f"/pages?q={tea}"), r'class="url title" href="([^"]*)"'))
    assert f">{HOME}お茶・価格</h1>" in gone
    assert "This page is gone" in gone
    assert "is logged as gone" in cli.run("diff", HOME + tea).stderr
    assert re.findall(r'class="badge (\w+)"', board.text("/sites/1")) == ["overdue"] + ["finished"] * 3
    first_edit = history.db.value("SELECT min(seq) FROM changes WHERE kind = 'changed'")
    rest = words(board.text(link(board.text(f"/changes/{first_edit}"), r'href="([^"]*)" rel="next"')))
    assert "old 1199 new 1199" in rest
    assert "1,001–1,200 of 1,200 lines" in rest


def test_results_show_every_column_and_which_one_changed(app, cli, web):
    fields = " ".join(f"f{number}=i" for number in range(13))
    for price in (3, 4):
        web.replies = {"/": Reply(f"<h2>Sencha</h2><b>-{price}</b><i>x</i>")}
        cli.run(
            "launch",
            f"GetPage url={web.home} ! Record name=h2 {fields} price=b ! SaveResult project=tea key=name",
        )
    board = app()
    html = board.text("/results")
    assert "<th>price</th>" in html
    assert re.search(r"changed name Sencha .* price -3 -4 ", words(html))
    assert board.text("/results.csv").endswith(",-4\r\n")


@only_sqlite
def test_only_a_server_that_may_write_builds_the_search_index(app, history):
    history.run({"": "<title>Teas</title><h2 id=green>Green</h2><p>Sencha is &lt;steamed&gt;."})
    reading, writing = app(may_write=False), app()
    assert "There is no search index yet" in reading.text("/search?q=sencha")
    assert "search_sections" not in history.db.tables()
    assert "is being built" in writing.text("/search?q=sencha")
    wait_until(lambda: 'data-live="done"' in writing.text("/search?q=sencha"))
    history.run({"": "<p>Matcha"}, accept="1")
    html = reading.text("/search?q=steamed+sencha")
    assert "<mark>Sencha</mark> is &lt;<mark>steamed</mark>&gt;" in html
    assert f'href="{HOME}#green"' in html
    assert "lacks the latest changes" in html


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("本日の価格は三百円です", "本日の価格は五千円です", "五千"),
        ("价格是300元", "价格是450元", "450"),
        ("ราคาดีมาก", "ราคาดูมาก", "ดู"),
        ("यह किताब है", "यह कितना है", "कितना"),
    ],
)
def test_only_the_edited_letters_or_word_are_marked(old, new, marked):
    (line,) = marked_words(Passage([], [old], [new]))[1]
    assert [text for text, is_marked in line if is_marked] == [marked]


def test_a_signed_number_is_no_formula():
    numbers, formulas = ["-3", "+2.5", "-1e-3", "-5%", "-1 299.00 €"], ["-3+4", "-A1", "-", "=3", "-3 cmd|x"]
    write_csv(["a"], [{"a": each} for each in numbers + formulas], file := io.StringIO())
    assert file.getvalue().splitlines()[1:] == numbers + [f"'{each}" for each in formulas]


def test_dead_pages_count_if_a_list_or_a_sitemap_names_them(cli, web, elsewhere):
    web.replies = {"/": Reply("<p>Tea")}
    (cli.folder / "list.txt").write_text("\n".join(web.home + path for path in ("", "a", "b", "c")))
    listed = "".join(f"<url><loc>{elsewhere.home}{number}</loc></url>" for number in range(10))
    elsewhere.replies = {"/": Reply("<p>Tea"), "/sitemap.xml": Reply(f"<urlset>{listed}</urlset>")}
    cli.run("crawl", "site", "-a", "urls=list.txt")
    cli.crawl(elsewhere.home)
    assert re.findall(r'"health":"(\w+)"', cli.run("status", "--json").stdout) == ["failing"] * 2


@only_sqlite
def test_missing_anchors_and_malformed_links_are_shown(app, history):
    pages = {f"p{n}": f'<p id=a>{n}<a href="/p0#lost"></a><a href="http://<b> x"></a>' for n in range(7)}
    history.run({"": "Tea"} | pages, links=pages)
    board = app(may_write=False)
    shown = words(board.text("/links"))
    assert "malformed http://<b> x it is no valid web address" in shown
    assert "p0#lost the page has no such anchor" in shown
    assert shown.count("2 more") == 2

    history.run({"p0": "<p id=lost>Found again"})
    assert "p0#lost" not in words(board.text("/links"))
    assert [each["kind"] for each in board.api("links")["items"]] == ["malformed"]
