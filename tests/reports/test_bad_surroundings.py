"""Full disks, read-only folders, kills, closed pipes and stopped processes."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys

import pytest

from crawlproj.common.files import replacing
from crawlproj.store.heartbeats import Heartbeat
from tests.support.history import History
from tests.support.limits import obey_file_modes, with_room_for

_MEGABYTE = 1 << 20


def with_pages(history, count):
    paths = [str(number) for number in range(count)]
    history.run({"": "home"} | {path: f"page {path}" for path in paths}, links=paths)


def python(cli, script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, env=cli.env, stdout=subprocess.PIPE)


def test_a_full_disk_leaves_the_inbox_as_it_was(cli, history):
    with_pages(history, 30)
    inbox, earlier = cli.folder / "inbox", "x" * _MEGABYTE + "\n"
    inbox.write_text(earlier)
    command = ("changes", "--cursor", "index", "--json")
    with inbox.open("a") as output:
        failed = cli.run(*command, stdout=output, preexec_fn=with_room_for(_MEGABYTE + 1000), exits=1)
        assert failed.stderr == "Error: cannot write the output: File too large\n"
        assert inbox.stat().st_size == len(earlier)
        cli.run(*command, stdout=output)
    assert [json.loads(line)["seq"] for line in inbox.read_text().splitlines()[1:]] == list(range(1, 32))


@pytest.mark.parametrize("command", ["changes --json", "export - --format jsonl", "export - --format warc"])
def test_so_it_does_any_file_that_a_report_is_appended_to(cli, history, command):
    with_pages(history, 100)
    file = cli.folder / "all"
    file.write_text("x" * _MEGABYTE)
    with file.open("a") as output:
        failed = cli.run(*command.split(), stdout=output, preexec_fn=with_room_for(_MEGABYTE + 1000), exits=1)
    assert failed.stderr == "Error: cannot write the output: File too large\n"
    assert file.stat().st_size == _MEGABYTE


def test_a_line_that_a_kill_has_torn_is_not_continued(cli, history):
    history.visit("home")
    inbox = cli.folder / "inbox"
    inbox.write_text('{"seq":1,"ti')
    with inbox.open("a") as output:
        cli.run("changes", "--cursor", "index", "--json", stdout=output)
    assert json.loads(inbox.read_text().splitlines()[1])["seq"] == 1


@pytest.mark.parametrize("command", ["links", "changes --json", "export - --format jsonl", "sites list"])
def test_a_reader_may_leave_early(cli, history, command):
    history.run({"": "home", "a": 404}, links="a")
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as output:
        assert cli.run(*command.split(), stdout=output, exits=141).stderr == ""


@pytest.mark.parametrize("endings", [[""], ["", "-wal"], ["", "-wal", "-shm"]])
def test_a_store_in_a_read_only_folder_can_be_read(cli, tmp_path, endings):
    history, archive = History(cli.store), tmp_path / "archive"
    with_pages(history, 2)
    Heartbeat(history.db, 1, history.now)
    if "-wal" not in endings:
        history.db.close()
    shutil.copytree(f"{cli.store}-locks", archive / "crawl.db-locks")
    for ending in endings:
        shutil.copy(f"{cli.store}{ending}", archive)
    history.db.close()
    for path in (*archive.rglob("*"), archive):
        path.chmod(0o500)
    cli.env["CRAWL_DB"] = str(archive / "crawl.db")

    def run(*command, exits=0):
        return cli.run(*command, exits=exits, preexec_fn=obey_file_modes).stdout

    assert json.loads(run("status", "--json"))["known"] == 3
    run("export", "pages/")
    assert len(list((cli.folder / "pages").rglob("*.md"))) == 3
    assert run("store", "copy", "backup.db").startswith("Copied 1 site, 3 URLs")
    run("sites", "add", "http://127.0.0.1:9/", exits=1)


def test_an_export_clears_away_what_a_killed_one_left_but_not_a_running_ones(cli, history):
    with_pages(history, 1)
    old = cli.folder / "pages" / "of" / "long ago"
    old.mkdir(parents=True)
    script = """import os, pathlib, sys
from crawlproj.common.files import replacing
with replacing(pathlib.Path(sys.argv[1])): os.kill(os.getpid(), 9)"""
    for path in (cli.folder / "pages.csv", old / "page.md"):
        python(cli, script, path).communicate()
    assert len(list(cli.folder.rglob("*.part"))) == 2
    cli.run("export", "pages.csv")
    with replacing(cli.folder / "pages" / "other.txt"):
        cli.run("export", "pages/")
    assert list(cli.folder.rglob("*.part")) == []


def test_a_failed_copy_leaves_nothing(cli, history):
    history.visit(random.Random(1).randbytes(2 * _MEGABYTE), content_type="image/png")
    command = ("store", "copy", "backups/crawl.db")
    told = cli.run(*command, preexec_fn=with_room_for(_MEGABYTE), exits=1).stderr
    assert str(cli.folder / "backups" / "crawl.db") in told
    assert list((cli.folder / "backups").iterdir()) == []
    cli.run(*command)
    assert [path.name for path in (cli.folder / "backups").iterdir()] == ["crawl.db"]


@pytest.mark.parametrize("holding", ["transaction()", "exclusively('opening')"])
def test_a_process_that_waits_names_the_stopped_one(cli, web, location, holding):
    script = f"""import os, signal, sys
from crawlproj.store.opening import open_store
with open_store(sys.argv[1]).{holding}: os.kill(os.getpid(), signal.SIGSTOP)"""
    if location == str(cli.store):
        # PostgreSQL takes a holder for stopped only once it has been silent for seconds.
        cli.shorten_lock_tries()
    with python(cli, script, location) as stopped:
        try:
            os.waitpid(stopped.pid, os.WUNTRACED)
            waiting = cli.start("sites", "add", web.home)
            told = waiting.stderr.readline()
        finally:
            stopped.send_signal(signal.SIGCONT)
    assert told.startswith("Waiting for another process")
    assert f"PID {stopped.pid}" in told
    assert "stopped" in told or "exclusively" in holding
    cli.finish(waiting)
