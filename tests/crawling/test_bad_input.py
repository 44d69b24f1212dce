"""Each gets one clear line and the right exit code, and nothing stored is lost."""

import random
import sqlite3
from contextlib import closing

import pytest

from tests.support.cli import setting, site_command
from tests.support.limits import obey_file_modes, with_room_for
from tests.support.web import branching


def only_line(told):
    (line,) = told.splitlines()
    return line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-a url=127.0.0.1 -a max_aeg=1h", "unknown option max_aeg: did you mean max_age?"),
        ("-a url=127.0.0.1 -a url=127.0.0.2", "the option url is given 2 times"),
        ("-a url", "bad option url: write it as -a NAME=VALUE"),
        ("http://127.0.0.1/", "options are given as -a NAME=VALUE"),
        ("-a urls=missing.txt", "missing.txt: No such file or directory"),
        ("-a url=127.0.0.1 -L LOUD", "bad log level LOUD"),
        ("-a url=127.0.0.1 -s DOWNLOAD_MAXSIZE=10M", "DOWNLOAD_MAXSIZE=10M: expected a whole number"),
        ("", "name one with -a url=URL"),
    ],
)
def test_bad_usage_creates_nothing(cli, arguments, cause):
    told = cli.run("crawl", "site", "-O", "items.jsonl", *arguments.split(), exits=2).stderr
    assert cause in only_line(told)
    assert list(cli.folder.iterdir()) == []


def test_a_failure_reaches_the_terminal_and_the_log_file(cli):
    told = cli.run("crawl", "sight", "--logfile", "crawl.log", exits=2).stderr
    assert only_line(told) == "Error: no spider is named sight; there is feeds, site"
    assert only_line(told) in (cli.folder / "crawl.log").read_text()


def notes(path):
    path.write_text("my notes\n" * 100)


def another_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE urls (id, url, title)")


def newer_store(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE crawlproj_version AS SELECT 999 AS version")


@pytest.mark.parametrize(
    ("make", "cause"),
    [(notes, "not a database"), (another_database, "not a crawlproj store"), (newer_store, "newer")],
)
def test_a_file_that_cannot_be_used_is_left_as_it_was(cli, web, make, cause):
    path = cli.folder / "mine.db"
    make(path)
    before = path.read_bytes()
    line = only_line(cli.crawl(web.home, *setting(CRAWL_DB=path), exits=1))
    assert cause in line
    assert str(path) in line
    assert {file: file.read_bytes() for file in cli.folder.iterdir()} == {path: before}
    assert web.log == []


def test_a_read_only_folder(cli, web):
    web.replies = branching(2)
    cli.crawl(web.home)
    cli.store.parent.chmod(0o500)
    for store in (cli.store, cli.store.with_name("new.db")):
        command = site_command(web.home, *setting(CRAWL_DB=store), max_age=0)
        assert str(store) in only_line(cli.run(*command, exits=1, preexec_fn=obey_file_modes).stderr)
    cli.store.parent.chmod(0o700)
    assert cli.working(web) == sorted(web.replies)


def test_a_full_disk_stops_the_crawl_and_the_next_carries_on(cli, web):
    web.replies = branching(100)
    for number, reply in enumerate(web.replies.values()):
        reply.body += random.Random(number).randbytes(20_000).hex()

    _, line = cli.run(
        *site_command(web.home), exits=1, preexec_fn=with_room_for(1_200_000)
    ).stderr.splitlines()
    assert line.startswith(f"Error: cannot use the store {cli.store}")
    committed = cli.working(web)
    web.requests()
    cli.crawl(web.home)
    assert committed
    assert sorted(committed + web.paths()) == sorted(web.replies)


def test_an_export_that_cannot_be_written_fails_the_run(cli, web):
    web.replies = branching(2)
    (cli.folder / "items.jsonl").mkdir()
    told = cli.crawl(web.home, "-O", "items.jsonl", exits=1)
    assert told.endswith("Error: cannot export the items to items.jsonl: Is a directory\n")
    assert web.log == []
    assert "No space left" in cli.crawl(web.home, "-O", "/dev/full:jsonl", exits=1)
