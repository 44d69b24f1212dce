"""The token, logins, feed keys, and writes from other origins."""

import os
import socket
import sys
import time
from argparse import Namespace
from base64 import b64encode
from contextlib import closing
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from crawlproj.dashboard.peers import user_at
from crawlproj.dashboard.starting import listening
from crawlproj.dashboard.tokens import LOGIN_SECONDS, VARIABLE, Token, token_for
from crawlproj.errors import CrawlError
from crawlproj.store.opening import open_store


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv(VARIABLE, raising=False)
    return tmp_path / "state"


def log_in(board):
    return board.ask(f"/?token={board.token}", Authorization=None).getheader("Set-Cookie").partition(";")[0]


def test_a_token_is_private_and_lasts(location, state, monkeypatch):
    open_store(location).close()
    token = token_for(location)
    assert (token_for(location), token.file.stat().st_mode & 0o777) == (token, 0o600)
    assert token.text not in repr(token)
    token.file.unlink()
    assert token_for(location).text != token.text
    monkeypatch.setenv(VARIABLE, "given\n")
    assert token_for(location) == Token("given")


def test_a_token_that_cannot_lie_privately_beside_the_store_goes_to_the_users_folder(tmp_path, state):
    store = str(tmp_path / "crawl.db")
    exposed = token_for(store)
    exposed.file.chmod(0o644)
    token = token_for(store)
    assert (token.text != exposed.text, state in token.file.parents) == (True, True)
    exposed.file.unlink()
    assert token_for(store) == token
    token.file.chmod(0o644)
    exposed.file.mkdir()
    with pytest.raises(CrawlError, match=f"set {VARIABLE}"):
        token_for(store)


def test_the_printed_link_logs_in_and_no_log_holds_the_token(cli):
    open_store(cli.store).close()
    stored = cli.store.read_bytes()
    process = cli.start("dashboard", "--port", "0")
    link, token = process.stdout.readline().strip(), cli.store.with_suffix(".db.token").read_text().strip()
    with closing(build_opener(ProxyHandler({}), HTTPCookieProcessor()).open(link)) as answer:
        assert link == f"{answer.url}?token={token}"
    process.terminate()
    assert token not in "".join(process.communicate())
    assert cli.store.read_bytes() == stored


def test_the_journal_gets_a_link_without_the_token(tmp_path, state, capfd, monkeypatch):
    output = os.fstat(sys.stdout.fileno())
    monkeypatch.setenv("JOURNAL_STREAM", f"{output.st_dev}:{output.st_ino}")
    options = Namespace(host="127.0.0.1", port=0, allow_host=[], set=[])
    with listening(str(tmp_path / "crawl.db"), options, may_write=False) as (_, listener):
        link = f"http://127.0.0.1:{listener.getsockname()[1]}/\n"
    assert capfd.readouterr() == (link, f"The token is in {tmp_path}/crawl.db.token.\n")


def test_logging_in(app):
    board = app()
    for path in (
        "/",
        "/changes.atom",
        "/api/sites",
        "/api/openapi.json",
        "/metrics",
        "/nowhere",
        "/?token=%ff",
    ):
        assert board.ask(path, Authorization=None).status == 401
    assert board.ask("/static/style.css", Authorization=None).status == 200
    page = board.ask("/changes?kind=new", Authorization=None, Sec_Fetch_Mode="navigate")
    assert 'name="next" value="/changes?kind=new"' in page.text
    assert page.getheader("WWW-Authenticate").startswith("Bearer")
    assert board.ask("/", Authorization=None).getheader("WWW-Authenticate").startswith("Basic")
    assert (
        board.ask("/", Authorization="Basic " + b64encode(f":{board.token}".encode()).decode()).status == 200
    )

    answer = board.ask(f"/changes?token={board.token}&kind=new", Authorization=None)
    cookie, *attributes = answer.getheader("Set-Cookie").split("; ")
    assert (answer.status, answer.getheader("Location")) == (303, "/changes?kind=new")
    assert {"HttpOnly", "SameSite=lax"} <= set(attributes)
    assert board.token not in cookie
    from_a_mail = {"Authorization": None, "Sec_Fetch_Site": "cross-site"}
    assert board.ask("/", Cookie=f'other="a{{; {cookie}', **from_a_mail).status == 200
    assert board.ask("/", Cookie=cookie.replace("=", "=9"), **from_a_mail).status == 401

    def pasted(token, address, **headers):
        return board.post("/login", {"token": token, "next": address}, Authorization=None, **headers)

    assert pasted(f" {board.link} ", "/feeds").getheader("Location") == "/feeds"
    assert "not this server" in pasted("guess", "/").text
    assert "Secure" in pasted(board.token, "/", X_Forwarded_Proto="https").getheader("Set-Cookie")
    for address in ("//other.test", "/\\other.test", "/\t/other.test", "http://other.test"):
        assert pasted(board.token, address).getheader("Location") == "/"


def test_a_cookie_is_for_one_token_one_user_and_a_time():
    token, other = Token("one"), Token("two")
    cookie = token.cookie(1000, now=0)
    assert token.cookie_name != other.cookie_name
    assert token.accepts_cookie(cookie, 1000, LOGIN_SECONDS - 1)
    assert not token.accepts_cookie(cookie, 1000, LOGIN_SECONDS)
    assert not any(token.accepts_cookie(cookie, user, 1) for user in (0, 1001, None))
    assert not other.accepts_cookie(cookie, 1000, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whose a socket is")
def test_the_user_of_a_connection_is_known(app):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with socket.create_connection(address) as client:
            assert user_at(client.getsockname(), address) == os.geteuid()
        assert user_at(address, address) is None
    board = app()
    token = Token(board.token)
    for user, status in ((os.geteuid(), 200), (os.geteuid() + 1, 401)):
        cookie = f"{token.cookie_name}={token.cookie(user, time.time())}"
        assert board.ask("/", Authorization=None, Cookie=cookie).status == status


def test_a_feeds_key_reads_only_that_feed(app):
    board = app()
    whole, narrow = (Token(board.token).feed_key(filters) for filters in ([], [("kind", "gone")]))

    def status(path, **query):
        return board.ask(f"{path}?{urlencode(query)}", Authorization=None).status

    assert status("/changes.atom", key=whole) == status("/changes.atom", key=whole, kind="new") == 200
    assert status("/changes.atom", key=narrow, kind="gone", before=9) == 200
    assert status("/changes.atom", key=narrow) == status("/changes.atom", key=narrow, kind="new") == 401
    assert {status(path, key=whole) for path in ("/", "/changes", "/api/changes", "/metrics")} == {401}
    assert status("/", token=whole) == board.ask("/", Authorization=f"Bearer {whole}").status == 401


def test_only_our_own_pages_may_write(app):
    board = app()
    own, cookie = board.url.removesuffix("/"), log_in(board)

    def is_let_in(**headers):
        status = board.ask("/api/sites/9/pause", "POST", Authorization=None, Cookie=cookie, **headers).status
        return {404: True, 403: False}[status]

    assert is_let_in(Origin=own)
    assert is_let_in(Origin="https://proxy.test", Sec_Fetch_Site="same-origin")
    assert not is_let_in()
    for origin in ("null", "http://127.0.0.1:1", "http://127.0.0.1", f"{own}0", "https://other.test"):
        assert not is_let_in(Origin=origin)
    for site in ("same-site", "cross-site"):
        assert not is_let_in(Origin=own, Sec_Fetch_Site=site)
    assert board.ask("/api/sites", "POST", "x" * (2 * 1024 * 1024 + 1)).status == 413
    assert board.ask("/api/sites", "POST", "{}", Content_Type="text/plain").status == 415
