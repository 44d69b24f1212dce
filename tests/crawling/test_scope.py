"""Which URLs a site takes in."""

import pytest

from crawlproj.sites.widening import folder_around
from tests.support.cli import NO_RETRIES
from tests.support.web import Reply, branching, moved, page


def test_the_summary_says_what_was_left_out_and_suggests_a_scope(cli, web, elsewhere):
    blog = [f"/blog/{number}" for number in range(5)]
    web.replies = {"/docs": moved("/docs/"), "/docs/": page("a", "skip", elsewhere.home, *blog)}
    web.otherwise = page()
    told = cli.crawl(web / "docs", deny="skip")
    assert web.paths() == ["/docs", "/docs/", "/docs/a"]
    assert "Left out: 6 outside the scope, 1 by allow or deny." in told
    assert f"-a scope={web.home}\n" in told
    assert cli.cell(web / "blog/0", "mtime") is None

    assert "scope=" not in cli.crawl(web / "docs", scope=web.home)
    assert web.paths() == blog
    cli.crawl(web / "docs", scope="", deny="", max_age=0)
    assert web.paths() == ["/docs", "/docs/", "/docs/a", "/docs/skip"]
    assert elsewhere.log == []


@pytest.mark.parametrize(
    ("start", "links", "folder"),
    [
        ("/index.php/Main_Page", "/index.php/Tea /index.php/Main_Page?x=/ /index.php?title=a", "/index.php/"),
        ("/docs/intro?lang=en", "/docs/intro/ /docs/setup/linux", "/docs/"),
        ("/docs/intro", "/docs/ /docs/intro?page=2 /blog/a", None),
        ("/docs/intro/", "/docs/setup/", None),
        ("/docs/intro.html", "/docs/setup.html", None),
        ("/docs", "/blog /about", None),
        ("/user/repo", "/user/other /user/repo/issues", None),
        ("/apps/shop", "/apps/mail /apps/shop#/teas", None),
    ],
)
def test_a_start_url_is_a_page_if_it_links_beside_itself_and_not_beneath(start, links, folder):
    assert folder_around(f"http://a.test{start}", links.split()) == (folder and f"http://a.test{folder}")


def test_a_page_without_an_extension_stands_for_its_folder(cli, web):
    web.otherwise = page("a", "b", "/about")
    web.replies = {"/user/repo": moved("/user/login", 302)}
    cli.run("sites", "add", web / "club/b", "-a", "header=X-Key: ann")
    for path in ("club/a", "user/repo", "wiki/a"):
        cli.run("sites", "add", web / path)
    cli.run("sites", "add", web / "shop/a", "-a", "scope=")
    assert cli.crawl(workers=2).count("was widened") == 1
    assert web.paths() == ["/club/a", "/club/b", "/shop/a", "/user/login", "/user/repo", "/wiki/a", "/wiki/b"]
    web.replies = {}
    summary = cli.crawl(max_age=0)
    assert summary.count("was widened") == 1
    assert f"was widened to {web / 'user/'}. -a scope= undoes that." in summary
    assert "/user/b" in web.paths()
    assert f"scope={web / 'wiki/'}" in cli.run("sites", "list").stdout
    cli.crawl(web / "wiki/a", scope="", max_age=0)
    assert web.paths() == ["/wiki/a"]


def test_max_depth_can_be_lowered_and_raised(cli, web):
    web.replies = branching(40)
    cli.crawl(web.home, max_depth=2)
    assert len(web.paths()) == 13
    cli.crawl(web.home, max_depth=1, max_age=0)
    assert len(web.paths()) == 4
    cli.crawl(web.home, max_depth="")
    assert len(web.paths()) == 27


def test_max_pages_takes_the_shallow_pages_and_leaves_the_rest_due(cli, web):
    web.replies = branching(13)
    assert "Still due: 9 URLs." in cli.crawl(web.home, max_pages=4)
    assert web.paths() == ["/", "/1", "/2", "/3"]


def test_overlapping_sites_fetch_a_page_once(cli, web):
    web.replies = {"/": page("/docs/"), "/docs/": page("a"), "/docs/a": page()}
    cli.crawl(web / "docs/")
    cli.crawl(web.home)
    assert web.paths() == ["/", "/docs/", "/docs/a"]
    cli.crawl(max_age=0)
    assert web.paths() == ["/", "/docs/", "/docs/a"]


def test_links_and_assets_are_checked_but_not_crawled(cli, web, elsewhere):
    assets = f'<img src="/logo.png"><script src="{elsewhere / "lib.js"}"></script>'
    web.replies = {"/": page(elsewhere / "hop", text=assets), "/logo.png": Reply(b"x" * 100_000)}
    elsewhere.replies = {"/hop": moved("/there.html"), "/there.html": page("/deeper")}
    cli.crawl(web.home)
    cli.crawl(web.home)
    assert (web.paths(), elsewhere.paths()) == (["/"], [])
    cli.crawl(web.home, assets=1)
    assert (web.paths(), elsewhere.paths()) == (["/logo.png"], [])
    assert cli.cell(web / "logo.png", "status_code, size") == (200, 100_000)
    cli.crawl(web.home, external=1)
    assert (web.paths(), elsewhere.paths()) == ([], ["/hop", "/lib.js", "/there.html"])
    assert cli.sql("SELECT count(*) FROM bodies") == [(1,)]

    cli.crawl(elsewhere / "there.html")
    assert elsewhere.paths() == ["/deeper", "/there.html"]


def test_a_check_ends_with_the_link_to_it(cli, web, elsewhere):
    web.replies = {"/": page(elsewhere / "dead")}
    cli.crawl(web.home, external=1)
    web.replies = {"/": page()}
    cli.crawl(web.home, max_age=0)
    elsewhere.requests()
    cli.crawl(web.home, max_age=0)
    assert elsewhere.log == []


def test_a_dead_linked_host_is_a_finding_and_no_failure(cli, web, elsewhere):
    web.replies = {"/": page(elsewhere / "a", elsewhere / "b")}
    elsewhere.stop()
    assert "2 broken" in cli.crawl(web.home, *NO_RETRIES, external=1)
    assert cli.cell(elsewhere / "a", "mtime IS NOT NULL, status_code, error") == (
        *(1, None),
        "the connection was refused",
    )


def test_a_watch_list_follows_its_file(cli, web, elsewhere):
    web.replies = {"/a": page("/unwatched"), "/old": moved("/new/"), "/new/": page()}
    elsewhere.replies = {"/b": page()}
    listing = cli.folder / "watch.csv"
    rows = ["Pages we watch;", "Name;URL", f"A;{web / 'a'}", ";", "Typo;nonsense", f"B;{elsewhere / 'b'}"]
    listing.write_text("\r\n".join(rows), encoding="utf-8-sig")
    assert "line 5: not an http or https URL: nonsense" in cli.crawl(urls="watch.csv")
    assert (web.paths(), elsewhere.paths()) == (["/a"], ["/b"])

    listing.write_text(f"{web / 'a'}\n{web / 'old'}\n")
    cli.crawl(max_age=0)
    assert (web.paths(), elsewhere.paths()) == (["/a", "/new/", "/old"], [])
    assert cli.working(elsewhere) == ["/b"]


def test_a_missing_list_holds_up_no_other_site(cli, web):
    web.replies = {"/": page(), "/listed": page()}
    (cli.folder / "watch.txt").write_text(web / "listed")
    cli.crawl(urls="watch.txt")
    cli.crawl(web.home, max_depth=0)
    (cli.folder / "watch.txt").unlink()
    web.requests()
    assert "watch.txt: No such file" in cli.crawl(max_age=0, exits=2)
    assert web.paths() == ["/"]


def test_traps_are_left_out_and_counted(cli, web):
    web.replies = {"/": page("echo/", "/" + "x" * 9000, "/" + "y" * 5000)}
    web.otherwise = page("a/", "b/", "c/")
    assert "as crawl traps" in cli.crawl(web.home, max_pages=500)
    paths = web.paths()
    assert "/" + "y" * 5000 in paths
    assert max(map(len, paths)) == 5001
    assert len(paths) < 200


def test_a_removed_line_is_not_watched_at_any_depth(cli, web):
    web.replies = {"/a.html": page("/child.html"), "/child.html": page(), "/b.html": page()}
    for names in (["a.html", "b.html"], ["a.html"]):
        (cli.folder / "watch.txt").write_text("\n".join(web / name for name in names))
        web.requests()
        cli.crawl(urls="watch.txt", max_depth=2, max_age=0)
    assert web.paths() == ["/a.html", "/child.html"]
