"""Secrets go only where the user has sent them, and what they open stays with their site."""

from base64 import b64decode
from contextlib import closing

import pytest

from crawlproj.errors import UsageError
from crawlproj.sites.managing import add_site, current_starts, named_site, update_sites
from crawlproj.sites.options import Job
from crawlproj.sites.planner import Planner
from crawlproj.sites.registry import neighbours_of
from crawlproj.store.opening import open_store
from tests.support.cli import NO_RETRIES
from tests.support.web import Reply, Web, moved, page, robots

FEED = Reply("<rss version='2.0'><channel><title>News</title></channel></rss>")


def login_of(seen):
    return b64decode(seen.headers.get("Authorization", "Basic ")[6:]).decode()


def locked(*links):
    return lambda seen: page(*links, text=f"Private {seen.path}") if login_of(seen) else Reply(status=401)


def as_ann(url, password="right"):
    return url.replace("//", f"//ann:{password}@")


def exported(cli, site):
    return cli.run("export", "-", "--format", "jsonl", "--site", site).stdout


@pytest.mark.parametrize(
    "row",
    [
        "http://a:${KEY}@127.0.0.1/,",
        "http://%24%7BKEY%7D@127.0.0.1/,",
        "http://127.0.0.1/,json://127.0.0.1/${KEY}",
        "http://127.0.0.1/,json://127.0.0.1/$${A}${KEY}",
        "http://127.0.0.1/,${HOOK}${KEY}",
        "http://127.0.0.1/,${HOOK}?to=eve",
        "http://127.0.0.1/,mailto://a:b@127.0.0.1?pgpprv=key.asc",
    ],
)
def test_a_list_cannot_choose_where_a_secret_goes(tmp_path, row):
    listing = tmp_path / "list.csv"
    listing.write_text("url,notify\nhttp://a:$${KEY}@127.0.0.1/a,${HOOK}\n")
    assert current_starts(str(listing), True).starts[0].options == {"notify": "${HOOK}"}
    listing.write_text(f"url,notify\n{row}\n")
    with pytest.raises(UsageError, match=r"row of http://127\.0\.0\.1/"):
        current_starts(str(listing), True)


def test_an_edited_list_cannot_take_its_header_to_another_origin(cli, web, elsewhere):
    cli.env["KEY"] = "made-up"
    (cli.folder / "list.txt").write_text(web.home)
    cli.run("sites", "add", "list.txt", "-a", "header=X-Key: ${KEY}")
    (cli.folder / "list.txt").write_text(elsewhere.home)
    assert f"now names {elsewhere.origin}" in cli.crawl(urls="list.txt", header="X-Key: ${KEY}", exits=2)
    assert elsewhere.log == []


def test_passwords_from_other_files_are_sent_as_they_are(cli, web, elsewhere):
    cli.env["KEY"] = "made-up"
    web.replies = {"/feed": moved(elsewhere / "feed"), "/back": FEED, "/page": page()}
    elsewhere.replies = {"/feed": moved(web / "back", 302)}
    outline = f'<outline xmlUrl="{as_ann(web / "feed", "${KEY}")}"/>'
    (cli.folder / "feeds.opml").write_text(f"<opml><body>{outline}</body></opml>")
    cli.run("feeds", "import", "feeds.opml")
    cli.run("crawl", "feeds")
    assert cli.sql("SELECT url, login IS NOT NULL FROM feeds") == [(web / "feed", True)]
    cli.run("fetch", as_ann(web / "page", "$${KEY}"))
    assert {login_of(seen) for seen in web.log} - {""} == {"ann:${KEY}", "ann:$${KEY}"}
    assert not any(map(login_of, elsewhere.log))


def test_a_redirect_or_a_check_shares_no_password(cli, web):
    web.replies = {
        "/in/": locked("a", "/blog/members"),
        "/in/a": locked(),
        "/old/": moved("/in/"),
        "/blog/": page("members", "/in/a"),
        "/blog/members": locked(),
    }
    cli.crawl(as_ann(web / "in/"), external=1)
    cli.run("sites", "add", web / "old/")
    cli.run("sites", "add", web / "blog/", "-a", "external=1")
    web.requests()
    cli.crawl(max_age=0)
    assert sorted((seen.path, bool(login_of(seen))) for seen in web.requests()) == [
        *(("/blog/", False), ("/blog/members", False), ("/in/", True), ("/in/a", True), ("/old/", False))
    ]
    assert "Private" not in exported(cli, web / "old/") + exported(cli, web / "blog/")
    cli.run("sites", "edit", web / "in/", "-a", "deny=/a$")
    assert "both cover" in cli.run("sites", "add", web / "in/a", exits=2).stderr


def test_each_site_reads_robots_txt_its_own_way(cli, web):
    with Web("127.0.0.3") as proxy:
        web.replies = {"/robots.txt": robots("Disallow: /b/no"), "/b/": page("no", "yes"), "/b/yes": page()}
        proxy.replies = {web / "robots.txt": robots("Disallow: /a/no"), web / "a/": page("no", "yes")}
        cli.run("sites", "add", web / "a/", "-a", f"proxy={proxy.origin}")
        cli.run("sites", "add", web / "b/")
        cli.crawl()
        assert (proxy.paths(), web.paths()) == ([web / "a/", web / "a/yes"], ["/b/", "/b/yes"])
        proxy.otherwise, proxy.replies = Reply(status=503), {}
        assert f"{web / 'a/'} cannot be reached" in cli.crawl(None, *NO_RETRIES, max_age=0, exits=3)
        assert (proxy.paths(), web.paths()) == ([], ["/b/", "/b/yes"])


def test_further_credentials_take_no_turn_under_a_crawl_delay(cli, web):
    web.replies, web.otherwise = {"/robots.txt": robots("Crawl-delay: 120")}, page()
    for name in "ab":
        cli.run("sites", "add", web / name, "-a", f"header=X-Key: {name}", "-a", "max_depth=0")
    assert "Checked 1 URL" in cli.crawl(exits=3)
    assert [seen.path for seen in web.log] == ["/robots.txt", "/a"]


def test_robots_txt_is_asked_for_once_with_one_header_and_once_if_there_is_no_answer(cli, web):
    def hang_up(_):
        raise ConnectionResetError

    web.otherwise = page()
    for name in "ab":
        cli.run("sites", "add", web / name, "-a", "header=X-Key: one")
    cli.crawl()
    assert [seen.path for seen in web.log].count("/robots.txt") == 1
    cli.run("sites", "edit", web / "b", "-a", "header=X-Key: two")
    web.log, web.replies = [], {"/robots.txt": hang_up}
    cli.crawl(None, *NO_RETRIES, max_age=0)
    assert [seen.path for seen in web.log].count("/robots.txt") == 1


def test_sites_with_one_password_on_one_origin_are_no_neighbours(location):
    urls = [as_ann("http://a.test/1/"), as_ann("http://a.test/2/"), as_ann("http://a.test:81/")]
    urls += [as_ann("http://a.test/3/", "other"), "http://a.test/4/"]
    with closing(open_store(location)) as db, db.transaction():
        planner = Planner(db)
        for job in (Job.read({"url": url}) for url in urls):
            update_sites(db, planner, {add_site(db, named_site(job)): named_site(job)}, job)
        site = planner.sites.named("http://a.test/1/")
        found = neighbours_of(db, site.site_id, site.view, site.scope.logins)
    assert [each.name for each in found] == ["http://a.test:81/", "http://a.test/3/", "http://a.test/4/"]


def test_new_credentials_are_tried_at_once_whatever_is_edited_next(cli, web):
    web.replies = {"/": page("a"), "/a": locked()}
    cli.crawl(web.home)
    for edit, due in [((as_ann(web.home),), ["/a"]), ((web.home, "-a", "header=Accept: */*"), ["/", "/a"])]:
        cli.run("sites", "add", *edit)
        cli.run("sites", "edit", web.home, "-a", f"max_depth={len(due)}")
        web.requests()
        cli.crawl()
        assert web.paths() == due
    cli.crawl(max_depth=9)
    assert web.paths() == []
