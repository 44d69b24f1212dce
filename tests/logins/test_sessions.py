import json
from base64 import b64encode
from itertools import count
from threading import Lock
from urllib.parse import parse_qsl

import pytest

from tests.support.cli import NO_RETRIES, setting
from tests.support.web import Reply, Web, moved, page

FORM = '<form method=post action="{}"><input name=user><input type=password name=password></form>'
LOGGED_OUT = {
    "redirect": moved("/enter?next=/", 302),
    "403": Reply("stranger", 403),
    "form": Reply("<p>stranger" + FORM.format("/enter")),
    "404": Reply("stranger", 404),
}
FEED = Reply("<rss version='2.0'><channel><title>News</title></channel></rss>")


class Club:
    """Twenty pages for members, and ten that even they are refused. A session ends at each of `ends_at`."""

    def __init__(self, web, logged_out=LOGGED_OUT["redirect"]):
        self.web, self.logged_out, self.session, self.posts, self.ends_at = web, logged_out, None, 0, set()
        self.options = {"login": web / "enter", "login_user": "ann", "login_password": "open sesame"}
        self._numbers, self._lock = count(10**15), Lock()
        self.paths = [f"/{number}" for number in range(20)]
        web.replies = dict.fromkeys(["/", "/feed", *self.paths], self._page) | {"/enter": self._enter}
        web.replies |= {f"/staff/{number}": Reply(status=403) for number in range(10)}

    def _enter(self, seen):
        if not seen.body:
            return Reply(FORM.format(""))
        self.posts += 1
        if dict(parse_qsl(seen.body.decode())) != {"user": "ann", "password": "open sesame"}:
            return Reply("<p role=alert>No such member.</p>" + FORM.format(""))
        self.session = str(next(self._numbers))
        return moved("/", 303, cookie=f"sid={self.session}")

    def _page(self, seen):
        with self._lock:
            if seen.path in self.ends_at:
                self.ends_at.remove(seen.path)
                self.session = None
            if f"sid={self.session}" != seen.headers["Cookie"]:
                return self.logged_out
        links = [*self.paths, *(f"/staff/{number}" for number in range(10)), f"/pin?token={self.session}"]
        return FEED if seen.path == "/feed" else page(*links, text=f"Page {seen.path}")


def changes(cli):
    return [json.loads(line)["kind"] for line in cli.run("changes", "--json").stdout.splitlines()]


@pytest.mark.parametrize("sign", LOGGED_OUT)
def test_an_ended_session_is_renewed_once_and_changes_nothing(cli, web, sign):
    club = Club(web, LOGGED_OUT[sign])
    cli.crawl(web.home, **club.options)
    assert club.posts == 1
    club.ends_at = {"/7"}
    cli.crawl(max_age=0, workers=2 if sign == "403" else 1)
    assert (club.posts, len(cli.working(web)), changes(cli)) == (3, 21, [])
    assert not any(path.startswith("/pin") for path in web.paths())
    if sign == "form":
        warc = cli.run("export", "-", "--format", "warc").stdout
        assert [each for each in ("stranger", "100000000000000", "Page /7") if each in warc] == ["Page /7"]


def test_a_failed_login_stops_its_site_alone(cli, web, elsewhere):
    club, elsewhere.replies = Club(web), {"/": page()}
    cli.run("sites", "add", elsewhere.home)
    assert "variable WORD is not set" in cli.crawl(
        web.home, exits=3, **club.options | {"login_password": "${WORD}"}
    )
    assert web.log == []
    cli.env["WORD"] = "wrong"
    assert 'refuses the login: "No such member."' in cli.crawl(workers=3, exits=3)
    assert (club.posts, cli.working(elsewhere)) == (1, ["/"])
    web.replies["/enter"] = lambda seen: Reply(status=503) if seen.body else Reply(FORM.format(""))
    assert "cannot be reached to log in: it answers 503" in cli.crawl(None, *NO_RETRIES, exits=3)
    web.replies["/enter"] = lambda seen: moved(elsewhere.home, 307) if seen.body else Reply(FORM.format(""))
    assert f"the password would go to {elsewhere.origin}" in cli.crawl(exits=3)
    assert not any(seen.body for seen in elsewhere.log)


def test_cookies_that_have_expired_are_a_failure(cli, web):
    club = Club(web, page("/login", text="A stranger's page"))
    club.session = "1234567890"
    (cli.folder / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\t1234567890\n")
    assert (
        f"cookies={cli.folder}/cookies.txt"
        in cli.run("sites", "add", web.home, "-a", "cookies=cookies.txt").stdout
    )
    cli.crawl()
    club.ends_at = {"/7"}
    assert "is not logged in" in cli.crawl(max_age=0, exits=3)
    assert changes(cli) == []


def test_secrets_stay_with_their_origin_and_the_proxy_carries_all(cli, web):
    with Web("127.0.0.1") as other, Web("127.0.0.3") as proxy:
        proxy.replies = {
            web / "robots.txt": moved(other / "robots.txt"),
            web / "sitemap.xml": moved(other / "sitemap.xml"),
            web / "login": Reply("<title>Log in</title>" + FORM, headers={"ETag": None}),
            web.home: page(
                other.home, "/login", text="You sent hunter2-key", headers={"Echo": "hunter2-key"}
            ),
        }
        headers = ["-a", "header=X-Key: hunter2-key", "-a", "header=Cookie: sid=hunter2", "-L", "DEBUG"]
        address = proxy.origin.replace("//", "//ann:hunter2@")
        told = cli.crawl(web.home, *headers, *setting(COOKIES_DEBUG=1), proxy=address, external=1)
        cli.crawl(max_age=0)
        sent = {
            (seen.path.startswith(web.home), seen.headers["X-Key"], seen.headers["Cookie"])
            for seen in proxy.log
        }
        assert sent == {(True, "hunter2-key", "sid=hunter2"), (False, None, None)}
        assert all(seen.headers["Proxy-Authorization"] for seen in proxy.log)
        assert web.log == other.log == []
    for command in (["sites", "list"], ["status", "--json"], ["export", "-", "--format", "warc"]):
        told += cli.run(*command).stdout
    assert "hunter2" not in told
    assert "header=" in cli.crawl(None, *setting(DEFAULT_REQUEST_HEADERS='{"cookie": "a=b"}'), exits=2)


def test_what_a_login_saw_is_kept_from_other_sites(cli, web, location):
    web.replies = {
        "/": page("/club/", "/club/a"),
        "/club/": lambda seen: page("a", text=f"For {seen.headers['X-Key']}", headers={"ETag": '"1"'}),
        "/club/a": page(),
        "/blog/": page("/club/a"),
        "/old/": moved("/club/"),
    }
    cli.crawl(web / "club/")
    assert "1 changed, 0 gone" in cli.crawl(web / "club/", header="X-Key: ann")
    assert f"{web.home} and {web / 'club/'} both cover" in cli.crawl(web.home, exits=2)
    cli.run("sites", "add", web / "blog/", "-a", "external=1")
    cli.run("sites", "add", web / "old/")
    (cli.folder / "list.txt").write_text(web.home)
    cli.run("sites", "add", "list.txt")
    (cli.folder / "list.txt").write_text(web / "club/a")
    web.requests()
    assert "list.txt is not crawled" in cli.crawl(max_age=0, exits=3)
    assert sorted((seen.path, seen.headers["X-Key"]) for seen in web.requests()) == [
        *(("/blog/", None), ("/club/", "ann"), ("/club/a", "ann"), ("/old/", None))
    ]
    cli.run("sites", "edit", web / "club/", "-a", "header=")
    assert "no longer has" in cli.run("sites", "add", web.home, exits=2).stderr
    cli.run("sites", "remove", web / "club/")
    cli.run("sites", "add", web.home)
    assert "For ann" not in cli.run("export", "-", "--format", "jsonl").stdout


def test_feeds_take_the_same_options(cli, web, elsewhere):
    club, elsewhere.replies = Club(web), {"/feed": FEED, "/hook": Reply()}
    cli.env |= {"WORD": "s3c@ret", "HOOK": (elsewhere / "hook").replace("http", "json")}
    options = (word for pair in club.options.items() for word in ("-a", "=".join(pair)))
    cli.run("feeds", "add", web / "feed", *options)
    cli.run("feeds", "add", (elsewhere / "feed").replace("//", "//ann:${WORD}@"), "--notify", "${HOOK}")
    cli.run("crawl", "feeds")
    item = "<item><guid>1</guid><title>Tea</title></item></channel>"
    elsewhere.replies["/feed"] = Reply(FEED.body.replace("</channel>", item))
    cli.run("feeds", "refresh")
    cli.run("crawl", "feeds")
    *polls, hook = elsewhere.requests()
    assert {seen.headers["Authorization"] for seen in polls} == {
        "Basic " + b64encode(b"ann:s3c@ret").decode()
    }
    assert b"Tea" in hook.body
    assert cli.sql("SELECT target FROM subscribers") == [("${HOOK}",)]
    del cli.env["WORD"]
    cli.run("feeds", "refresh")
    assert "variable WORD is not set" in cli.run("crawl", "feeds", exits=3).stderr


def test_sites_that_share_a_wrong_password_try_it_once(cli, web):
    club = Club(web)
    options = [f"-a{name}={text}" for name, text in (club.options | {"login_password": "wrong"}).items()]
    cli.run("sites", "add", web / "a/", *options)
    cli.run("sites", "add", web / "b/", *options)
    assert "refuses the login" in cli.crawl(exits=3)
    assert club.posts == 1


def test_overlapping_sites_gain_a_login_together(cli, web):
    def personal(*links):
        return lambda seen: page(*links, text=f"For {seen.headers['X-Key']}", headers={"ETag": '"1"'})

    web.replies = {
        "/": personal("/in/"),
        "/in/": personal("/in/a", "/b"),
        "/in/a": personal(),
        "/b": personal(),
    }
    cli.run("sites", "add", web / "in/")
    cli.crawl(web.home)
    assert "both cover" in cli.run("sites", "edit", web.home, "-a", "header=X-Key: ann", exits=2).stderr
    cli.run("sites", "edit", web.home, web / "in/", "-a", "header=X-Key: ann")
    web.requests()
    cli.crawl()
    assert sorted((seen.path, seen.headers["X-Key"], seen.status) for seen in web.requests()) == [
        (path, "ann", 200) for path in ("/", "/b", "/in/", "/in/a")
    ]
