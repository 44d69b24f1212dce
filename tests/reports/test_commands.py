"""The reporting commands as a person or a script meets them."""

import json
import os
import select
import socket

import pytest

from crawlproj.sites.status import site_status
from tests.support.history import HOME
from tests.support.web import page, robots


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("command", "exits", "cause"),
    [
        ("diff http://ann:hunter2@site.test/nope", 2, "does not know http://ann:***@site.test/nope"),
        ("show site.test/unvisited", 2, "no copy of http://site.test/unvisited"),
        ("show site.test --at 9", 2, "no version is stored for --at 9"),
        ("changes --site other.test", 2, f"no site is remembered as other.test; there is {HOME}"),
        ("changes --since lately", 2, "--since: lately: expected a duration"),
        ("links --borken", 2, "there is no option --borken"),
        ("forget --cursor nobody", 2, "no cursor is named nobody"),
        ("export --format csv missing/pages.csv", 1, "cannot write to missing/pages.csv: No such file"),
        ("export --format csv data/crawl.db", 2, "is the store itself"),
        ("status -s CRAWL_DB=absent.db", 1, "there is no store at"),
        ("crawl site -a select=main[", 2, "bad option select=main[: not a CSS selector"),
    ],
)
@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_bad_input_gets_one_line(cli, history, command, exits, cause):
    history.run({"": "home"}, links=["unvisited"])
    done = cli.run(*command.split(), exits=exits)
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert done.stdout == ""
    assert [path.name for path in cli.folder.iterdir()] == ["data"]


def test_show_gives_each_version_by_number_and_by_time(cli, history):
    for text in ("<p>one", "<p>two", "<p>two<!-- noise -->"):
        history.visit(text)
    first, second = json_lines(cli.run("show", HOME, "--history", "--json"))
    assert cli.run("show", HOME).stdout == "<p>two<!-- noise -->"
    assert cli.run("show", HOME, "--at", first["time"]).stdout == "<p>one"
    assert cli.run("show", HOME, "--at", second["version"]).stdout == "<p>two"


def test_a_terminal_gets_marked_words_and_no_control_codes_from_the_web(cli, history):
    history.visit("<p>Tea costs 3 coins")
    history.visit("<p>Tea costs 4 coins<p>\x1b]0;owned\x07")
    diff = cli.on_terminal("diff", HOME)
    assert "\x1b[31mTea costs \x1b[0m\x1b[7;31m3\x1b[0m\x1b[31m coins" in diff
    for shown in (diff, cli.on_terminal("show", HOME), cli.run("changes", "--diff").stdout):
        assert "\\x1b]0;owned\\x07" in shown
        assert "\x07" not in shown
    cli.env["NO_COLOR"] = "1"
    assert cli.on_terminal("changes").splitlines() == [
        "time                  kind     url                note",
        f"1970-01-12 13:50:01Z  changed  {HOME}  Tea costs [-3-]{{+4+}} coins ]0;owned",
    ]


def test_a_cursor_stays_when_its_reader_dies_and_gives_two_readers_each_change_once(cli, history):
    history.run({"": "home", "a": "a"}, links="a")
    reading, writing = os.pipe()
    with os.fdopen(reading) as never_read, os.fdopen(writing, "w") as output:
        feeding = cli.start("changes", "--cursor", "index", stdout=output)
        assert select.select([never_read], [], [], 90)[0]
    assert "Broken pipe" in cli.finish(feeding, exits=1).stderr
    ours, theirs = socket.socketpair()
    with ours, theirs:
        feeding = cli.start("changes", "--cursor", "index", stdout=theirs)
        ours.recv(1)
    cli.finish(feeding, exits=1)

    with (cli.folder / "given.jsonl").open("a") as spool:
        for reader in [cli.start("changes", "--cursor", "index", "--json", stdout=spool) for _ in range(2)]:
            cli.finish(reader)
    assert [json.loads(line)["seq"] for line in (cli.folder / "given.jsonl").read_text().splitlines()] == [
        1,
        2,
    ]


def test_status_counts_by_the_rule_of_the_next_run(cli, history):
    def status():
        return site_status(history.db, history.reader.sites.named(HOME), history.now + 10)

    history.run({"": "home", "a": "a", "b": 500}, links=["a", "b", "c"], max_age="1000s")
    assert status() == (4, 1, 1, history.now, history.now + 10, 0)
    history.run({"c": "c", "b": "b"})
    history.run({}, max_age=0, finished=False)
    assert status()[:3] == (4, 0, 0)
    assert status().next_run == history.now - 199 + 900
    cli.sql("UPDATE urls SET mtime = NULL WHERE url = ?", HOME)
    assert status().due == 1
    (row,) = json_lines(cli.run("status", "--json"))
    assert (row["site"], row["known"], row["last_run"]) == (HOME, 4, "1970-01-12T13:51:40.000Z")
    assert row["store_size"] > 0


def test_each_site_has_its_own_health(cli, web, elsewhere, location):
    web.replies = {"/": page("/a"), "/a": page()}
    for site in (web, elsewhere):
        cli.crawl(site.home)
    elsewhere.stop()
    cli.crawl(None, "-s", "RETRY_TIMES=0", max_age=0, exits=3)
    up, down = map(json.loads, cli.run("status", "--json").stdout.splitlines())
    assert (up["health"], up["problem"], down["health"]) == ("ok", None, "incomplete")
    assert down["problem"].startswith(elsewhere.origin)
    assert cli.sql("SELECT checked FROM run_sites WHERE run_id = 3 AND site_id = 1") == [(2,)]
    cli.sql("UPDATE runs SET started_at = started_at - 200000")
    cli.sql("UPDATE urls SET mtime = NULL")
    assert "\toverdue\n" in cli.run("status").stdout


def test_slips_that_must_not_pass_unnoticed(cli, web, elsewhere):
    web.replies["/"] = page()
    cli.crawl(web.home, select="p")
    cli.run("export", "pages/")
    assert "answers 404" in cli.crawl(elsewhere / "typo/", "-L", "WARNING")
    assert "select belongs to one site" in cli.crawl(select="h1", exits=2)
    good, mistyped = map(json.loads, cli.run("status", "--json").stdout.splitlines())
    assert (good["options"], good["health"], mistyped["health"]) == ({"select": "p"}, "ok", "incomplete")
    cli.env["CRAWL_DB"] = "another.db"
    cli.crawl(elsewhere.home)
    assert "0 removed" in cli.run("export", "pages/").stderr


def test_a_dead_or_forbidden_start_url_concerns_its_own_site_alone(cli, web):
    web.replies = {"/b/": page(), "/c/": page(), "/robots.txt": robots("Disallow: /c/")}
    for name, exits in (("a", 0), ("b", 0), ("c", 3)):
        cli.crawl(web / f"{name}/", exits=exits)
    cli.crawl(max_age=0, exits=3)
    assert [(row["health"], row["problem"]) for row in json_lines(cli.run("status", "--json"))] == [
        ("incomplete", f"{web / 'a/'} answers 404"),
        ("ok", None),
        ("incomplete", f"{web / 'c/'} is forbidden by robots.txt"),
    ]
