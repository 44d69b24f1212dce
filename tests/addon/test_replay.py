"""Which requests of an own spider reach the web."""

import json

from tests.support.web import Reply, moved


def test_what_is_replayed_revalidated_and_downloaded(script, cli, web, location):
    def publish(itag):
        requests = [{"get": path} for path in ("fresh", "aged", "emptied", "secret", "hub", "dead")]
        metas = {"short": {"max_age": 0}, "always": {"dont_cache": True}, "tagged": {"itag": itag}}
        script.publish("/", *requests, *({"get": path, "meta": meta} for path, meta in metas.items()))

    for path in ("fresh", "aged", "emptied", "short", "always", "tagged", "below"):
        script.publish(f"/{path}", {"id": path})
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
    assert script.asked() == [*["/ 200"] * 2, *["/gate 302"] * 2, "/in 200"]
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
