from collections import Counter

from crawlproj.links.report import broken_links, orphans, redirects
from crawlproj.store.opening import open_existing
from tests.support.cli import NO_RETRIES
from tests.support.web import Reply, Web, moved, page, robots


def report(cli, which, origin):
    def short(url):
        return url and url.removeprefix(origin)

    found = which(open_existing(cli.env.get("CRAWL_DB", cli.store), to_write=False), None)
    return [
        (
            short(link.url),
            link.status_code,
            list(map(short, link.referrers)),
            short(link.target),
            link.unverified,
        )
        for link in found
    ]


def test_broken_unverified_and_redirecting_links(cli, web, location):
    web.replies = {
        "/robots.txt": robots("Disallow: /closed"),
        "/": page("/a", "/closed", "/hop", "/loop", "/old", "/walled", "/down", text="<img src=/lost.png>"),
        "/a": page("/hop"),
        "/hop": moved("/hop2"),
        "/hop2": moved("/dead"),
        "/loop": moved("/loop"),
        "/old": moved("/a"),
        "/walled": Reply(status=401),
        "/down": Reply(status=500),
    }
    cli.crawl(web.home, *NO_RETRIES, assets=1)
    assert report(cli, broken_links, web.origin) == [
        ("/down", 500, ["/"], None, False),
        ("/hop", 404, ["/", "/a"], "/dead", False),
        ("/loop", 301, ["/"], "/loop", False),
        ("/lost.png", 404, ["/"], None, False),
        ("/closed", None, ["/"], None, True),
        ("/walled", 401, ["/"], None, True),
    ]
    assert report(cli, redirects, web.origin)[-1] == ("/old", 301, ["/"], "/a", False)
    assert (
        f"{web / 'hop'},404,{web.home} {web / 'a'},{web / 'dead'},,false" in cli.run("links", "--csv").stdout
    )

    cli.crawl(web.home, deny="down|hop|loop", assets="")
    assert "unverified" in cli.run("links", "--broken", "--exit-code").stdout


def test_a_dead_start_url_fails_the_check(cli, history):
    history.visit(404)
    cli.run("links", "--exit-code", exits=4)


def test_an_orphan_is_reached_neither_by_links_nor_by_redirects(cli, web, location):
    web.replies = {
        "/": page("/old", "/x"),
        "/old": moved("/new"),
        "/new": page(),
        "/x": page("/y"),
        "/y": page("/x"),
    }
    cli.crawl(web.home)
    web.replies["/"] = page("/old")
    cli.crawl(web.home, max_age=0)
    assert report(cli, orphans, web.origin) == [
        ("/x", 200, ["/y"], None, False),
        ("/y", 200, ["/x"], None, False),
    ]


def test_links_that_could_not_be_asked_for_are_unverified(cli, web, elsewhere):
    with Web("127.0.0.3") as down:
        web.replies = {"/": page(down.home, *(elsewhere / str(number) for number in range(20)))}
        down.otherwise, elsewhere.replies = Reply(status=503), {"/robots.txt": Reply(status=404)}
        elsewhere.otherwise = Reply(status=429, headers={"Retry-After": 3600})
        told = cli.crawl(web.home, *NO_RETRIES, external=1)
    asked = len(elsewhere.paths())
    assert f"Still due: {20 - asked} URLs" in told
    notes = Counter(line.split("\t")[3] for line in cli.run("links", "--exit-code").stdout.splitlines())
    assert notes == {
        "answers 429": asked,
        "not checked yet": 20 - asked,
        "on a host whose robots.txt fails": 1,
    }
