"""Redirects: each is a row, the scope follows the start URL's, and cookie gates open."""

from tests.support.web import Reply, Web, moved, page, robots


def behind_gate(reply, gate):
    return lambda seen: reply if "pass=1" in seen.headers.get("Cookie", "") else gate


def test_the_scope_follows_the_start_url_each_time_it_moves(cli, web):
    web.replies = {"/latest/": moved("/v1/", 302), "/v1/": page("a", "/v2/"), "/v2/": page("a")}
    web.otherwise = page()
    cli.crawl(web / "latest/")
    assert web.paths() == ["/latest/", "/v1/", "/v1/a"]
    web.replies["/latest/"] = moved("/v2/", 302)
    cli.sql("UPDATE urls SET mtime = NULL WHERE url = ?", web / "latest/")
    cli.crawl()
    assert web.paths() == ["/latest/", "/v2/", "/v2/a"]
    cli.crawl(max_age=0)
    assert web.paths() == ["/latest/", "/v2/", "/v2/a"]


def test_the_scope_follows_to_another_origin_of_the_host(cli, web):
    with Web("127.0.0.1") as secure:
        web.replies = {"/": moved(secure.home)}
        secure.replies = {"/": page("/a"), "/a": page()}
        cli.crawl(web.home)
        assert secure.paths() == ["/", "/a"]


def test_a_move_to_another_host_is_reported(cli, web, elsewhere):
    web.replies = {"/": moved(elsewhere.home)}
    assert f"{web.home} has moved to {elsewhere.home}" in cli.crawl(web.home)
    assert elsewhere.log == []


def test_loops_endless_chains_and_bad_locations_end(cli, web):
    web.replies = {
        "/": page("/self", "/ping", "/chain?0", "/nowhere", "/bad", "/refresh"),
        "/self": moved("/self", 302, cookie="again=1"),
        "/ping": moved("/pong", 302, cookie="again=2"),
        "/pong": moved("/ping", 302, cookie="again=3"),
        "/nowhere": moved(None),
        "/bad": moved("http://[bad"),
        "/refresh": page(headers={"Refresh": "0; url=/fresh"}),
        "/fresh": page(),
    }
    web.otherwise = lambda seen: (
        moved(f"/chain?{int(seen.path[7:]) + 1}") if "?" in seen.path else Reply(status=404)
    )
    assert "1 after too many redirects" in cli.crawl(web.home)
    paths = web.paths()
    assert sum(path.startswith("/chain") for path in paths) == 21
    assert max(map(paths.count, paths)) <= 3
    assert cli.working(web) == ["/", "/fresh"]


def test_a_gate_on_another_url_opens_in_every_run(cli, web):
    web.replies = {
        "/": behind_gate(page("/inside"), moved("/consent", 302)),
        "/consent": moved("/", 302, cookie="pass=1; Path=/"),
        "/inside": behind_gate(page(), moved("/consent", 302)),
    }
    cli.crawl(web.home)
    assert cli.working(web) == ["/", "/inside"]
    cli.sql("UPDATE urls SET mtime = datetime('now', '-2 days') WHERE url = ?", web.home)
    web.requests()
    cli.crawl(web.home)
    assert [(seen.path, seen.status) for seen in web.requests()] == [
        ("/", 302),
        ("/consent", 302),
        ("/", 304),
    ]
    assert cli.working(web) == ["/", "/inside"]


def test_a_redirect_that_does_not_come_back_is_recorded_and_obeys_robots(cli, web):
    web.replies = {
        "/robots.txt": robots("Disallow: /closed"),
        "/": page("/a", "/b", headers={"Set-Cookie": "pass=1"}),
        "/a": page(),
        "/b": page(),
        "/sale": page(),
    }
    cli.crawl(web.home)
    web.replies |= {"/a": moved("/closed", 302), "/b": moved("/sale", 302)}
    cli.crawl(web.home, max_age=0)
    assert "/closed" not in web.paths()
    assert [cli.cell(web / path, "status_code") for path in ("a", "b", "sale")] == [302, 302, 200]


def test_a_watched_redirect_that_points_elsewhere_is_a_change(cli, web):
    web.otherwise = page()
    (cli.folder / "watch.txt").write_text(web / "latest")
    for target in ("/v1", "/v2", "/v2?signature=1", "/v1"):
        web.replies["/latest"] = moved(target, 302)
        cli.crawl(urls="watch.txt", max_age=0)
    assert cli.sql("SELECT detail FROM changes WHERE kind = 'moved'") == [(web / "v2",), (web / "v1",)]


def test_a_page_may_set_a_second_cookie_after_its_gate(cli, web):
    def gated(seen):
        cookies = seen.headers.get("Cookie", "")
        if "x=" not in cookies:
            return moved("/gate", 302)
        return page() if "y=" in cookies else moved("/a", 302, "y=1")

    web.replies = {"/": page("/a"), "/a": gated, "/gate": moved("/a", 302, "x=1; Path=/")}
    cli.crawl(web.home)
    assert cli.cell(web / "a", "status_code") == 200
