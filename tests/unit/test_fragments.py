import random
import re

import pytest

from crawlproj.content.anchors import read_anchors, unpack_anchors, unpack_details
from crawlproj.content.css_links import sheet_links, style_links
from crawlproj.content.document import Source
from crawlproj.content.fragments import MAY_BE_SCRIPTED, NO_SUCH_ANCHOR, heading_ids
from crawlproj.content.html import parse_html, rendered_type
from crawlproj.sites.options import SiteOptions, split_arguments
from crawlproj.store.pattern_lines import on_one_line

URL = "http://site.test/docs/page"
TEXT = "<p>Some words about tea.</p>"
MANUAL = f"""<script src=x.js></script><script>const config = {{"features": ["tabs"]}}</script>
    <section id=tea><h1>Tea</h1>{TEXT}<h2>Storage</h2></section>"""


def lacking(body, *fragments, content_type="text/html; charset=utf-8"):
    return unpack_anchors(read_anchors(Source(URL, content_type, body.encode()), True).names).lacking(
        fragments
    )


def details(body, url=URL, content_type="text/html"):
    return unpack_details(read_anchors(Source(url, content_type, body.encode())).details)


def test_fragments_are_found_as_a_browser_finds_them():
    body = '<p id=thé><a id=one name=two></a><p id="5%25"><p id=user-content-use><input name=field>'
    found = [
        "thé",
        "th%C3%A9",
        "one",
        "two",
        "5%25",
        "TOP",
        ":~:text=x",
        "one:~:text=x",
        "/route",
        "!route",
        "use",
        "Use",
        "L10-L20",
        "L3C1-L4C2",
    ]
    missing = ["One", "field", "lost:~:text=x", "tab=2", "Lost"]
    assert lacking(body, *found, *missing) == dict.fromkeys(missing, NO_SUCH_ANCHOR)


def test_markdown_and_svg_have_anchors():
    markdown = "# `Tea` & *cake*!\n\nTea & cake\n---\n\n```\n# code\n```\n<a name=old></a>"
    assert list(
        lacking(markdown, "tea--cake", "tea--cake-1", "old", "code", content_type="text/markdown")
    ) == ["code"]
    image = '<?xml version="1.0"?><svg><symbol id="pot"/></svg>'
    assert list(lacking(image, "pot", "cup", "svgView(viewBox(0,0,1,1))", content_type="image/svg+xml")) == [
        "cup"
    ]
    assert heading_ids(["a", "a-1", "a", "चाय"]) == ["a", "a-1", "a-2", "चाय"]


@pytest.mark.parametrize(
    ("body", "fragments", "lack"),
    [
        (MANUAL, ["storage", "features", "lost"], NO_SUCH_ANCHOR),
        (MANUAL, ["tabs", "tab=2"], MAY_BE_SCRIPTED),
        ("<div id=app></div><script src=x.js></script>", ["any"], MAY_BE_SCRIPTED),
        (MANUAL + "<redoc></redoc>", ["operation/brew"], MAY_BE_SCRIPTED),
        (f"<p id=menu><h2>Green tea</h2>{TEXT}<script src=x.js></script>", ["green-tea"], MAY_BE_SCRIPTED),
        (f"<p id=menu>{TEXT}<script src=x.js></script>", ["one", "two"], MAY_BE_SCRIPTED),
        (f"<p id=menu>{TEXT}<script src=x.js></script>", ["one"], NO_SUCH_ANCHOR),
        (f"<h2>Green tea</h2>{TEXT}", ["green-tea", "two"], NO_SUCH_ANCHOR),
    ],
)
def test_scripts_excuse_only_the_anchors_that_they_may_make(body, fragments, lack):
    assert lacking(body, *fragments) == dict.fromkeys(fragments, lack)


def test_fragments_lead_where_their_links_do():
    found = details('<p id=a><a href="#a"></a><a href="page#b "></a><a href="other#c"></a><a href="#">')
    assert (found.fragments, list(found.own_lacks)) == ({"http://site.test/docs/other": ["c"]}, ["b"])
    assert details('<base href="/"><a href="#a">').fragments == {"http://site.test/": ["a"]}
    routed = details(
        '<a href="#/b?id=c"></a><a href="#/d"></a><a href="#e">',
        f"{URL}#/a",
        rendered_type(has_id_anchors=True),
    )
    assert (routed.fragments, list(routed.own_lacks)) == ({f"{URL}#/b": ["c"]}, ["e"])


def test_malformed_links():
    bad = [
        "http://",
        "http://exa mple.org",
        "htp://x",
        "http:/x",
        "https://host:port",
        "//[",
        "http://https://x",
        "file:///home/me/a.pdf",
        "C:\\a.png",
    ]
    good = [
        "mailto:a b",
        "ftp://x",
        "git://host:path",
        " HTTP://x/a b ",
        "a/b:c",
        "//x",
        "?u=http://",
        "tel:1",
    ]
    links = "".join(f'<a href="{link}"></a>' for link in [*bad, *good, "http://me:secret@x:y"])
    found = details(f'{links}<img src="https://">')
    assert (found.malformed, found.malformed_assets) == ([*bad, "http://me:***@x:y"], ["https://"])


def test_what_styles_refer_to():
    css = r"""@import "a.css" supports(content: "no"); @import URL(b.css); @namespace svg url(http://no.test/);
        /* url(no) */ p { content: "url(no)"; filter: url(#no); background: url(data:,no), url("") }
        i { top: 0 }
        @media print { b { top: calc(1px) } p { background: image-set("c.png" 1x, url( ../d\).png ) 2x) } }
        @font-face { src: url('e.woff?#iefix') format("woff") }"""
    found = sheet_links(Source(URL, "text/css", css.encode()))
    names = ["d).png", "docs/a.css", "docs/b.css", "docs/c.png", "docs/e.woff?"]
    assert sorted(found) == [f"http://site.test/{name}" for name in names]
    page = parse_html(
        URL, "text/html", b'<base href=/><style>@import"a"</style><p style="background:url(b)">'
    )
    assert style_links(page) == ["http://site.test/a", "http://site.test/b"]


def test_patterns_may_be_repeated():
    options = SiteOptions.read(split_arguments(["deny=(?i)a", r"deny=(b)\1"]), is_list=False)
    assert [pattern.pattern for pattern in options.deny] == ["(?i)a", r"(b)\1"]


def test_a_stored_pattern_of_several_lines_keeps_its_meaning():
    chance = random.Random(1)
    parts = ["a", "b", "|", "\n", " ", "# a\n", r"\#", "[#\n]", "\\\n", "\\\\"]
    for _ in range(300):
        pattern = chance.choice(["", "(?x)"]) + "".join(chance.choices(parts, k=5))
        joined = on_one_line(pattern)
        assert "\n" not in joined
        for text in ("".join(chance.choices("ab# \\", k=4)) for _ in range(10)):
            assert bool(re.search(joined, text)) == bool(re.search(pattern, text))
