"""The command, against a server on loopback."""

import json
import os
import signal

import pytest

from crawlproj.chain.catalogue import BUILT_IN
from tests.support.cli import NO_RETRIES
from tests.support.web import Reply, moved, page, robots, then

LINKS = "Select css=a::attr(href)"
TEXT = "Select css=p::text"


def test_the_list_and_a_bad_chain_touch_nothing(cli, web):
    listed = cli.run("launch", "--list").stdout
    assert all(name in listed and kind.__doc__[:30] in listed for name, kind in BUILT_IN.items())
    cli.run("launch", f"GetPage url={web.home} ! FileOutput filename=out ! Print", exits=2)
    assert web.log == []
    assert list(cli.folder.iterdir()) == []


def test_failing_inputs_are_named_and_the_rest_go_on(cli, web, elsewhere):
    elsewhere.stop()
    links = ["dead", "/secret", "file:///x", elsewhere.home, "old", "new", "good", "good#again"]
    web.replies = {
        "/robots.txt": robots("Disallow: /secret"),
        "/": Reply("<base href=/in/>" + page(*links).body),
        "/in/old": moved("/in/new"),
        "/in/new": page(text="new"),
        "/in/good": page(text="good"),
    }
    done = cli.run("launch", *NO_RETRIES, f"GetPage url={web.home} ! {LINKS} ! GetPage ! {TEXT}", exits=3)
    assert done.stdout.split() == ["new", "good"]
    assert web.paths() == ["/", "/in/dead", "/in/good", "/in/new", "/in/old"]
    assert f"GetPage failed on {web / 'in/dead'}: it answers 404\n" in done.stderr
    assert "GetPage failed on file:///x: not an http or https URL\n" in done.stderr
    assert f"GetPage failed on {elsewhere.home}: " in done.stderr
    assert done.stderr.endswith("Error: incomplete: 4 inputs failed\n")


def test_a_password_stays_with_its_origin(cli, web, elsewhere):
    web.replies = {"/": page("/a", "/away", elsewhere / "b"), "/away": moved(elsewhere / "c")}
    url = web.home.replace("//", "//me:hunter2@")
    done = cli.run("launch", "-L", "DEBUG", f"GetPage url={url} ! {LINKS} ! GetPage", exits=3)
    assert [seen.headers["Authorization"] for seen in web.requests()] == ["Basic bWU6aHVudGVyMg=="] * 3
    assert [seen.headers["Authorization"] for seen in elsewhere.requests()] == [None] * 2
    assert "hunter2" not in done.stderr
    assert b"hunter2" not in cli.store.read_bytes()


def test_a_public_page_does_not_lead_to_a_private_address(cli, web):
    web.replies = {"/": page(text="inside")}
    (cli.folder / "public.py").write_text(
        "from crawlproj.chain import Element, Value\n"
        "from crawlproj.chain.values import Source\n"
        "class Link(Element):\n"
        "    def start(self):\n"
        f"        yield Value({web.home!r}, Source('https://example.com/', 'https://example.com/'))\n"
    )
    cli.run("launch", "public.Link ! GetPage", exits=3)
    assert web.log == []


def test_retry_fetches_again_and_prints_once(cli, web):
    web.replies = {"/": page("/a", "/b"), "/a": page(text="a"), "/b": then(Reply(status=500), page(text="b"))}
    chain = f"Retry times=1 ( GetPage url={web.home} max_age=1d ! {LINKS} ! GetPage ! {TEXT} ! Print )"
    assert cli.run("launch", *NO_RETRIES, chain).stdout.split() == ["a", "b"]
    assert web.paths() == ["/", "/", "/a", "/a", "/b", "/b"]


def test_results_are_kept_and_pages_revalidated(cli, web):
    web.replies = {"/": Reply("<p id=a>1</p><p id=b>2</p>")}
    chain = f"GetPage url={web.home} ! Record each=p id=::attr(id) n=p ! SaveResult project=shop key=id"
    cli.run("launch", chain)
    cli.run("launch", chain)
    assert [seen.status for seen in web.requests()] == [200, 304]
    web.replies = {"/": Reply("<p id=a>3</p>")}
    cli.run("launch", chain)
    rows = map(json.loads, cli.run("results", "shop").stdout.splitlines())
    assert [(row["url"], row["result"]) for row in rows] == [(web.home, {"id": "a", "n": "3"})]


def test_an_interrupted_chain_leaves_the_earlier_file(cli, web):
    (cli.folder / "out").write_text("earlier")
    web.otherwise = lambda seen: page(f"/{len(web.log)}", text="more", seconds=0.05)
    chain = f"GetPage name=p url={web.home} ! {TEXT} ! FileOutput filename=out p. ! {LINKS} ! p."
    process = cli.start("launch", chain)
    web.await_requests(4)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in cli.finish(process, exits=3).stderr
    assert sorted(file.name for file in cli.folder.iterdir()) == ["data", "out"]
    assert (cli.folder / "out").read_text() == "earlier"


def test_a_broken_pipe_is_one_line(cli, web):
    web.replies = {"/": page()}
    reader, writer = os.pipe()
    os.close(reader)
    told = cli.run("launch", f"GetPage url={web.home}", stdout=writer, exits=1).stderr
    os.close(writer)
    assert told.splitlines()[1:] == ["Error: cannot write the output: Broken pipe"]


@pytest.mark.parametrize("name", ["missing/out", "."])
def test_a_file_that_cannot_be_written_stops_the_chain_first(cli, web, name):
    told = cli.run("launch", f"GetPage url={web.home} ! FileOutput filename={name}", exits=1).stderr
    assert told.startswith(f"Error: cannot write {name}: ")
    assert web.log == []


def test_a_host_that_is_down_is_not_said_to_forbid(cli, web):
    web.stop()
    told = cli.run("launch", f"GetPage url={web.home}", "-s", "RETRY_TIMES=0", exits=3).stderr
    assert "cannot be reached: the connection was refused" in told


def test_no_record_is_lost_on_its_way_through_pages(cli, web):
    web.replies = {
        "/": Reply("<li><a href=a>1</a><li><a href=a>2</a><li><a href=old>3</a><li><a>4</a>"),
        "/old": moved("/a"),
        "/a": page("/b"),
        "/b": page(text="deep"),
    }
    records = f"GetPage url={web.home} ! Record each=li n=a to=a::attr(href)"
    done = cli.run(
        "launch", f"{records} ! Retry times=0 ( GetPage field=to ) ! {LINKS} ! GetPage ! Record p=p", exits=3
    )
    rows = map(json.loads, done.stdout.splitlines())
    assert [(row["n"], row["p"]) for row in rows] == [("1", "deep"), ("2", "deep"), ("3", "deep")]
    assert "the record has no URL in its field to\n" in done.stderr


def test_a_list_on_standard_input(cli, web):
    web.replies = {"/": page(text="home")}
    reader, writer = os.pipe()
    os.write(writer, f"Name;URL\r\na;{web.home.replace('//', '//me:hunter2@')}\r\nb;ftp://x\r\n".encode())
    os.close(writer)
    done = cli.run("launch", "ReadUrls filename=- ! GetPage ! Record url=::page p=p", stdin=reader, exits=3)
    os.close(reader)
    assert json.loads(done.stdout) == {"url": web.home, "p": "home"}
    assert web.requests()[0].headers["Authorization"] == "Basic bWU6aHVudGVyMg=="
    assert "line 3: not an http or https URL" in done.stderr


@pytest.mark.parametrize("element", ["Select css=.typo", "Record price=.typo"])
def test_a_chain_that_matches_nothing_keeps_the_file_and_says_why(cli, web, element):
    (cli.folder / "out").write_text("earlier")
    web.replies = {"/": page()}
    told = cli.run("launch", f"GetPage url={web.home} ! {element} ! FileOutput filename=out", exits=3).stderr
    assert f"{element} matched nothing\n" in told
    assert (cli.folder / "out").read_text() == "earlier"


def test_an_api_that_is_paginated_by_its_link_header(cli, web):
    links = '</last>; title="a, b; rel=next"; rel=last, </2?a=1,2>; REL="next x"'
    web.replies = {"/": Reply("[1, 2]", headers={"Link": links}), "/2?a=1,2": Reply("[3]")}
    chain = f"GetPage name=api url={web.home} ! Select jmespath=@ api. ! Select link=next ! api."
    assert cli.run("launch", chain).stdout.split() == ["1", "2", "3"]
