"""`shell`, `fetch` and `parse` always download and never write. And what a terminal shows."""

from tests.support.cli import NO_RETRIES, site_command
from tests.support.web import branching, moved, page, robots


def test_they_download_a_fresh_page_and_leave_the_store_alone(cli, web):
    web.replies = {"/": page("/a", text="first"), "/a": page(), "/old": moved("/")}
    cli.crawl(web.home)
    before = cli.store.read_bytes()
    web.replies |= {"/": page("/a", text="second"), "/robots.txt": robots("Disallow: /")}
    web.requests()

    stored = "cache.lookup(response.url).status_code, b'first' in cache.body(response.url)"
    code = f"response.css('p::text').get(), {stored}"
    assert cli.run("shell", web.home, "-c", code).stdout == "('second', 200, True)\n"
    assert "second" in cli.run("fetch", web / "old").stdout
    assert web / "a" in cli.run("parse", web.home, "--spider", "site").stdout
    assert [seen.status for seen in web.requests()] == [200, 301, 200, 200]
    assert cli.store.read_bytes() == before


def test_they_create_no_store_and_hide_a_password(cli, web):
    web.replies = {"/": page()}
    done = cli.run(
        "shell", web.home.replace("//", "//ann:hunter2@"), "-L", "DEBUG", "-c", "cache.lookup(response.url)"
    )
    assert done.stdout == "None\n"
    assert "hunter2" not in done.stderr
    assert web.requests()[0].headers["Authorization"] == "Basic YW5uOmh1bnRlcjI="
    assert list(cli.folder.iterdir()) == []


def test_a_failed_download_is_one_line(cli, web):
    web.stop()
    for command in ("fetch", "shell"):
        told = cli.run(command, web.home, *NO_RETRIES, exits=3).stderr
        assert told == f"Error: cannot fetch {web.home}: the connection was refused\n"
        assert "not an http or https URL" in cli.run(command, f"file://{__file__}", exits=2).stderr


def test_parse_hides_a_password_when_it_fails(cli, web):
    web.stop()
    done = cli.run("parse", web.home.replace("//", "//ann:hunter2@"), *NO_RETRIES, exits=3)
    assert "hunter2" not in done.stdout + done.stderr


def test_a_terminal_gets_a_progress_bar(cli, web):
    web.replies = branching(30, seconds=0.1)
    shown = cli.on_terminal(*site_command(web.home))
    assert shown.index("URLs found so far") < shown.index("Checked 30 URLs")
