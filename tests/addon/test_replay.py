"""Which requests of an own spider reach the web."""

import json

import pytest

from tests.support.web import Reply, moved


def test_what_is_replayed_revalidated_and_downloaded(script, cli, web, location):
    def publish(itag):
        requests = [{"get": path} for path in ("fresh", "aged", "emptied", "secret", "dead")]
        requests.append({"get": "hub", "by": "category"})
        metas = {"short": {"max_age": 0}, "always": {"dont_cache": True}, "tagged": {"itag": itag}}
        script.publish("/", *requests, *({"get": path, "meta": meta} for path, meta in metas.items()))

    for path in ("fresh", "aged", "emptied", "short", "always", "tagged", "below"):
        script.publish(f"/{path}", {"id": path})
    script.settings = {"CRAWL_MAX_AGE": "1d"}
    script.publish("/hub", {"get": "below"})
    script.publish("/secret", {"id": "secret"}, **{"Cache-Control": "private, No-Store"})
    publish(1)
    first = script.run()
    script.asked()
    publish(2)
    cli.sql("UPDATE urls SET mtime = '2020-01-01 00:00:00' WHERE url = ?", web / "aged")
    cli.sql("UPDATE urls SET mtime = NULL WHERE url = ?", web / "emptied")
    assert script.run() == first
    assert script.asked() == [
        *("/ 200", "/aged 304", "/always 200", "/dead 404", "/emptied 200"),
        *("/hub 304", "/secret 200", "/short 304", "/tagged 200"),
    ]
    assert cli.cell(web / "aged", "status_code, size") == (200, len(web.replies["/aged"].body))
    assert cli.sql("SELECT count(*) FROM bodies") == cli.sql("SELECT count(*) FROM replies") == [(8,)]


def test_a_copy_is_given_only_to_whoever_it_was_for(script, cli, web):
    def echo(seen):
        who = " ".join(
            seen.headers.get(name, "") for name in ("Authorization", "X-Api-Key", "Cookie", "User-Agent")
        )
        return Reply(json.dumps([{"id": who}]), headers={"ETag": '"stuck"', "Vary": "user-agent"})

    askers = [{"headers": {name: "ann"}} for name in ("Authorization", "X-Api-Key", "User-Agent")]
    askers += [{"cookies": {"user": "ann"}, "meta": {"cookiejar": 1}}, {}]
    web.replies["/me"] = echo
    script.settings = {"CRAWL_MAX_AGE": "1d"}
    script.publish("/", *({"get": "me", **asker} for asker in askers))
    for_ann = script.run()
    script.asked()
    assert script.run() == for_ann
    assert script.asked() == ["/ 304"]
    web.replies["/"].body = web.replies["/"].body.replace("ann", "bob")
    assert json.dumps(script.run()) == json.dumps(for_ann).replace("ann", "bob")
    assert script.asked() == ["/ 200", *["/me 200"] * 4]


def test_cookies_come_from_the_server_alone(script, cli, web):
    script.publish("/", {"get": "gate"}, **{"Set-Cookie": "visit=hunter2"})
    script.publish("/in", {"id": "in"})
    web.replies["/gate"] = lambda seen: (
        moved("/in", 302, "open=1") if "hunter2" in seen.headers.get("Cookie", "") else Reply(status=403)
    )
    assert script.run() == script.run() == [{"id": "in"}]
    assert script.asked() == [*["/ 200"] * 2, *["/gate 302"] * 2, "/in 200", "/in 304"]
    assert "hunter2" not in str(cli.sql("SELECT * FROM replies"))


def test_validators_do_not_follow_a_redirect(script, web):
    script.publish("/", {"id": "old"}, ETag='"same"')
    script.run()
    web.replies["/"] = moved("/new")
    script.publish("/new", {"id": "new"}, ETag='"same"')
    assert script.run() == [{"id": "new"}]


def test_sites_and_spiders_share_a_store_and_hide_nothing_from_each_other(script, cli, web):
    def crawl_site(**options):
        cli.env["SCRAPY_SETTINGS_MODULE"] = "crawlproj.settings"
        told = cli.crawl(web.home, **options)
        del cli.env["SCRAPY_SETTINGS_MODULE"]
        return told

    script.publish("/", {"id": "a"}, {"get": "private"})
    script.publish("/private")
    script.run()
    assert "Changes: 1 new, 0 changed" in crawl_site()
    cli.let_pass("1 day")
    script.publish("/", {"id": "b"})
    script.run()
    assert "Changes: 0 new, 1 changed" in crawl_site()
    assert [row["kind"] for row in script.json("changes", "--cursor", "reader")] == ["new", "changed"]
    assert script.changes("--cursor", "reader") == ["gone a", "new a", "new b"]
    assert script.changes("--cursor", "reader") == []


def test_a_store_that_fails_in_mid_run_costs_no_item(script, cli):
    script.publish("/", {"id": "a"})
    script.run()
    cli.sql("DROP TABLE replies")
    assert script.delivered() == ["a"]
    assert script.log.count("Going on without the memory") == 1
    assert "Traceback" not in script.log


@pytest.mark.parametrize("by", ["parse", "category"])
def test_the_last_page_of_a_list_is_not_replayed_beside_a_changed_first_one(script, by):
    def publish(first, second):
        script.publish("/", {"id": first}, {"get": "?page=2", "by": by})
        script.publish("/?page=2", {"id": second})

    script.settings = {"CRAWL_MAX_AGE": "1d"}
    publish("a", "b")
    script.run()
    publish("new", "a")
    assert script.run() == [{"id": "a"}, {"id": "new"}]


def test_all_pages_of_a_callback_that_has_yielded_requests_are_revalidated(script):
    script.publish("/", {"get": "teas", "by": "category"}, {"get": "cups", "by": "category"})
    script.publish("/teas", {"get": "assam"})
    script.publish("/cups", {"id": "cup"})
    script.publish("/assam", {"id": "assam"})
    script.run()
    script.asked()
    script.run(CRAWL_MAX_AGE="1d", LOG_LEVEL="INFO")
    assert script.asked() == ["/ 304", "/cups 304", "/teas 304"]
    assert (
        "scripted: 0 downloaded, 3 not modified, 1 replayed (the oldest from 0 min ago); results: 0 new"
        in script.log
    )
    assert "'results/seen': 2" in script.log


def test_no_cache_is_obeyed_and_a_304_updates_the_headers(script, cli, web):
    script.publish("/", {"get": "a"}, {"get": "b"}, {"get": "c", "headers": {"Cache-Control": "no-cache"}})
    for path, control in (("a", "no-cache"), ("b", "public, max-age=0"), ("c", "public")):
        script.publish(f"/{path}", {"id": path}, **{"Cache-Control": control})
    script.run()
    script.asked()
    web.replies["/a"] = Reply(status=304, headers={"Link": "</more>; rel=next", "Content-Type": "text/html"})
    script.publish("/more", {"id": "more"})
    assert len(script.run(CRAWL_MAX_AGE="1d")) == 4
    assert script.asked() == ["/ 304", "/a 304", "/b 304", "/c 304", "/more 200"]
    cli.env["SCRAPY_SETTINGS_MODULE"] = "crawlproj.settings"
    assert cli.run("show", web / "a", "--spider", "scripted").stdout == '[{"id": "a"}]'


def test_a_new_session_is_revalidated_by_etag_and_never_by_date(script, web):
    def visit(session, **settings):
        script.publish(
            "/", *({"get": path} for path in ("tagged", "dated", "varied")), **{"Set-Cookie": f"s={session}"}
        )
        script.run(**settings)
        return script.asked()[1:]

    old = "Mon, 01 Jan 2024 00:00:00 GMT"
    script.publish("/tagged", {"id": "a"})
    script.publish("/varied", {"id": "b"}, Vary="Cookie")
    web.replies["/dated"] = lambda seen: Reply(
        "[]", 304 if seen.headers["If-Modified-Since"] else 200, {"ETag": None, "Last-Modified": old}
    )
    visit(1)
    assert visit(2) == ["/dated 200", "/tagged 304", "/varied 200"]
    visit(3, CRAWL_IGNORE_COOKIES="s*")
    assert visit(4, CRAWL_IGNORE_COOKIES="s*") == ["/dated 304", "/tagged 304", "/varied 304"]


def test_the_last_line_says_why_nothing_was_saved(script):
    script.publish("/", {"id": "a"}, ETag=None)
    script.run()
    script.run(LOG_LEVEL="INFO")
    assert "0 gone. No download was saved: the site sends no ETag or Last-Modified." in script.log


def test_a_page_that_changes_a_cookie_is_downloaded(script, web):
    script.publish("/", {"get": "switch"}, **{"Set-Cookie": "currency=USD"})
    script.publish("/switch", {"get": "price"}, **{"Set-Cookie": "currency=EUR"})
    web.replies["/price"] = lambda seen: Reply(json.dumps([{"id": seen.headers["Cookie"]}]))
    assert script.run() == script.run() == [{"id": "currency=EUR"}]
