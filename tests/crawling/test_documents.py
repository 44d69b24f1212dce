"""Which pages are documents: noindex, canonical links, duplicates and nofollow."""

import pytest

from crawlproj.changes.omissions import update_omissions
from tests.support.history import HOME, pdf
from tests.support.web import Reply

NOINDEX = "<meta name=robots content=noindex>"


def html(text, head="", title="Teas"):
    return f"<!doctype html><title>{title}</title>{head}<p>{text}</p>"


def canonical(target):
    return f"<link rel=canonical href='{target}'>"


def linking(*paths, rel=""):
    return "".join(f"<a rel='{rel}' href='/{path}'>{path}</a>" for path in paths)


def omitted(history):
    update_omissions(history.db)
    query = "SELECT url || ' ' || reason FROM omissions JOIN urls USING (url_id) WHERE status_code = 200"
    return sorted(each.removeprefix(HOME) for each in history.db.column(query))


def test_duplicates_are_no_news_after_a_kill_and_one_of_them_always_stays(history):
    pages = {
        "g/index.html": html("Warm the pot"),
        "g/?ref=1": html("Warm  the pot<!-- 2 ms -->"),
        "titled": html("Warm the pot", title="Pots"),
        "pictured": html("Warm the pot<img src=/pot.png>"),
        **dict.fromkeys(("app1", "app2"), html("")),
    }
    assert history.run({"": html("Home")} | pages, links=[*pages, "g/"], finished=False) == ["new /"]
    assert omitted(history) == ["g/?ref=1 duplicate"]
    news = history.run({"g/": html("Warm the pot")})
    assert omitted(history) == ["g/?ref=1 duplicate", "g/index.html duplicate"]
    assert sorted(history.db.column("SELECT url FROM changes")) == [
        HOME + path for path in ("", "app1", "app2", "g/", "pictured", "titled")
    ]
    assert news == ["new /g/"]
    edit = dict.fromkeys(("g/index.html", "g/", "g/?ref=1"), html("Warm the cups"))
    assert history.run(edit) == ["changed /g/"]
    history.db.run("DELETE FROM urls WHERE url = :url", url=HOME + "g/")
    assert omitted(history) == ["g/?ref=1 duplicate"]
    assert history.run({"g/?ref=1": 404}, accept=1) == []


def test_canonical_links_lose_nothing(history):
    targets = {"a": "/b", "b": "/c", "c": "/c", "x": "/y", "y": "/x", "home": "/", "lost": "/nowhere"}
    targets |= {"copy": "http://production.test/c", "?id=1": "/"}
    pages = {path: html(path, canonical(target), title=path) for path, target in targets.items()}
    assert len(history.run({"": html("Home")} | pages, links=pages)) == 8
    assert omitted(history) == ["a canonical", "b canonical"]
    assert history.run({"c": 404}, accept=1) == ["gone /c"]
    assert omitted(history) == ["a canonical"]
    history.run({}, robots_tags=0)
    assert omitted(history) == []


@pytest.mark.parametrize(("home", "own"), [("index.html", True), ("en/", False)])
def test_a_site_that_names_one_page_everywhere_loses_nothing(history, home, own):
    pages = {path: html(path, canonical(f"/{home}"), title=path) for path in (home, "a", "b", "c")}
    history.run({"": html("Home", canonical(f"/{home}") * own)} | pages, links=pages)
    assert omitted(history) == []


def test_an_edit_that_makes_two_pages_equal_is_news_of_both(history):
    history.run({"": html("Home"), "a": html("Assam, 4"), "b": html("Assam, 5")}, links="ab")
    assert sorted(history.run(dict.fromkeys("ab", html("Assam, 6")))) == ["changed /a", "changed /b"]
    assert history.run(dict.fromkeys("ab", html("Assam, 7"))) == ["changed /a"]


def test_only_a_start_page_speaks_for_a_staging_site_even_once_it_has_gone(history):
    history.run({"": html("Home", NOINDEX), "a": html("a", NOINDEX)}, links="a")
    history.run({"": 404}, accept=1)
    assert omitted(history) == []
    history.db.run("UPDATE copies SET content_type = 'text/xml' WHERE url_id = 1")
    history.run({"a": html("edited", NOINDEX)})
    assert omitted(history) == ["a noindex"]


def test_tags_in_a_crawl_and_in_a_store_that_lacks_them(cli, web, location):
    def file(**headers):
        return Reply(pdf("Prices"), headers={"Content-Type": "application/pdf", **headers})

    def news(**options):
        cli.crawl(web.home, **options)
        rows = cli.sql("SELECT kind, url FROM changes ORDER BY url")
        cli.sql("DELETE FROM changes")
        return [f"{kind} {url.removeprefix(web.origin)}" for kind, url in rows]

    paths = linking("tags", "closed", "tea", "list.pdf") + linking("edit", "dead", rel="nofollow")
    web.replies = {
        "/": Reply(html(paths)),
        "/tags": Reply(html(linking("post"), NOINDEX)),
        "/closed": Reply(html(linking("hidden")), headers={"X-Robots-Tag": "none"}),
        "/list.pdf": file(**{"X-Robots-Tag": "noindex"}),
        **{f"/{name}": Reply(html(name)) for name in ("tea", "post", "edit", "hidden")},
    }
    told = cli.crawl(web.home)
    assert "Changes: 3 new" in told
    assert "Left out: 3 by nofollow." in told
    assert "Not documents: 3 with noindex." in told
    assert web.paths() == ["/", "/closed", "/list.pdf", "/post", "/tags", "/tea"]

    cli.sql("DELETE FROM changes")
    web.replies |= {"/list.pdf": file(), "/tea": Reply(html("tea", NOINDEX))}
    assert news(max_age=0, assets=1) == ["broken /dead", "new /list.pdf", "gone /tea"]

    for statement in (
        "UPDATE copies SET heading = NULL, noindex = NULL, nofollow = NULL, robots_header = NULL",
        "UPDATE links SET kind = 1 WHERE kind = 4",
        "DELETE FROM omissions",
    ):
        cli.sql(statement)
    assert news(max_age=0) == []
    assert cli.sql("SELECT count(*) FROM omissions") == [(3,)]
    assert cli.sql("SELECT count(*) FROM links WHERE kind = 4") == [(2,)]


def test_a_staging_site_is_crawled_whole(cli, web):
    staging = "<meta name=robots content='noindex, nofollow'>"
    web.replies = {
        "/": Reply(html(linking("a"), staging)),
        "/a": Reply(html(linking("b") + linking("edit", rel="nofollow"), staging)),
        "/b": Reply(html("First flush", staging)),
    }
    assert "Changes: 3 new" in cli.crawl(web.home)
    assert web.paths() == ["/", "/a", "/b"]


def test_robots_tags_address_the_crawler_by_the_name_that_robots_txt_does(cli, web):
    web.replies = {
        "/": Reply(html(linking("tag", "file", "open"))),
        "/robots.txt": Reply("User-agent: teabot\nDisallow: /file"),
        "/tag": Reply(html("Sencha", "<meta name=teabot content=noindex>")),
        "/open": Reply(html("Matcha", "<meta name=mozilla content=noindex>")),
    }
    agent = "USER_AGENT=Mozilla/5.0 (compatible; TeaBot/1.0)"
    cli.run("crawl", "site", "-a", f"url={web.home}", "-s", agent)
    assert "/file" not in web.paths()
    assert cli.sql("SELECT url FROM omissions JOIN urls USING (url_id)") == [(web / "tag",)]


def test_the_duplicates_of_a_changed_page_are_visited_with_it(cli, web):
    twins = ("/g/", "/g/index.html")
    web.replies = {"/": Reply(html(linking("g/", "g/index.html")))} | dict.fromkeys(twins, Reply(html("Pot")))
    assert "Not documents: 1 with another page's content." in cli.crawl(web.home)
    web.replies |= dict.fromkeys(twins, Reply(html("Cups")))
    cli.sql("UPDATE urls SET mtime = NULL WHERE url = ?", web / "g/index.html")
    assert "Changes: 0 new, 1 changed" in cli.crawl(web.home)
