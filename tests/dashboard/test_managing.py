"""The forms that write, without a browser."""

import json
import re
from contextlib import closing

import pytest

from crawlproj.changes.reader import StoreReader
from crawlproj.dashboard import actions, previews
from crawlproj.dashboard.input_checks import FieldError, list_as_text, stored_options, stored_rows
from crawlproj.sites.managing import add_site, named_site, update_sites
from crawlproj.sites.options import Job
from crawlproj.sites.planner import Planner
from crawlproj.store.opening import open_store
from tests.support.apps import require_a_browser, shell
from tests.support.web import Reply, branching, moved, page, robots

HOME = "http://127.0.0.1:9/"
SECRETS = {
    "login": f"{HOME}login",
    "login_user": "ann",
    "login_password": "hunter2",
    "header": "X-Key: ${KEY}\nX-Other: hunter3",
    "cookies": "/jar.txt",
    "notify": "json://ann:hunter4@127.0.0.1:9/hook",
}


@pytest.fixture
def reader(cli):
    with closing(open_store(cli.store)) as db:
        yield StoreReader(db)


def added_by_command(reader, **options):
    job = Job.read({"url": HOME, **options})
    with reader.db.transaction():
        update_sites(
            reader.db, Planner(reader.db), {add_site(reader.db, named_site(job)): named_site(job)}, job
        )
    return reader.sites.named(HOME)


def refused(action, *arguments, **more):
    with pytest.raises(FieldError) as error:
        action(*arguments, **more)
    return list(error.value.problems)


def test_a_form_names_no_file_and_reads_no_variable(reader):
    for name, text in [
        ("cookies", "jar.txt"),
        ("urls", "list.txt"),
        ("header", "Accept: a\r\nUser-Agent: ${NAME}"),
        ("login_user", "${NAME}"),
        ("proxy", "http://a:${NAME}@127.0.0.1:9"),
        ("max_age", "0"),
        ("notify", "json://127.0.0.1:9/${NAME}"),
        ("notify", "SYSLOG://"),
        ("notify", "dbus://"),
        ("notify", f"discord://{'1' * 18}/{'a' * 64}?%54emplate=card.json"),
        ("notify", "mailto://a:b@127.0.0.1:9?pgpprv=key.asc"),
        ("notify", "fcm://project/device?keyfile=key.json"),
    ]:
        assert refused(actions.add_site, reader, HOME, {name: text}) == [name], text
    for url in (
        "http://a:${NAME}@127.0.0.1:9/",
        "http://a:%24%7BNAME%7D@127.0.0.1:9/",
        "./a.csv",
        "file:///a",
    ):
        assert refused(actions.add_site, reader, url, {}) == ["address"]
        assert refused(actions.add_feed, reader, url, {}) == ["address"]
        assert refused(actions.add_list, reader, f"{HOME}\n{url}", {}) == ["address"]
    for cell in ("syslog://", "json://127.0.0.1:9/${NAME}"):
        assert refused(actions.add_list, reader, f"url,notify\n{HOME},{cell}", {}) == ["address"]
    assert reader.sites.all() == []


def test_secrets_are_kept_unseen_and_go_to_no_new_place(reader, app):
    site, board = added_by_command(reader, **SECRETS), app()
    assert "hunter" not in board.text("/sites/1/edit")
    form = SECRETS | {
        "login_password": "***",
        "header": "X-Key: ${KEY}\r\nX-Other: ***",
        "notify": "json://127.0.0.1:9/***",
    }
    assert board.post("/sites/1/edit", form | {"select": "main"}).status == 303
    assert stored_options(reader.db, site) == SECRETS | {"select": "main"}
    for edit in (
        {"login": f"{HOME}other"},
        {"proxy": "http://127.0.0.1:9"},
        {"header": "X-Moved: ${KEY}"},
        {"header": "X-Moved: ***"},
        {"cookies": "/other.txt"},
    ):
        assert refused(actions.edit_site, reader, site, form | edit) == list(edit)
        assert refused(actions.edit_site, reader, site, edit) == list(edit)
    answer = board.post("/sites/1/edit", form | {"login_password": "hunter5", "deny": "("})
    assert (answer.status, "hunter" in answer.text, "type it again" in answer.text) == (400, False, True)
    moved = actions.edit_site(reader, site, form | {"login": f"{HOME}other", "login_password": "new"})
    assert moved.options.login_password == "new"


def test_a_pasted_list_is_crawled_edited_and_ignored_by_row(reader, app, cli, web):
    def serve(count, tea="Sencha"):
        web.replies = {path: page(text=f"{tea}<p>Visitors: {count}") for path in ("/a", "/b", "/c")}

    serve(1)
    board, login = app(), web.origin.replace("//", "//ann:hunter2@")
    hook = f"json://{web.origin.removeprefix('http://')}/hook"
    rows = f"url,notify\r\n{login}/a,{hook}\r\n{web.origin}/b,"
    assert board.post("/add", {"address": rows, "name": "teas", "add": "list"}).status == 303
    site = reader.sites.named("list:127.0.0.1")
    shown = list_as_text(stored_rows(reader.db, site))
    assert "hunter2" not in shown
    assert "hook" not in shown
    assert board.post("/sites/1/edit", {"address": f"{shown}{web.origin}/c,"}).status == 303
    first, *others = stored_rows(reader.db, site)
    assert (bool(first.login), first.options, len(others)) == (True, {"notify": hook}, 2)

    assert "it answers 404" in board.post("/sites/1/test").text
    web.replies["/hook"] = Reply()
    assert board.post("/sites/1/test").status == 303
    assert json.loads(web.log[-1].body)["title"] == "Test: teas"
    actions.edit_site(reader, site, {}, rows=f"{web.origin}/a\n{web.origin}/b")

    cli.crawl()
    serve(2)
    cli.crawl(urls=site.name, max_age=0)
    [(seq,)] = cli.sql("SELECT seq FROM changes WHERE kind = 'changed' AND url LIKE '%/a'")
    [key] = re.findall(r'name="passage" value="(\w+)"', board.text(f"/changes/{seq}"))
    assert board.post(f"/changes/{seq}/ignore", {"passage": key}).status == 303
    assert "ignored already" in board.post(f"/changes/{seq}/ignore", {"passage": key}).text
    serve(3)
    cli.crawl(max_age=0)
    later = cli.sql("SELECT url FROM changes WHERE kind = 'changed' ORDER BY seq")[2:]
    assert later == [(f"{web.origin}/b",)]
    serve(4, "Assam")
    cli.crawl(max_age=0)
    assert board.post("/ignored/1/undo").status == 303
    serve(5, "Assam")
    cli.crawl(max_age=0)
    excerpts = cli.sql("SELECT excerpt FROM changes WHERE kind = 'changed' AND url LIKE '%/a' ORDER BY seq")
    assert excerpts[1:] == [("[-Sencha-]{+Assam+}",), ("Visitors: [-4-]{+5+}",)]

    assert "cannot be undone" in board.text("/sites/1/remove")
    assert board.post("/sites/1/remove").status == 303
    assert cli.sql("SELECT 1 FROM sites") == []


def test_a_preview_knows_feeds_and_robots_txt_and_stores_nothing(app, cli, web, monkeypatch):
    feed = "<rss version='2.0'><channel><title>News</title><item><title>First</title></item></channel></rss>"
    web.replies = {"/feed": Reply(feed), "/robots.txt": robots("Disallow: /private")}
    board = app()
    assert "This is a feed: News" in board.post("/add", {"address": f"{web.origin}/feed"}).text
    assert "robots.txt" in board.post("/add", {"address": f"{web.origin}/private"}).text
    assert "/private" not in [seen.path for seen in web.log]
    monkeypatch.setattr(previews, "MOST_SECONDS", 0)
    assert "did not answer within" in board.post("/add", {"address": f"{web.origin}/feed"}).text
    assert cli.sql("SELECT 1 FROM urls UNION ALL SELECT 1 FROM feeds") == []

    added = board.post("/add", {"address": f"{web.origin}/feed", "max_age": "2h", "add": "feed"})
    assert "Added." in board.text(added.headers["Location"])
    assert cli.sql("SELECT url FROM feeds") == [(f"{web.origin}/feed",)]
    assert board.post("/feeds/1/edit", {"every": "often"}).status == 400
    assert board.post("/feeds/1/remove").status == 303
    assert app(may_write=False).ask("/add").status == 404


def test_a_preview_logs_in_and_renders_whatever_lies_in_the_folder(app, cli, web, monkeypatch):
    def private(seen):
        if "tea=1" not in seen.headers.get("Cookie", ""):
            return moved("/login", 302)
        return shell("app.innerHTML = '<h1>Members</h1><p>Sencha is ' + 2 * 2 + ' euros for members.'")

    def login(seen):
        form = "<form method=post><input name=user><input name=word type=password></form>"
        return moved("/", 303, cookie="tea=1") if b"word=sesame" in seen.body else Reply(form)

    require_a_browser()
    web.replies = {"/": private, "/login": login}
    (cli.folder / "scrapy.py").write_text("raise SystemExit('a spider of my own')")
    monkeypatch.chdir(cli.folder)
    form = {"address": web.home, "login": web / "login", "login_user": "ann", "login_password": "sesame"}
    html = app().post("/add", form).text
    assert ("Sencha is 4 euros" in html, "as a browser shows it" in html) == (True, True)


def test_a_held_run_can_be_accepted_and_a_site_paused(app, cli, web):
    web.replies, board = branching(20), app()
    cli.crawl(web.home)
    assert "Accept the held run" not in board.text("/sites/1")
    web.replies = {}
    cli.crawl(web.home, max_age=0, exits=3)
    assert "Accept the held run" in board.text("/sites/1")
    assert [board.post(f"/sites/1/{button}").status for button in ("pause", "accept")] == [303, 303]
    assert cli.sql("SELECT request_accepts, paused FROM sites") == [(1, 1)]
