"""The rules for shells, routes and the requests of a rendered page."""

import json
import random

import pytest

from crawlproj.common.urls import page_identity, route_in, split_anchor
from crawlproj.content.document import Source
from crawlproj.content.html import parse_html, rendered_type
from crawlproj.content.html_links import page_links
from crawlproj.content.shells import is_shell, is_unfilled
from crawlproj.fetching.rendering import is_named_like, is_own, only_reads

HOME = "https://www.example.org/"
SCRIPT = "<script src=app.js></script>"


def parsed(html, content_type="text/html"):
    return parse_html(HOME, content_type, html.encode())


@pytest.mark.parametrize(
    "body",
    [
        "",
        "<div id=root></div><noscript>Turn it on, please.</noscript>",
        "<app-root></app-root>",
        "<div id=app><img src=/img/loading.gif></div>",
        "<div><img src=spinner.gif><p>Loading the docs…</p></div>",
        "<nav><a href=/a>Teas</a> and more</nav><h1>Shop</h1><main></main><div class=footer>Est. 1990</div>",
        "<header>Shop</header><div id=view></div>",
        "<div id=app><p>{{ tea.name }}</p></div>",
        "<p>This site requires JavaScript.</p><div id=__next></div>",
    ],
)
def test_shells(body):
    assert is_shell(parsed(f"<body>{body}{SCRIPT}"))
    assert not is_shell(parsed(f"<body>{body}<script type=application/ld+json>{{}}</script>"))


@pytest.mark.parametrize(
    "body",
    [
        "<p>Closed today.</p><div id=root></div>",
        "<p>Loading dock hours are from 9 to 5.</p>",
        "<h1>Index</h1><ul><li><a href=a>Assam</a></ul><div id=comments></div>",
        "<img src=photo.jpg>",
        "<main><img src=/uploads/comic.png></main>",
        "<div id=fb-root></div><h1>Index</h1><a href=a>Assam</a><div id=modal-root></div>",
        "<div id=app><h1>Assam</h1></div>",
        "<div class=with-sidebar><h1>Assam</h1><p>A black tea.</p></div><div id=app></div>",
    ],
)
def test_pages_of_their_own(body):
    assert not is_shell(parsed(body + SCRIPT))


def test_a_banner_does_not_end_a_known_shell():
    page = parsed(f"<p>We are closed on Monday.</p><div id=app></div>{SCRIPT}")
    assert (is_shell(page), is_shell(page, was_one=True)) == (False, True)


def test_routes_are_pages_only_where_a_page_was_rendered():
    links = ["#/", "#top", "#/a?id=1", "#!/b", "https://example.com/#/c"]
    html = "".join(f'<a href="{link}">x</a>' for link in links)
    found = [
        [url.removeprefix(HOME) for url in page_links(parsed(html, kind))]
        for kind in ("text/html", rendered_type(has_id_anchors=False), rendered_type(has_id_anchors=True))
    ]
    other = "https://example.com/"
    assert found == [["", other], ["", "#/a?id=1", "#!/b", other], ["", "#/a", "#!/b", other]]
    assert split_anchor(f"{HOME}#/a?id=b") == (f"{HOME}#/a", "b")
    assert split_anchor(f"{HOME}#b") == (HOME, "b")


def test_a_route_is_normal_after_one_pass():
    chance = random.Random(1)
    for _ in range(2000):
        url = (
            HOME
            + "#/"
            + "".join(chance.choices(["a", "/", "?", "&", "#", "é", " ", "%7e", "..", "id=1"], k=6))
        )
        normal = page_identity(url)
        assert page_identity(normal) == normal == HOME + route_in(url), url


def test_the_requests_of_a_page():
    assert is_own(HOME, "https://api.example.org/teas")
    assert not any(is_own(HOME, url) for url in ("https://notexample.org/", f"{HOME}api/track"))
    assert is_named_like(f"{HOME}#/green/", f"{HOME}docs/green/README.md")
    assert not is_named_like(f"{HOME}#/green/", f"{HOME}docs/green/_sidebar.md")
    assert only_reads("POST", json.dumps([{"query": "{ teas }"}]).encode())
    for body in (b"", b"[1]", b'{"query": "query A { a } mutation B { b }"}', b'{"query": "DELETE FROM t"}'):
        assert not only_reads("POST", body)


@pytest.mark.parametrize(("content", "expected"), [("", True), ("<h2>Commits</h2>", False)])
def test_a_rendered_page_of_menus_around_an_empty_element_is_unfilled(content, expected):
    html = f"<script src=a.js></script><nav><a href=/>Home</a></nav><div id=chart>{content}</div>"
    assert is_unfilled(Source("http://site.test/", "text/html", html.encode())) == expected
