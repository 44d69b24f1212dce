"""Answers that are not the page, and days on which a whole site gives them."""

import json
import signal

import pytest

from tests.support.cli import NO_RETRIES, site_command
from tests.support.shop import NAMES, content_of, shop, shop_page
from tests.support.web import Reply, moved, page, wait_until

MAINTENANCE = Reply("<title>Kettle</title><h1>Back soon</h1><p>We are polishing the kettles.")
PHP_SOURCE = Reply("<?php require 'shop.php';", headers={"Content-Type": "application/octet-stream"})
LOGIN = Reply("<h1>Sign in</h1><form><input name=user><input type=password></form>")
CHALLENGE = Reply("<title>Just a moment...</title><p>Checking your browser.<script>_cf_chl_opt={}</script>")


def in_the_frame(seen):
    words = f"<h1>Closed</h1><p>We cannot show you {seen.path} at the moment. Request 7f3a9c{seen.arrived}"
    return Reply(shop_page(seen.path[1:], content=words))


def under_its_heading(seen):
    name, seconds = seen.path[1:], int(seen.arrived * 1000) % 1000
    return Reply(shop_page(name, content=f"<h1>All about {name}</h1><p>Unavailable for {seconds} seconds"))


class Shop:
    def __init__(self, cli, web):
        self.cli, self.web = cli, web
        self.recover()
        cli.crawl(web.home)
        self.exported = self.export()
        self.told()
        web.requests()

    def recover(self):
        self.web.replies = {"/": page(*NAMES)} | {f"/{name}": Reply(html) for name, html in shop().items()}

    def answer(self, reply, names=NAMES):
        self.web.replies |= {f"/{name}": reply for name in names}

    def crawl(self, exits=0, **options):
        return self.cli.crawl(self.web.home, *NO_RETRIES, exits=exits, **options)

    def told(self):
        rows = (
            line.split("\t") for line in self.cli.run("changes", "--cursor", "reader").stdout.splitlines()
        )
        return sorted(f"{kind} {url.removeprefix(self.web.home)}" for _, kind, url, *_ in rows)

    def export(self):
        rows = map(json.loads, self.cli.run("export", "--format", "jsonl", "-").stdout.splitlines())
        return {row["url"]: row["text"] for row in rows}

    def status(self):
        return json.loads(self.cli.run("status", "--json").stdout)


@pytest.fixture
def site(cli, web):
    return Shop(cli, web)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(" \n"), "an empty body"),
        (Reply("wait", 202), "status 202"),
        (Reply("<p>a part", 206), "status 206"),
        (Reply("who?", 407), "status 407"),
        (CHALLENGE, "a bot challenge"),
        (Reply("no", 403, {"cf-mitigated": "challenge"}), "a bot challenge"),
        (LOGIN, "a login form"),
        (moved("/accounts/login/?next=/tea1", 302), "a redirect to a login"),
    ],
)
def test_one_answer_that_is_not_the_page_is_a_failure(site, reply, cause):
    site.answer(reply, ["tea1"])
    site.crawl(max_age=0)
    assert (site.told(), site.export()) == ([], site.exported)
    (link,) = map(json.loads, site.cli.run("links", "--json", "--exit-code").stdout.splitlines())
    assert (link["unverified"], link["error"]) == (True, f"it answers with {cause} in place of the page")


@pytest.mark.parametrize(
    "reply",
    [
        MAINTENANCE,
        in_the_frame,
        under_its_heading,
        PHP_SOURCE,
        Reply("no", 403),
        Reply("no", 404),
        moved("/"),
        CHALLENGE,
    ],
)
def test_a_bad_day_leaves_no_trace(site, reply):
    site.answer(reply)
    assert "12 " in site.crawl(max_age=0, exits=3).splitlines()[-1]
    assert (site.told(), site.export(), site.status()["health"]) == ([], site.exported, "incomplete")
    site.recover()
    site.crawl(max_age=0)
    assert (site.told(), site.export(), site.status()["health"]) == ([], site.exported, "ok")


@pytest.mark.parametrize("reply", [MAINTENANCE, Reply("no", 404)])
def test_small_runs_do_not_let_a_bad_day_through(site, reply):
    site.answer(reply)
    for _ in range(5):
        process = site.cli.start(*site_command(site.web.home, max_age=0, max_pages=2))
        process.communicate()
    assert (process.returncode, site.told(), site.export()) == (3, [], site.exported)
    site.recover()
    site.crawl()
    assert (site.told(), site.cli.sql("SELECT count(*) FROM doubts")) == ([], [(0,)])


def test_a_run_that_meets_one_lost_page_asks_another(site):
    site.answer(Reply("no", 404), ["tea1"])
    site.cli.sql("UPDATE urls SET mtime = NULL WHERE url = ?", site.web / "tea1")
    site.crawl()
    assert (site.told(), len(site.web.paths())) == (["gone tea1"], 2)


def test_half_of_a_site_may_go_at_once(site):
    site.answer(Reply("no", 404), NAMES[:6])
    site.crawl(max_age=0)
    assert (len(site.told()), site.web.paths()) == (6, sorted(site.web.replies))


def test_a_hold_is_told_once_and_believed_when_three_runs_over_a_day_agree(site, elsewhere):
    elsewhere.otherwise = Reply()
    site.answer(Reply("no", 404))
    for _ in range(3):
        site.crawl(max_age=0, notify=elsewhere.home.replace("http", "json"), exits=3)
    (message,) = elsewhere.requests()
    assert b"12 pages are gone at once" in message.body
    site.cli.sql("UPDATE doubts SET first_at = first_at - 86400")
    site.crawl(max_age=0)
    assert (len(site.told()), site.status()["health"]) == (12, "failing")
    assert [b"No longer held back" in seen.body for seen in elsewhere.requests()] == [True, False]


def test_accept_believes_at_once_and_follows_the_new_links(cli, web, location):
    site = Shop(cli, web)
    site.answer(moved("/new"))
    web.replies["/new"] = page(text="All teas")
    assert f"crawl site -a url={web.home} -a accept=1" in site.crawl(max_age=0, exits=3)
    assert "1 new, 0 changed, 0 gone, 12 moved" in site.crawl(accept=1)
    assert site.export().keys() == {web.home, web / "new"}


def test_real_login_pages_and_articles_about_404_are_pages(cli, web):
    article = Reply(f"<title>404 Not Found</title>{content_of('one')}{content_of('two')}")
    web.replies = {"/": page("login", "errors/404", "help", "bug", "jobs"), "/login": LOGIN, "/help": article}
    web.replies["/errors/404"] = Reply("<h1>404 Not Found</h1><p>The server cannot find it.")
    web.replies["/bug"] = Reply("<h1>Upload fails: file not found</h1><p>It happens every time.")
    web.replies["/jobs"] = Reply("<h1>Open positions</h1><p>Nothing found.")
    assert "6 new" in cli.crawl(web.home)


@pytest.mark.parametrize(
    "words", ["<h1>Sorry, that page doesn’t exist!</h1>", "<h1>Lost at sea</h1><p>Try the map."]
)
def test_a_soft_404_is_gone_without_another_request(cli, web, words):
    error_page = f"<meta charset=utf-8><title>Kettle</title>{words}"
    web.replies, web.otherwise = {"/": page("a", "typo"), "/a": page(text="Assam")}, Reply(error_page, 404)
    cli.crawl(web.home)
    web.requests()
    web.replies["/a"] = Reply(error_page)
    assert "1 gone" in cli.crawl(web.home, max_age=0)
    assert web.paths() == ["/", "/a", "/typo"]


def test_health_is_the_sites(site):
    site.answer(Reply("<p>A new look"), NAMES[:1])
    site.web.replies |= {
        f"/{name}": Reply(html.replace("class=l", "class=x")) for name, html in shop().items()
    }
    site.crawl(max_age=0, select=".l")
    assert (site.status()["health"], site.status()["problem"]) == (
        "failing",
        "select finds nothing on 12 of 13 pages",
    )
    site.crawl(select=".x")
    assert site.status()["health"] == "ok"


def test_an_instant_refresh_is_a_redirect(cli, web):
    stub = '<meta http-equiv=refresh content="{}; url={}"><p>Redirecting'.format
    web.replies = {"/old/": Reply(stub(0, "/new/")), "/new/": page("a", "slow"), "/new/a": page(text="Assam")}
    web.replies["/new/slow"] = Reply(stub(5, "a"))
    cli.crawl(web / "old/")
    assert cli.working(web) == ["/new/", "/new/a", "/new/slow"]


def test_a_suspended_crawl_does_not_store_its_stale_answers(cli, web):
    web.replies = {"/": page(text="v0")}
    cli.crawl(web.home)
    web.requests()
    web.replies["/"] = page(text="v1", seconds=1)
    suspended = cli.start(*site_command(web.home, max_age=0))
    wait_until(lambda: any(seen.path == "/" for seen in web.log))
    cli.suspend(suspended)
    cli.sql("DELETE FROM claims")
    cli.sql("DELETE FROM workers")
    web.replies["/"] = page(text="v2")
    cli.crawl(web.home, max_age=0)
    suspended.send_signal(signal.SIGCONT)
    cli.finish(suspended)
    assert cli.sql("SELECT excerpt FROM changes WHERE kind = 'changed'") == [("[-v0-]{+v2+}",)]


def test_a_damaged_body_is_named_and_fetched_again(site):
    site.cli.run("export", "pages/")
    of_page = "digest = (SELECT digest FROM copies JOIN urls USING (url_id) WHERE url = ?)"
    site.cli.sql(f"UPDATE bodies SET zstd = x'00ff' WHERE {of_page}", site.web / "tea1")
    next(site.cli.folder.rglob("tea1.md")).touch()
    assert f"{site.web / 'tea1'} is damaged" in site.cli.run("export", "pages/", exits=3).stderr
    assert "About tea1".lower() in next(site.cli.folder.rglob("tea1.md")).read_text().lower()
    site.crawl()
    assert (site.web.paths(), site.told(), site.export()) == (["/tea1"], [], site.exported)
    assert "13 unchanged" in site.cli.run("export", "pages/").stderr


def test_accept_does_not_believe_a_bad_day_that_is_over(site):
    site.answer(Reply("no", 404))
    site.crawl(max_age=0, exits=3)
    site.recover()
    site.crawl(accept=1)
    assert (site.told(), site.export()) == ([], site.exported)


def test_mixed_failures_are_a_bad_day_too(site):
    site.answer(Reply("no", 404), NAMES[:8])
    site.answer(Reply("no", 502), NAMES[8:])
    site.crawl(max_age=0, exits=3)
    assert (site.told(), site.export()) == ([], site.exported)


def test_accept_takes_a_login_wall_as_the_truth_for_good(site):
    site.answer(moved("/login", 302), ["tea1"])
    site.web.replies["/login"] = LOGIN
    site.crawl(max_age=0, accept=1)
    site.crawl(max_age=0)
    assert (site.told(), site.cli.cell(site.web / "tea1", "status_code")) == (
        ["moved tea1", "new login"],
        302,
    )
