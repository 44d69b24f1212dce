"""`scrapy sites`, and the help of commands with subcommands."""

import json

import pytest

from tests.support.feeds import Hook
from tests.support.web import Reply, branching, page


def listed(cli, *command):
    return [json.loads(line) for line in cli.run(*command or ("sites", "list"), "--json").stdout.splitlines()]


def test_a_site_is_added_and_edited_without_a_request_and_then_crawled(cli, web, elsewhere, location):
    web.replies, hook = branching(5), Hook(elsewhere, "/hook")
    added = cli.run(
        "sites", "add", web.home, "-a", "max_age=2h", "-a", f"notify={hook.url}", "-a", "deny=x y"
    )
    assert added.stdout == f"Added {web.home} deny='x y' max_age=2h\n"
    cli.run("sites", "edit", web.origin, "-a", "select=p", "-a", "deny=")
    (row,) = listed(cli)
    assert (row["options"], row["health"], row["due"]) == ({"max_age": "2h", "select": "p"}, "new", 1)
    assert web.log == elsewhere.log == []

    assert "5 new" in cli.crawl()
    assert listed(cli) == listed(cli, "status")
    web.replies["/4"] = page(text="edited")
    cli.crawl(max_age=0)
    assert hook.titles() == [f"1 changed: {web.home}"]


def test_a_paused_site_is_crawled_only_when_it_is_named(cli, web, elsewhere, location):
    for site in (web, elsewhere):
        site.replies["/"] = page()
        cli.run("sites", "add", site.home)
    cli.run("sites", "pause", web.home)
    assert "1 paused site" in cli.crawl()
    assert (web.log, elsewhere.paths()) == ([], ["/"])
    assert [(row["health"], bool(row["next_run"])) for row in listed(cli)] == [
        ("paused", False),
        ("ok", True),
    ]

    cli.run("sites", "pause", elsewhere.home)
    assert "Checked 0 URLs" in cli.crawl(max_age=0)
    assert "stays paused" in cli.crawl(elsewhere.home, max_age=0)
    cli.run("sites", "resume", web.home)
    cli.crawl(max_age=0)
    assert (web.paths(), elsewhere.paths()) == (["/"], ["/"])


def test_a_watch_list_is_added_edited_without_its_file_and_removed(cli, web, location):
    web.replies = {"/a": page(), "/b": page()}
    (cli.folder / "mine").write_text(f"url,select\n{web / 'a'},p\n{web / 'b'},\nnonsense,\n")
    assert "line 4" in cli.run("sites", "add", "mine").stderr
    assert "2 new" in cli.crawl()
    (cli.folder / "mine").unlink()
    cli.run("sites", "edit", "mine", "-a", "max_age=1w")
    assert [(row["known"], row["options"]) for row in listed(cli)] == [(2, {"max_age": "1w"})]
    assert "removed 2 URLs" in cli.run("sites", "remove", "mine").stdout
    assert listed(cli) == []


def test_a_new_password_makes_refused_pages_due_and_is_never_shown(cli, web):
    web.replies["/"] = lambda seen: page() if seen.headers["Authorization"] else Reply(status=401)
    cli.crawl(web.home)
    edited = cli.run("sites", "edit", web.home.replace("//", "//ann:hunter2@"))
    assert "hunter2" not in edited.stdout + cli.run("sites", "list").stdout
    assert "1 downloaded" in cli.crawl()


def test_only_an_option_that_decides_what_is_fetched_rebuilds_the_frontier(cli, web):
    web.replies["/"] = page("http://127.0.0.2/")
    assert "1 outside the scope" in cli.crawl(web.home)
    assert "outside the scope" not in cli.crawl(web.home, ignore="nav")
    assert "1 outside the scope" in cli.crawl(web.home, deny="nothing")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "begin with one of"),
        ("tgram://hunter2", "begin with one of"),
        ("add", "required: URL|FILE"),
        ("add wtach.csv", "cannot read the list"),
        ("add ./site", "cannot read the list"),
        ("add ftp://ann:hunter2@site.test/", "not an http or https URL"),
        ("add site.test select=hunter2", "write it as crawlproj sites add URL|FILE"),
        ("add site.test -a selcet=p", "did you mean select?"),
        ("add site.test -a max_pages=5", "not remembered"),
        ("add site.test -a max_age=0", "holds for one run"),
        ("add site.test -a notify=pigeon://hunter2", "cannot notify pigeon://***"),
        ("edit site.test", "say what to change"),
        ("pause site.test -a select=p", "-a does not go with pause"),
    ],
)
def test_bad_usage_gets_one_line_and_makes_no_store(cli, arguments, cause):
    (line,) = cli.run("sites", *arguments.split(), exits=2).stderr.splitlines()
    assert cause in line
    assert "hunter2" not in line
    assert list(cli.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("command", "own", "of_another"),
    [
        ("sites edit", "ignore=CSS", "--json"),
        ("feeds purge", "--since", "--every"),
        ("repos get", "--jobs", "--json"),
    ],
)
def test_each_subcommand_has_its_own_help(cli, command, own, of_another):
    shown = cli.run(*command.split(), "--help").stdout
    assert (own in shown, of_another in shown) == (True, False)
    assert command.split()[1] in cli.run(command.split()[0], "-h").stdout


def test_global_options_may_stand_before_or_after_the_subcommand(cli):
    cli.run("sites", "-s", "CRAWL_DB=own.db", "add", "-L", "INFO", "site.test")
    assert cli.run("sites", "list", "-s", "CRAWL_DB=own.db").stdout == "https://site.test/\tnew\t\n"


def test_a_page_that_is_denied_in_mid_crawl_is_new_once_it_is_wanted_again(cli, web):
    web.replies, web.otherwise = {"/": page(*map(str, range(30)))}, page(seconds=0.3)
    process = cli.start("crawl", "site", "-a", f"url={web.home}")
    web.await_requests(5)
    cli.run("sites", "edit", web.home, "-a", r"deny=/\d+$")
    cli.finish(process)
    web.otherwise = page()
    cli.crawl(web.home, deny="")
    assert cli.sql("SELECT count(*) FROM changes WHERE kind = 'new'") == [(31,)]


def test_a_flag_may_come_first_and_a_wrong_word_gets_the_choices(cli):
    assert "secret" not in cli.run("sites", "add", "u:secret@127.0.0.1:1/list.txt").stdout
    assert '"site"' in cli.run("sites", "--json", "list").stdout
    assert "begin with one of list, add" in cli.run("sites", "lst", exits=2).stderr
