import json
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy.http import Response

from crawlproj.common.secrets import MissingSecretError, resolved
from crawlproj.errors import UsageError
from crawlproj.fetching.saved_state import read_saved_state
from crawlproj.logins.actions import acts
from crawlproj.logins.forms import FormError, LoginPage
from crawlproj.logins.tokens import acting_links, without_tokens
from crawlproj.sites.options import Job, shown, split_arguments

SITE = "https://wiki.example.org"
ACTING = """
/logout /user/logout /users/sign_out /logout.php /logout.html /index.php/Special:UserLogout /?logout=1
/w/index.php?title=Special:UserLogout&returnto=A /ucp.php?mode=logout /wp-login.php?action=logout
/Account/LogOff /index.php?title=A&action=delete /index.php?title=A&action=watch /posts/12/delete
/posts/a-day/delete/ /cart/add/5 /delete.php?id=3 /shop/?add-to-cart=12 /basket/add?sku=tea
/ann/tea/action/star /topic/7/subscribe /Items/Delete/5 /ann/tea/_delete/main/a.md /wiki/12/delete
/x?sesskey=Ab3dE6gH9j /x?_wpnonce=0a1b2c3d4e /index.php?route=account/logout
/api/auth/logout /api/v1/logout /deconnexion /compte/se-d%C3%A9connecter /uitloggen /cerrar-sesion
/index.php?title=Sp%C3%A9cial:D%C3%A9connexion /index.php/Especial:Salida_del_usuario
/ann/tea/commit/1a?style=split /pulls/1/files?whitespace=ignore-all /?setlang=de
/index.php?title=A&mobileaction=toggle_view_mobile
"""
HARMLESS = """
/docs/sql-delete.html /wiki/Delete /index.php/Delete /index.php?title=Delete /index.php?title=Logout
/commands/delete /docs/16/delete /docs/auth/logout /blog/how-to-log-out /watch?v=12345 /?q=delete
/watches/12 /index.php?title=A&action=history /list?page_token=a1b2c3d4e5 /coins?token=ethereum
/2024/05/add-ons-we-like /ann/tea/src/branch/main/delete /tags/watch /join /news/12/like-a-rolling-stone
/docs/api/logout /api/logout.html /wiki/D%C3%A9connexion /shirts?style=polo /?lang=de /wiki/Help:Logout
"""


def test_links_that_act_are_told_from_pages():
    assert [path for path in ACTING.split() if not acts(SITE + path)] == []
    assert [path for path in HARMLESS.split() if acts(SITE + path)] == []


@settings(derandomize=True, max_examples=30)
@given(st.text("019abXY_-", min_size=15, max_size=40).map("7{}".format))
def test_a_page_is_the_same_in_every_session(token):
    def stored(value):
        body = f"""<meta content="{value}" name="csrf-token"><a href="/x?a=1&amp;k={value}">x</a>
        <script>c = {{csrfToken: 'a{value}'}}</script><a href="/y?token=b{value}">y</a><p>?token=example123"""
        return without_tokens(
            Response(SITE, headers={"Content-Type": "text/html"}, body=body.encode()), []
        ).body

    assert stored(token) == stored("1" * 20)
    assert b"?token=example123" in stored(token)


def test_markup_says_which_links_act():
    body = b"""<a href=/a data-method=delete></a><a href=/b data-turbo-method=get></a>
    <a href=# data-confirm=x></a><a href=/c onclick="return confirm('Sure?')"></a>
    <a href=/d onclick="count()"></a>"""
    response = Response(SITE + "/", headers={"Content-Type": "text/html"}, body=body)
    assert acting_links(response) == {SITE + "/a", SITE + "/c"}
    latin = Response(SITE + "/", headers={"Content-Type": "text/html; charset=latin-1"})
    assert acting_links(latin.replace(body=b"<a data-method=post href=/x?n=\xe9>")) == {SITE + "/x?n=%E9"}


def test_a_form_is_filled_in_as_a_browser_would():
    body = b"""<form><input name=q></form>
    <form method=post action=/signup><input name=email><input type=password name=new></form>
    <form method=POST action=in id=f><input type=hidden name=csrf value="a&amp;b"><input name=tenant>
    <input type=email name=who><input name=user style="display: none"><input type=password name=pw>
    <input type=checkbox name=stay checked><input type=checkbox name=news><input name=off disabled>
    <select name=realm><option>a<option selected value=b>B</select></form>
    <button form=f name=go value=1></button><button form=f name=forgot></button>"""
    url, posted = LoginPage(SITE + "/u/", "text/html", body).fill("ann", "p&ss ü", (("tenant", "tea"),))
    assert url == SITE + "/u/in"
    typed = {"tenant": "tea", "who": "ann", "pw": "p&ss ü"}
    assert dict(parse_qsl(posted.decode())) == typed | {
        "csrf": "a&b",
        "stay": "on",
        "realm": "b",
        "go": "1",
    }
    with pytest.raises(FormError, match="not posted"):
        LoginPage(SITE, None, b"<form><input type=password name=pw></form>").fill(None, "x", ())


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_cookies_are_read_as_extensions_save_them(tmp_path, encoding, end):
    lines = [
        "#HttpOnly_.example.org\tTRUE\t/\tTRUE\t0\tsession\ta=b",
        "# a comment",
        "wiki.example.org\tFALSE\t/\tFALSE\t4102444800.5\tempty\t",
        "wiki.example.org  FALSE / FALSE 0 pasted 1",
        "wiki.example.org\tFALSE\t/\tFALSE\t1000\texpired\t1",
        "example.org\tFALSE\t/\tFALSE\t0\tparents\t1",
        ".ample.org\tTRUE\t/\tFALSE\t0\tstrangers\t1",
    ]
    (file := tmp_path / "cookies.txt").write_bytes(end.join(lines).encode(encoding))
    state = read_saved_state(file, SITE)
    assert [each[:2] for each in state.cookies] == [("session", "a=b"), ("empty", ""), ("pasted", "1")]
    assert [each.name for each in state.script_cookies] == ["empty", "pasted"]


def test_a_saved_state_gives_each_origin_its_own(tmp_path):
    cookie = {"name": "s", "value": "1", "domain": "wiki.example.org", "expires": -1}
    origins = [
        {"origin": each, "localStorage": [{"name": "k", "value": each}]} for each in (SITE, SITE + ":8")
    ]
    (file := tmp_path / "state.json").write_text(json.dumps({"cookies": [cookie], "origins": origins}))
    state = read_saved_state(file, SITE)
    assert (len(state.cookies), state.local_storage) == (1, {"k": SITE})
    file.write_text("session=hunter2")
    with pytest.raises(MissingSecretError, match=r"state\.json is neither"):
        read_saved_state(file, SITE)


def test_a_reference_in_a_url_may_hold_any_password(monkeypatch):
    monkeypatch.setenv("SECRET", "a@b/c:#%41")
    assert unquote(urlsplit(resolved("http://ann:${SECRET}@proxy:8", is_url=True)).password) == "a@b/c:#%41"
    assert resolved("$${SECRET} $SECRET") == "${SECRET} $SECRET"


@pytest.mark.parametrize(
    "argument",
    ["header=hunter2", "header=Range: hunter2", "login_field=hunter2", "proxy=socks5://a:hunter2@h"],
)
def test_a_bad_secret_is_not_quoted(argument):
    with pytest.raises(UsageError) as refusal:
        Job.read(split_arguments([argument]))
    assert "hunter2" not in str(refusal.value)


def test_only_references_are_shown():
    typed = split_arguments(["header=A: Bearer ${KEY}", "header=B: x${KEY}", "header=User-Agent: me"])
    assert shown("header", typed["header"]) == "A: Bearer ${KEY}\nB: ***\nUser-Agent: me"
