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


def test_fragments_malformed_links_and_styles(cli, web, elsewhere, location):
    def sheet(css):
        return Reply(css, headers={"Content-Type": "text/css"})

    filler = "Tea. " * 20_000
    far = [elsewhere / path for path in ("hop#end", "hop#lost", "late", "plain")]
    near = ["/a#here", "/a#lost", "/a#denied", "#own", "/old#here", "/named#x", "/refresh#x", "/a.pdf#page=2"]
    web.replies = {
        "/": page(
            *near,
            *far,
            "htp://x",
            "/cdn-cgi/l/email-protection#1f",
            text='<link rel=stylesheet href="/css/a.css">',
        ),
        "/a": page("/#top", text="<b id=here>Tea</b>"),
        "/old": moved("/a"),
        "/named": moved("/a#gone"),
        "/refresh": page(text='<meta http-equiv=refresh content="0; url=/a#here">'),
        "/a.pdf": Reply("%PDF-", headers={"Content-Type": "application/pdf"}),
        "/css/a.css": sheet(f'/* {filler} */ @import "deep/b.css";'),
        "/css/deep/b.css": sheet('@import "../a.css"; p { background: url(lost.png) }'),
    }
    long_page = page(text=f"{filler}<b id=end></b>")
    elsewhere.replies = {"/hop": moved("/long"), "/long": long_page, "/late": long_page, "/plain": long_page}
    cli.crawl(web.home, external=1, assets=1, deny="#denied")
    expected = {
        "/#own": (200, ["/"], None, False),
        "/a#lost": (200, ["/"], None, False),
        "/css/deep/lost.png": (404, ["/css/deep/b.css"], None, False),
        "/named#x": (200, ["/"], "/a#gone", False),
        elsewhere / "hop#lost": (200, ["/"], elsewhere / "long#lost", False),
        "htp://x": (None, ["/"], None, False),
    }
    assert {row[0]: row[1:] for row in report(cli, broken_links, web.origin)} == expected
    assert "/cdn-cgi/l/email-protection" not in web.paths()

    # The sheets answer 304 now, and a page that was only checked gains a link to an anchor.
    web.replies["/a"] = page(elsewhere / "late#lost", text="<b id=here>Tea</b><b id=lost></b>")
    cli.crawl(web.home, max_age=0)
    del expected["/a#lost"]
    expected[elsewhere / "late#lost"] = (200, ["/a"], None, False)
    assert {row[0]: row[1:] for row in report(cli, broken_links, web.origin)} == expected
    assert elsewhere.paths().count("/plain") == 2


def test_missing_anchors_fail_a_check_only_on_request(cli, history):
    """These pages are stored without their anchors, as release 0.1 stored them."""
    history.run(
        {"": '<a href="a#lost"></a><a href="a#here"></a>', "a": "<p id=here>"}, links=["a"], finished=False
    )
    listed = cli.run("links", "--exit-code").stdout
    assert listed == "no anchor\thttp://site.test/a#lost\thttp://site.test/\tthe page has no such anchor\n"
    assert history.count("anchors WHERE names IS NOT NULL") == 2
    assert cli.run("links", "--exit-code", "--fragments", exits=4).stdout == listed
