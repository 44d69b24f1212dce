"""The add-on changes no export of the spiders that people write."""

import gzip
import json
import random
import re
import shutil
import sys
from importlib.util import find_spec
from itertools import count

from tests.support import ROOT, require
from tests.support.cli import setting
from tests.support.scrapyd import scrapyd_in
from tests.support.web import Reply, moved, page, robots

SPIDERS = ("paginated", "ruled", "mapped", "member", "api", "covers")


def bookshop(web):
    numbers, tokens, sessions = count(), set(), set()

    def login(seen):
        if not seen.body:
            tokens.add(token := f"t{next(numbers)}")
            return Reply(f"<input value={token}>", headers={"ETag": '"stuck"'})
        tokens.remove(re.search("token=(\\w+)", seen.body.decode())[1])
        sessions.add(cookie := f"session={next(numbers)}")
        return moved("/account", 302, cookie)

    def for_members(body):
        return lambda seen: Reply(body) if seen.headers["Cookie"] in sessions else Reply(status=403)

    def api(seen):
        number = json.loads(seen.body)["page"]
        return Reply(json.dumps({"books": [{"title": f"Volume {number}"}], "next": (number + 1) % 3}))

    return {
        "/robots.txt": robots("Disallow: /secret"),
        "/list/1": Reply(
            "<a class=book href=/book/a>1</a><a class=book href=/old>2</a><a class=next href=2>on</a>"
        ),
        "/list/2": Reply("<a class=book href=/latest>3</a><a class=book href=/secret>4</a>"),
        "/old": moved("/book/b"),
        "/latest": moved("/book/c", 302),
        "/book/a": Reply(
            "<h1>Tschüss</h1>".encode("latin-1"), headers={"Content-Type": "text/html; charset=latin-1"}
        ),
        "/book/b": Reply(gzip.compress(b"<h1>Packed</h1>"), headers={"Content-Encoding": "gzip"}),
        "/book/c": Reply("<h1>No validators</h1>", headers={"ETag": None}),
        "/books.xml": Reply(
            f"<urlset><url><loc>{web / 'book/b'}</loc></url></urlset>", headers={"Content-Type": "text/xml"}
        ),
        "/login": login,
        "/account": for_members("<p>Hello"),
        "/wishlist": for_members("<h1>Wished for</h1>"),
        "/api": api,
        "/cover.png": Reply(b"\x89PNG"),
    }


def test_exports_are_the_same_with_fewer_downloads(cli, web, location):
    web.replies = bookshop(web)

    def exports(*options):
        cli.run("crawlall", *SPIDERS, "-a", f"home={web.home}", "-O", "%(name)s.jsonl", *options)
        return {name: sorted((cli.folder / f"{name}.jsonl").read_text().splitlines()) for name in SPIDERS}

    stock = exports(*setting(ADDONS="{}"))
    assert [len(stock[name]) for name in SPIDERS] == [3, 3, 1, 1, 2, 1]
    asked_by_stock = web.paths()
    assert exports() == stock
    assert web.paths() == asked_by_stock
    assert exports(*setting(CRAWL_MAX_AGE="1d")) == stock
    assert {(seen.path, seen.status) for seen in web.requests()} == {
        *((path, 304) for path in ("/list/1", "/list/2", "/books.xml", "/book/a")),
        *((path, 304) for path in ("/account", "/wishlist")),
        *((path, 200) for path in ("/login", "/api", "/cover.png")),
        ("/login", 302),
    }
    assert cli.sql("SELECT count(*) FROM results") == [(11,)]
    assert cli.sql("SELECT DISTINCT kind FROM changes") == [("new",)]


def test_under_scrapyd(cli, web, tmp_path_factory):
    web.replies = bookshop(web)
    with scrapyd_in(
        tmp_path_factory.mktemp("scrapyd") / "server", sys.executable, CRAWL_DB=str(cli.store)
    ) as server:
        server.project = "bookshop"
        server.deploy(cli.folder, "1")
        for asked in ([200, 200], [304, 304]):
            assert server.log_of(server.schedule("mapped", home=web.home)) == ""
            assert [seen.status for seen in web.requests()] == asked
    assert json.loads(cli.run("results", "mapped").stdout)["result"] == {"title": "Packed"}


def test_debugging_commands_always_download_and_never_write(cli, web):
    web.replies = {"/": page(text="live")}
    assert cli.run("shell", web.home, "-c", "response.css('p::text').get()").stdout == "live\n"
    assert "live" in cli.run("fetch", web.home).stdout
    assert not cli.store.exists()


def test_a_bad_setting_or_store_gets_one_line_before_any_request(cli, web):
    (cli.folder / "notes.txt").write_text("no database" * 100)
    for bad, code in (("CRAWL_EMIT=new", 2), ("CRAWL_RESULT_WORKER=no.such", 2), ("CRAWL_DB=notes.txt", 1)):
        told = cli.run("crawl", "paginated", "-a", f"home={web.home}", "-s", bad, exits=code).stderr
        assert len(told.splitlines()) == 1
        assert bad.partition("=")[2] in told
    assert web.log == []


def test_the_manuals_example(cli, web):
    manual = (ROOT / "docs" / "addon.md").read_text().replace("https://example.org/", web.home)
    settings, spider, worker = re.findall(r"```python\n(.*?)```", manual, re.S)
    (cli.folder / "shop.py").write_text(spider + worker)
    with (cli.folder / "bookshop" / "settings.py").open("a") as file:
        file.write(f"{settings}SPIDER_MODULES = ['shop']\nCRAWL_RESULT_WORKER = 'shop.PricedOnly'\n")
    commands = [line.split()[1:] for line in re.findall(r"^(?:\$ )?(scrapy .*)", manual, re.M)]
    web.replies = {
        "/": Reply("<a class=item href=a>3</a><a class=item href=b></a>"),
        "/a": Reply("<h1>A"),
        "/b": Reply("<h1>B"),
    }
    cli.run(*commands[0])
    web.replies["/"] = Reply("<a class=item href=a>4</a>")
    shown = [cli.run(*command).stdout for command in commands]
    assert json.loads((cli.folder / "news.jsonl").read_text().splitlines()[-1])["price"] == "4"
    assert shown[1].splitlines()[0] == "project,taskid,url,updatetime,sku,price,seen"
    assert shown[2].endswith(f'\tchanged\t{web / "a"}\tprice: "3" -> "4"\n')


def test_after_any_edits_each_spider_yields_what_it_would_without_the_add_on(cli, web):
    chance, web.replies = random.Random(1), bookshop(web)

    def exports(*options):
        cli.run("crawlall", *SPIDERS, "-a", f"home={web.home}", "-O", "%(name)s.jsonl", *options)
        return {name: sorted((cli.folder / f"{name}.jsonl").read_text().splitlines()) for name in SPIDERS}

    exports()
    for number in range(3):
        books = chance.sample(["book/a", "book/b", "book/c", "old", "latest"], 4)
        links = [f"<a class=book href=/{book}>{chance.randrange(9)}</a>" for book in books]
        web.replies["/list/1"] = Reply("".join(links[:2]) + "<a class=next href=2>on</a>")
        web.replies["/list/2"] = Reply("".join(links[2:]))
        for book in chance.sample("abc", 2):
            web.replies[f"/book/{book}"] = chance.choice([Reply(f"<h1>Edition {number}"), Reply(status=404)])
        # Two links to one book would leave it to chance which is filtered out.
        options = setting(CONCURRENT_REQUESTS=1, DUPEFILTER_CLASS="scrapy.dupefilters.BaseDupeFilter")
        with_it, without = exports(*options), exports(*options, *setting(ADDONS="{}"))
        for found in (with_it, without):
            found["covers"] = [line.replace("uptodate", "downloaded") for line in found["covers"]]
        assert with_it == without


def test_a_moved_date_in_a_sitemap_ends_the_replay(cli, web):
    def run(date):
        entry = f"<url><loc>{web / 'book/b'}</loc><lastmod>{date}</lastmod></url>"
        web.replies["/books.xml"] = Reply(f"<urlset>{entry}</urlset>", headers={"Content-Type": "text/xml"})
        cli.run("crawl", "mapped", "-a", f"home={web.home}", *setting(CRAWL_MAX_AGE="1d"))
        return "/book/b" in web.paths()

    web.replies = bookshop(web)
    assert [run(date) for date in ("2026-01-01", "2026-01-01", "2026-01-02")] == [True, False, True]


def test_a_file_that_failed_is_asked_for_again_and_its_status_is_no_change(cli, web):
    def run(**settings):
        cli.run(
            "crawl",
            "covers",
            "-a",
            f"home={web.home}",
            *setting(FILES_EXPIRES=90, LOG_FILE="log", **settings),
        )
        return "/cover.png" in web.paths()

    web.replies = bookshop(web)
    cover = web.replies.pop("/cover.png")
    assert run(CRAWL_EMIT="changed")
    web.replies["/cover.png"] = cover
    assert run(CRAWL_EMIT="changed")
    run()
    assert cli.run("changes", "--spider", "covers").stdout == ""


def test_a_browsers_requests_pass_untouched_and_their_items_count(cli, web):
    require(find_spec("scrapy_playwright") and shutil.which("chromium"), "scrapy-playwright and chromium")
    web.replies = {"/": Reply("<h1></h1><script>document.querySelector('h1').innerText = 'Drawn'</script>")}
    options = setting(
        DOWNLOAD_HANDLERS='{"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"}',
        PLAYWRIGHT_LAUNCH_OPTIONS=json.dumps({"executable_path": shutil.which("chromium")}),
    )
    for _ in range(2):
        done = cli.run("crawl", "rendered", "-a", f"home={web.home}", "-o", "-:jsonl", *options, bufsize=-1)
        assert json.loads(done.stdout) == {"title": "Drawn"}
    assert json.loads(cli.run("results", "rendered").stdout)["result"] == {"title": "Drawn"}
