"""`scrapy feeds`."""

import time

from tests.support.feeds import rss
from tests.support.web import Reply, page

ADVERTISING = Reply('<link rel="Alternate" type="application/rss+xml" href="/feed">')


def test_add_edit_search_and_remove(feeds, web, hook, location):
    web.replies = {"/": ADVERTISING, "/feed": rss("a", title="Tea \x1b[2J&amp; Cake"), "/other": rss()}
    feeds("add", web.home.replace("//", "//ann:hunter2@"), "--notify", hook.url, "--every", "15m")
    assert all(seen.headers["Authorization"] for seen in web.requests())
    feeds("add", web / "other", "--description", "Of coffee")
    (tea,) = feeds.listed("--search", "CAKE")
    assert (tea["url"], tea["title"], tea["interval"]) == (web / "feed", "Tea [2J& Cake", 900)
    feeds("edit", web.home, "--title", "Mine")
    assert "\tMine\t15 minutes\t" in feeds("search", "mine")
    assert "Removed 1 subscriber" in feeds("remove", tea["url"], "--notify", *tea["subscribers"])
    feeds("remove", "news")
    assert [(feed["title"], feed["subscribers"]) for feed in feeds.listed()] == [("Mine", [])]


def test_bad_input_gets_one_line_and_adds_nothing(feeds, cli, web):
    web.replies = {"/": page(), "/feed": rss()}
    for arguments, words in {
        ("add", web.home): "a web page, not a feed",
        ("add", web / "none"): "it answers 404",
        ("add", "ftp://ann:hunter2@host/"): "not an http or https URL",
        ("add", web / "feed", "--every", "soon"): "expected a duration",
        ("add", web / "feed", "--notify", "pigeon://hunter2"): "cannot notify pigeon://***",
        ("add", web / "feed", "tgram://hunter2"): "write it as crawlproj feeds add URL",
        ("refresh", "--every", "1h"): "--every does not go with refresh",
        ("remove", web / "feed"): "no feed is known",
        ("export", cli.store): "is the store itself",
    }.items():
        (line,) = feeds(*arguments, exits=2).splitlines()
        assert words in line
    assert feeds.listed() == []


def test_many_feeds_are_subscribed_to_and_edited_at_once(feeds, cli, web, hook, location):
    web.otherwise = rss()
    feeds("add", web / "a", "--name", "Чай")
    outlines = "".join(f'<outline xmlUrl="{web / path}"/>' for path in "ab")
    (cli.folder / "in.opml").write_text(f"<opml><body>{outlines}</body></opml>")
    feeds("import", "in.opml", "--notify", hook.url)
    assert feeds("edit", "--all", "--every", "2h", "--notify", hook.url + "2") == "Updated 2 feeds.\n"
    assert "another feed is named чай" in feeds("add", web / "c", "--name", "чай", exits=2)
    assert "--all goes only with" in feeds("edit", "--all", "--title", "Same", exits=2)
    assert "or give --all" in feeds("edit", "--every", "1h", exits=2)
    for name, hours in (("чай", 3), ("127-0-0-1", 5)):
        cli.sql("UPDATE feeds SET polled_at = ? WHERE name = ?", time.time() - hours * 3600, name)
    listed = [(feed["interval"], len(feed["subscribers"]), feed["status"]) for feed in feeds.listed()]
    assert listed == [(7200, 2, "quiet"), (7200, 2, "overdue")]


def test_a_feed_whose_host_is_down_is_added_unchecked(feeds, web):
    web.stop()
    assert "could not be checked now" in feeds("add", web / "feed")


def test_opml_imports_whole_and_exports_no_secret(feeds, cli, web, hook):
    web.replies = {"/": ADVERTISING, "/feed": rss("a"), "/b?x=1&copy=2": rss(), "/c": rss()}
    with_login = web.origin.replace("http://", "feed://ann:hunter2@")
    opml = f"""<?xml version="1.0" encoding="ISO-8859-2"?><opml><head><title/></head><body>
        <outline text="Folder"><outline text="Łódź &amp; co" xmlUrl="{web.home}"/>
        <outline title="B" XMLURL="{with_login}/b?x=1&copy=2" every="60s"/>
        </outline><outline xmlUrl="{web.home}"/><outline xmlUrl="javascript:x"/>
        <outline text="The "best" <b>one</b>" xmlUrl="{web / "c"}"/><!-- <outline xmlUrl="x.test"/> -->
        </body></opml>"""
    (cli.folder / "in.opml").write_bytes(opml.encode("iso-8859-2"))
    assert feeds("import", "in.opml") == "Added 3 feeds; 1 known or repeated.\n"
    assert {feed["status"] for feed in feeds.listed()} == {"overdue"}
    feeds("edit", web.home, "--notify", hook.url)
    feeds.poll()
    feeds("export", "out.opml")
    assert "hunter2" not in (cli.folder / "out.opml").read_text()
    cli.env["CRAWL_DB"] = "second.db"
    feeds("import", "out.opml")
    assert [(feed["url"], feed["title"], feed["interval"]) for feed in feeds.listed()] == [
        (web / "feed", "Łódź & co", 3600),
        (web / "b?x=1&copy=2", "B", 60),
        (web / "c", "News", 3600),
    ]
