import asyncio
import json
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest

from crawlproj.changes import removal
from crawlproj.corpus import search as searching
from crawlproj.corpus import search_index
from crawlproj.corpus.search import search
from crawlproj.corpus.search_index import searchable, update_index
from crawlproj.errors import StoreError
from crawlproj.store.backup import copy_to
from crawlproj.store.opening import open_store
from tests.support import require
from tests.support.history import HOME, History


def page(title, text):
    return f"<meta charset=utf-8><title>{title}</title><h1>{title}</h1><p>{text}"


def crawl(history, pages, **options):
    history.run({"": page("Home", "Welcome."), **pages}, links=list(pages), **options)


def found(db, words, site=None, **paging):
    update_index(db, print)
    with db.snapshot():
        return [hit.url.removeprefix(HOME) for hit in search(db, words, site, **paging)]


def test_what_queries_find(history):
    many = "".join(f"<h2 id=s{n}>Step {n}</h2><p>Stir the pot." for n in range(20))
    code = " ".join(f"v{n} =" for n in range(17_000))
    crawl(
        history,
        {
            "sql": page("CREATE INDEX", "Defines one."),
            "api": page("Functions", "Call <code>create_index</code> or os.path.join in C++ 3.11."),
            "apart": page("Path", "An index that you create. Join the os in C, 11 or 3."),
            "tea": page("Teas", "Green leaves.<h2 id=brew>Brewing</h2><p>Hot water from the café."),
            "cjk": page("案内", "東京都の天気は晴れ。数据库索引。"),
            "many": page("Recipe", many),
            "pot": page("Kitchen", "A pot."),
            "huge": page("Huge", f"<pre>{code} {'z' * 5000} {'0 ' * 400} last words</pre>"),
        },
    )
    expected = {
        "create_index": ["api", "sql"],
        "CREATE INDEX": ["sql", "apart", "api"],
        "os.path.join": ["api"],
        "path.join": ["api"],
        "c++": ["api"],
        "3.11": ["api"],
        "tea brewing CAFE": ["tea#brew"],
        '"hot water"': ["tea#brew"],
        '"water hot"': [],
        '"brewing hot"': [],
        "green water": [],
        "京": ["cjk"],
        "天気 索引": ["cjk"],
        "京東": [],
        '"last words"': ["huge"],
        "green\0\udcff": ["tea"],
        "green " * 10_000: ["tea"],
        " ".join(f"v{n}" for n in range(10_000)): [],
        " ".join(f"v{n}" for n in range(100, 140)) + " x": [],
        **{odd: [] for odd in ("", '"', "*:()'\\%", '"unclosed AND (', "NEAR(a b) OR !c", "y" * 5000, "ﾞ")},
    }
    assert {words: found(history.db, words) for words in expected} == expected
    pots = found(history.db, "pot")
    assert (len(pots), "pot" in pots[:2]) == (4, True)


def test_a_definition_and_a_page_about_the_word_come_before_mentions(history):
    signature = '<dl><dt class="sig">class json.Decoder(strict=True)</dt><dd>Reads text.</dd></dl>'
    crawl(
        history,
        {
            "news": page("News", "Much.<h2 id=j>json</h2><p>A json.Decoder is a faster json.Decoder."),
            "lib": page("json: an encoder and more", f"The json module.<h2 id=c>Classes</h2>{signature}"),
        },
    )
    assert [found(history.db, words)[0] for words in ("json", "json.Decoder")] == ["lib", "lib#c"]


def test_paging_reaches_every_match_once_and_the_title_comes_first(history, monkeypatch):
    monkeypatch.setattr(searching, "_RANKED_AT_FIRST", 4)
    pages = {f"p{n}": page(f"Page {n}", f"Oolong number {n}.") for n in range(20)}
    crawl(history, pages | {"z": page("Oolong", "A kind.")})
    paged = [url for at in range(0, 25, 5) for url in found(history.db, "oolong", limit=5, offset=at)]
    assert (paged[0], sorted(paged[1:])) == ("z", sorted(pages))


def test_the_index_follows_edits_sites_and_forget(history):
    db = history.db
    crawl(history, {"a": page("A", "Assam."), "sub/": page("B", "Xylophone assam.")})
    assert found(db, "assam") == ["a", "sub/"]
    crawl(history, {"a": page("A", "Ceylon.")})
    history.run({"sub/": 304}, start=HOME + "sub/")
    inner = history.reader.sites.named(HOME + "sub/").site_id
    assert [found(db, "assam"), found(db, "assam", inner), found(db, "ceylon", inner)] == [["sub/"]] * 2 + [
        []
    ]
    with removal.removing(db):
        removal.forget_url(db, HOME + "a")
    assert not db.value("SELECT count(*) FROM search_sections WHERE terms LIKE '%ceylon%'")
    if Path(db.name).exists():
        assert not db.value(
            "SELECT count(*) FROM search_words_data WHERE instr(block, CAST('eylon' AS BLOB))"
        )
    crawl(history, {"a": page("A", "Ceylon.")})
    assert found(db, "ceylon") == ["a"]


def test_an_interrupted_first_indexing_carries_on(history, monkeypatch):
    def interrupt(line):
        if line.startswith("Indexed"):
            raise KeyboardInterrupt

    crawl(history, {"a": page("A", "Assam."), "b": page("B", "More assam.")})
    monkeypatch.setattr(search_index, "_SECTIONS_A_TRANSACTION", 1)
    monkeypatch.setattr(search_index, "_SECONDS_BETWEEN_REMARKS", -1)
    with pytest.raises(KeyboardInterrupt):
        update_index(history.db, interrupt)
    told = []
    update_index(history.db, told.append)
    assert (len(told), found(history.db, "assam")) == (3, ["a", "b"])


def test_a_copy_builds_its_own_index(history, tmp_path):
    crawl(history, {"a": page("A", "Assam.")})
    assert found(history.db, "assam") == ["a"]
    with history.db.snapshot():
        copy_to(history.db, str(tmp_path / "copy.db"))
    with closing(open_store(tmp_path / "copy.db")) as copy:
        assert found(copy, "assam") == ["a"]


def test_a_read_only_store_is_searched_as_it_is(history, location, monkeypatch):
    def told_and_found():
        told = []
        with searchable(location, told.append) as db, db.snapshot():
            return ["out of date" in line for line in told], len(search(db, "assam"))

    # Permissions do not hold for root.
    monkeypatch.setattr(type(history.db), "may_be_written", lambda _: False)
    crawl(history, {"a": page("A", "Assam.")})
    with pytest.raises(StoreError, match="has no search index"):
        told_and_found()
    update_index(history.db, print)
    assert told_and_found() == ([], 1)
    crawl(history, {"a": page("A", "Ceylon.")})
    assert told_and_found() == ([True], 1)


@pytest.fixture
def teas(cli):
    history = History(cli.store)
    with closing(history.db):
        for minutes in ("two", "three"):
            brewing = f"<h2 id=brew>Brewing</h2><p>Steep \x1b[31m {minutes} minutes."
            buying = "<h2 id=buy>Buying</h2><dl><dt id=shop.Tea.buy><code>Tea.buy(grams)</code><dd>Pay.</dl>"
            crawl(history, {"tea": page("Tea", f"{'Leaf. ' * 4000}{brewing}{buying}")})


@pytest.mark.usefixtures("teas")
def test_the_command(cli):
    first = cli.run("search", "steep", "--json", "--site", HOME)
    row = json.loads(first.stdout)
    assert "Building the search index of 2 pages" in first.stderr
    assert (row["url"], row["headings"], row["marks"]) == (HOME + "tea#brew", ["Tea", "Brewing"], [[0, 5]])
    again = cli.run("search", "minute", "steep")
    assert again.stdout == f"{HOME}tea#brew\tTea > Brewing\t**Steep** [31m three **minutes**.\n"
    assert (again.stderr, cli.run("search", "").stderr) == ("", "Nothing was found.\n")


@pytest.mark.usefixtures("teas")
def test_an_assistant_searches_and_reads(cli):
    require(find_spec("mcp"), "the mcp extra")
    from mcp import Client, StdioServerParameters

    async def converse():
        arguments = ["-m", "crawlproj", "mcp"]
        server = StdioServerParameters(command=sys.executable, args=arguments, cwd=cli.folder, env=cli.env)
        async with Client(server, read_timeout_seconds=120) as client:

            async def call(tool, **given):
                return (await client.call_tool(tool, given)).structured_content

            tools = (await client.list_tools()).tools
            assert [tool.annotations.read_only_hint for tool in tools] == [True] * 4
            assert [row["site"] for row in (await call("list_sites"))["sites"]] == [HOME]
            (hit,) = (await call("search", query="steep", site=HOME))["results"]
            section = (await call("read_page", url=hit["url"]))["markdown"]
            assert ("three minutes" in section, "Pay" in section, "Leaf" in section) == (True, False, False)
            defined = await call("read_page", url=f"{hit['page']}#shop.Tea.buy")
            assert defined["markdown"].startswith("## Buying")
            assert (await client.call_tool("read_page", {"url": f"{hit['page']}#IcedTea.buy"})).is_error
            assert "try fewer" in (await call("search", query="how do I steep tea"))["note"]
            start = await call("read_page", url=hit["page"])
            rest = await call("read_page", url=hit["page"], offset=start["next_offset"])
            assert ((start["markdown"] + rest["markdown"]).count("Leaf"), rest["next_offset"]) == (4000, None)
            first = await call("list_changes", since="1970-01-02", limit=2)
            last = await call("list_changes", since="1970-01-02", offset=first["next_offset"])
            assert ([row["kind"] for row in last["changes"]], last["next_offset"]) == (["changed"], None)
            assert 0 < len(last["changes"][0]["diff"]) < 4100
            refused = await client.call_tool("read_page", {"url": HOME + "missing"})
            assert (refused.is_error, "does not know" in refused.content[0].text) == (True, True)

    asyncio.run(converse())
