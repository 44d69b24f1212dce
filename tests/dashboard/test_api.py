"""The JSON API, /healthz and /metrics."""

import json
import re
from contextlib import closing

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from crawlproj.changes.diffs import change_json
from crawlproj.changes.log import read_changes, since
from crawlproj.store.opening import open_store
from tests.support.history import HOME, is_requested
from tests.support.web import Reply


class Client:
    """Holds every answer against the server's own description, and against a secret."""

    def __init__(self, board):
        self.board, self.description = board, board.api("openapi.json")

    def __call__(self, path, method="GET", body=None, status=200):
        answer = self.board.api(path, method, body, status)
        template = re.sub(r"/\d+", "/{id}", f"/api/{path.partition('?')[0]}")
        declared = self.description["paths"][template][method.lower()]["responses"]
        content = declared["default" if status >= 400 else str(status)].get("content")
        schema = content["application/json"]["schema"] if content else {"type": "null"}
        Draft202012Validator({**schema, "components": self.description["components"]}).validate(answer)
        assert "hunter2" not in json.dumps(answer)
        return answer

    def all(self, path, meanwhile=lambda: None):
        items = []
        while path:
            answer = self(path.removeprefix("/api/"))
            items, path = items + answer["items"], answer["next"]
            meanwhile()
        return items

    def refused(self, path, method="GET", body=None, status=400):
        return self(path, method, body, status)["field"]


def test_lists_and_metrics(app, history):
    history.run({"": "<p>Tea costs 3", "a": "<p>A", "dead": 404, "lost": 404}, links=["a", "dead", "lost"])
    history.run({"": "<p>Tea costs 4"})
    history.db.run("UPDATE urls SET url = 'http://ann:hunter2@site.test/a' WHERE url = :url", url=f"{HOME}a")
    api = Client(app(may_write=False))

    logged = read_changes(history.db, since(0), None)
    logged = [change_json(history.reader, change, with_diff=True) for change in logged]
    assert api.all("changes?limit=2&diff=true&after=0") == logged
    (edit,) = api.all(f"changes?kind=changed&site={HOME}&q=TEA")
    assert api(f"changes/{edit['seq']}")["diff"] == api(f"diff?url={HOME}")["diff"] == logged[-1]["diff"]
    assert api.all("changes?since=1970-01-12T13:50") == api.all("changes?run=2&site=1") == [edit]
    assert re.search(r"since=\d{4}-", api("changes?since=30000d&limit=1")["next"])
    assert [(site["id"], site["site"]) for site in api.all("sites")] == [(1, HOME)]
    assert [page["status_code"] for page in api.all("pages?limit=3")] == [200, 200, 404, 404]
    assert [link["url"] for link in api.all("links?limit=1")] == [f"{HOME}dead", f"{HOME}lost"]

    families = text_string_to_metric_families(api.board.text("/metrics"))
    figures = {sample.name: sample.value for family in families for sample in family.samples}
    site = api("sites/1")
    assert [figures[f"crawlproj_site_{name}urls"] for name in ("", "failing_")] == [site["known"], 2]
    assert figures["crawlproj_changes_total"] == len(logged)
    assert figures["crawlproj_site_last_run_timestamp_seconds"] == history.now + 2

    def crawl():
        history.run({"": f"<p>Tea costs {history.now}"})

    assert [change["seq"] for change in api.all("changes?limit=3", crawl)] == [5, 4, 3, 2, 1]
    assert [run["id"] for run in api.all("runs?limit=3", crawl)] == [4, 3, 2, 1]


def test_errors_name_their_field(app):
    api = Client(app())
    validate(api.description)
    for query in (
        "kind=x",
        "since=soon",
        "limit=0",
        "limit=1001",
        "diff=maybe",
        "knd=new",
        "q=%00",
        "after=-1",
    ):
        assert api.refused(f"changes?{query}") == query.partition("=")[0]
    assert api.refused("search") == "q"
    missing = {"changes?site=7": "site", "sites/7": "id", "diff?url=x": "url", "results?spider=x": "spider"}
    assert {path: api.refused(path, status=404) for path in missing} == missing
    for options in (
        {"max_age": "soon"},
        {"cookies": "cookies.txt"},
        {"header": "A: ${HOME}"},
        {"select": {}},
    ):
        assert [api.refused("sites", "POST", {"url": HOME, "options": options})] == list(options)
    bodies = [{}, {"url": 3}, {"url": "mailto:"}, {"list": ""}, [], {"url": HOME, "max_age": "1h"}]
    assert [api.refused("sites", "POST", body) for body in bodies] == ["url"] * 3 + ["list", None, "max_age"]
    assert api.board.api("nothing", status=404) == {"error": "Not Found", "field": None}
    assert "PATCH" in api.board.ask("/api/sites/1", "PUT").getheader("Allow")
    assert api("sites") == {"items": [], "next": None}


def test_managing_sites_and_feeds(app, cli, web):
    api, target = Client(app()), f"{web.home.replace('http', 'json')}hook?key=hunter2"
    web.replies = {"/hook": Reply()}
    options = {"notify": target, "header": ["Authorization: hunter2"], "max_depth": 2, "assets": True}
    api("sites", "POST", {"url": f'{web.home.replace("//", "//ann:hunter2@")}a\\"', "options": options}, 201)
    site = api("sites/1", "PATCH", {"options": {"assets": None, "select": "main"}})
    assert (set(site["options"]), site["options"]["max_depth"]) == ({"header", "max_depth", "select"}, "2")
    assert [api(f"sites/1/{verb}", "POST")["health"] for verb in ("pause", "resume")] == ["paused", "new"]
    for verb in ("check", "accept"):
        api(f"sites/1/{verb}", "POST", status=202)
    with closing(open_store(cli.store)) as db:
        assert is_requested(db, 1)
    api("sites/1/test-notification", "POST")
    assert b"This is a test" in web.log[0].body
    assert api("sites", "POST", {"list": f"{HOME}a\n{HOME}b", "name": "Teas"}, 201)["id"] == 2
    api("sites/1", "DELETE", status=204)
    assert [site["id"] for site in api.all("sites")] == [2]

    api("feeds", "POST", {"url": f"{web.home}feed?token=hunter2", "options": {"notify": target}}, 201)
    feed = api("feeds/1", "PATCH", {"options": {"every": "2h"}})
    assert (feed["interval"], api.all("feeds")) == (7200, [feed])
    api("feeds/1/check", "POST", status=202)
    subscriber = int(feed["subscribers"][0].rpartition("#")[2])
    assert api("feeds/1/unsubscribe", "POST", {"subscriber": subscriber})["subscribers"] == []
    api("feeds/1", "DELETE", status=204)
    api("feeds/1", "DELETE", status=404)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_searching_and_ignoring_need_a_server_that_may_write(app, history):
    history.run({"": "<p>Green tea</p><p id=n>Seen 3 times", "a": "<p>Black tea"}, links=["a"])
    history.run({"": "<p>Green tea</p><p id=n>Seen 4 times"})
    api, read_only = Client(app()), Client(app(may_write=False))
    assert {method for path in read_only.description["paths"].values() for method in path} == {"get"}
    assert [read_only.board.ask(path, "POST").status for path in ("/api/sites", "/api/sites/1/pause")] == [
        405,
        404,
    ]
    assert "no search index" in read_only("search?q=tea", status=503)["error"]
    assert sorted(hit["page"] for hit in api.all("search?q=tea&limit=1")) == [HOME, f"{HOME}a"]
    assert read_only("search?q=black") == api("search?q=black")

    (passage,) = api("changes/3")["passages"]
    part = api("changes/3/ignore", "POST", {"key": passage["key"]}, 201)
    assert api.all("sites/1/ignored") == [part]
    assert api("changes/3")["passages"] == []
    api(f"ignored/{part['id']}", "DELETE", status=204)
    assert api("changes/3")["passages"] == [passage]


def test_health_needs_no_token_and_names_nothing(app, cli):
    alive = [True]
    board = app(is_alive=lambda: bool(alive))

    def health():
        answer = board.ask("/healthz", Authorization=None)
        return answer.status, answer.text

    assert health() == (200, "ok\n")
    alive.clear()
    assert health() == (503, "the scheduler has stopped\n")
    cli.store.write_text("no store")
    assert health() == (503, "the store cannot be read\n")
    assert board.api("sites", status=503)["error"]
