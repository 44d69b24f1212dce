"""Results, their changes, and `CRAWL_EMIT=changed`."""

import csv
import signal

from tests.support.web import Reply, moved


def test_a_result_from_new_to_gone_and_back(script, cli, location):
    script.publish("/", {"id": "a", "price": 1, "seen": 1}, {"id": "b"}, {})
    assert len(script.run(CRAWL_EMIT="changed")) == 3
    script.publish("/", {"seen": 2, "price": 1, "id": "a"}, {"id": "b"})
    assert (script.delivered(), script.changes()) == ([], [])
    script.publish("/", {"id": "a", "price": 2, "seen": 3})
    assert script.delivered() == ["a"]
    changed, gone = script.json("changes", "--spider", "scripted")
    assert (changed["kind"], changed["fields"]) == ("changed", {"price": {"old": 1, "new": 2}})
    assert (gone["kind"], gone["result"]) == ("gone", {"id": "b"})
    script.publish("/", {"id": "a", "price": 1}, {"id": "b"})
    assert (script.delivered(), script.changes()) == (["a", "b"], ["changed a", "new b"])
    assert "1 URL, 2 results, 6 changes" in cli.run("forget", "--spider", "scripted").stdout
    assert cli.sql("SELECT count(*) FROM bodies") == [(0,)]
    assert "no spider named scripted" in cli.run("results", "scripted", exits=2).stderr


def test_only_a_page_that_was_heard_out_loses_results(script, web, location):
    fates = ("dead", "moved", "down", "crashing", "emptied", "unlinked", "first", "shifting")
    for fate in fates:
        script.publish(f"/{fate}", {"id": fate})
    script.publish("/", *({"get": fate} for fate in fates))
    script.run()
    script.publish("/", *({"get": fate} for fate in fates if fate != "unlinked"), {"id": "shifting"})
    script.publish("/crashing", "crash")
    script.publish("/emptied")
    script.publish("/shifting")
    script.publish("/first", {"get": "down", "next": True})
    web.replies |= {"/dead": Reply(status=410), "/moved": moved("/emptied"), "/down": Reply(status=503)}
    web.replies["/"].body = web.replies["/"].body.replace('"first"}', '"first", "next": true}')
    script.run(CRAWL_MAX_AGE=0)
    assert script.changes() == ["gone dead", "gone moved"]
    script.run()
    assert script.changes() == ["gone emptied"]
    assert script.results() == ["crashing", "down", "first", "shifting", "unlinked"]


def test_no_failure_makes_an_item_count_as_delivered_or_gone(script):
    script.publish("/", {"id": "old"})
    script.run()
    script.publish("/", {"id": "a"}, {"id": "b"})
    script.run("kill", exits=-signal.SIGKILL)
    assert script.results() == ["a", "b", "old"]
    assert script.delivered("close") == ["a", "b"]
    script.run(to="/dev/full:jsonl", CRAWL_EMIT="changed")
    assert "No space left" in script.log
    assert script.delivered("crash:a") == ["b"]
    assert script.changes() == ["new a", "new b"]
    assert script.delivered("drop:a") == []
    assert script.changes() == ["gone old"]
    assert script.delivered() == ["a"]


def test_an_item_that_is_no_json_is_logged_and_passed_on(script):
    script.publish("/", {"id": "odd", "raw": True}, {"id": "plain"})
    script.run(to="out.pickle", CRAWL_EMIT="changed")
    assert "was not stored: TypeError" in script.log
    assert script.results() == ["plain"]
    assert script.run("mend", CRAWL_EMIT="changed") == [{"id": "odd", "raw": "ff"}]
    assert script.results() == ["odd", "plain"]


def test_an_override_shapes_results_and_one_that_fails_is_tried_again(script):
    script.publish("/", {"id": "a"}, {"id": "bad"}, {"id": "c"})
    worker = {"CRAWL_RESULT_WORKER": "bookshop.scripted.Shouting"}
    assert script.delivered(**worker) == ["a", "bad", "c"]
    assert "ValueError: not this one" in script.log
    assert script.delivered(**worker) == ["bad"]
    assert script.results() == ["A", "C"]


def test_the_last_of_two_items_with_one_key_counts_and_csv_stays_text(script, cli):
    script.publish("/", {"id": "a"}, {"get": "more"})
    script.publish("/more", {"id": "a", "url": "=1+1", "=x": [1, "b"]})
    assert script.delivered() == ["a", "a"]
    assert script.delivered() == []
    script.run()
    assert script.changes("--since", "1d") == ["new a"]
    heading, row = csv.reader(cli.run("results", "scripted", "--csv").stdout.splitlines())
    assert (heading[4:], row[4:]) == (["id", "result.url", "'=x"], ["a", "'=1+1", '[1,"b"]'])


def test_results_that_all_go_at_once_are_held_until_accepted(script, location):
    script.settings = {"CRAWL_MAX_AGE": "1d"}
    script.publish("/", {"get": "list"})
    script.publish("/list", *({"id": number} for number in range(9)))
    script.run()
    script.publish("/list")
    for _ in range(2):
        script.run(CRAWL_MAX_AGE=0)
    assert (script.changes(), "9 results went at once" in script.log) == ([], True)
    script.publish("/list", *({"id": number} for number in range(9)))
    assert len(script.run()) == 9
    script.publish("/list")
    script.run(CRAWL_MAX_AGE=0, CRAWL_ACCEPT=1)
    assert script.results() == []


def test_the_pages_of_unreached_results_are_checked(script, web, location):
    for name in ("kept", "unlisted", "deleted"):
        script.publish(f"/{name}", {"id": name})
    script.publish("/", *({"get": name} for name in ("kept", "unlisted", "deleted")))
    script.run()
    script.publish("/", {"get": "kept"})
    del web.replies["/deleted"]
    assert script.run() == [{"id": "kept"}]
    assert script.results() == ["kept", "unlisted"]


def test_two_projects_with_one_spider_name_are_kept_apart(script, cli):
    script.publish("/", {"id": "a"})
    assert script.delivered() == ["a"]
    cli.env["SCRAPY_SETTINGS_MODULE"] = "bookshop.settings"
    delivered = []
    for project in ("first", "second", "second", "first"):
        cli.env["SCRAPY_PROJECT"] = project
        delivered.append(script.delivered())
    assert delivered == [[], ["a"], [], []]
    assert len(script.json("results", "second/scripted")) == 1


def test_unreached_pages_are_not_asked_for_without_the_spiders_own_headers(script, web):
    script.publish("/b", {"id": "b"})
    script.publish("/", {"id": "a"}, {"get": "b", "headers": {"X-Api-Key": "k"}})
    script.run()
    script.asked()
    script.publish("/", {"id": "a"})
    script.run()
    assert (script.asked(), script.results()) == (["/ 200"], ["a", "b"])


def test_a_result_stays_while_any_page_of_its_list_fails(script, web):
    script.publish("/", {"id": "a"}, {"get": "2", "next": True}, {"get": "3", "next": True})
    script.publish("/2", {"id": "b"}, {"id": "c"})
    script.publish("/3", {"id": "d"})
    script.run()
    script.publish("/2", {"id": "new"}, {"id": "b"})
    web.replies["/3"] = Reply(status=503)
    script.run()
    assert script.changes() == ["new new"]
