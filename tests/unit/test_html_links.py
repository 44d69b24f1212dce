import pytest

from crawlproj.common.urls import location_target
from crawlproj.content.html import MAX_NESTING, MAX_TAGS, is_html, parse_html
from crawlproj.content.html_links import asset_links, page_links, refresh_target

FOLDER = "https://a.test/docs/"


def parsed(markup, content_type="text/html"):
    return parse_html(FOLDER + "page", content_type, markup.encode() if isinstance(markup, str) else markup)


def in_folder(*names):
    return [FOLDER + name for name in names]


@pytest.mark.parametrize(
    ("content_type", "body", "expected"),
    [
        ("TEXT/HTML; charset=utf-8", b"words", True),
        ("application/xhtml+xml", b"", True),
        ("text/plain", b"<html>", False),
        (None, b"\xef\xbb\xbf\n<p>", True),
        ("html", b"%PDF", False),
    ],
)
def test_what_counts_as_html(content_type, body, expected):
    assert is_html(content_type, body) is expected


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("text/html", "<p>Да".encode()),
        ("text/html", "<meta charset=koi8-r><p>Да".encode("koi8-r")),
        ("text/html", f"<!--{' ' * 3000}--><meta charset=koi8-r><p>Да".encode("koi8-r")),
        ("text/html; charset=windows-1251", "<meta charset=koi8-r><p>Да".encode("cp1251")),
        ("text/html; charset=windows-1251", "<p>Да".encode("utf-16")),
        ("text/html; charset=nonsense", "<p>Да".encode()),
    ],
)
def test_encodings(content_type, body):
    assert parsed(body, content_type).tree.css_first("p").text() == "Да"


@pytest.mark.parametrize("ending", ["<meta", "<META"])
def test_a_page_may_end_inside_a_meta_tag(ending):
    assert page_links(parsed("<link><a href=a>" + ending)) == in_folder("a")
    assert page_links(parsed(ending)) == []


def test_page_links():
    document = parsed(
        """<meta http-equiv=Refresh content="5; url=later"><A HREF=a#one></A><a href="a#two"></a><a></a>
        <map><area href="b?x=1&amp;y=2&copy=3"></map><iframe src=c></iframe><iframe src=""></iframe>
        <a href="mailto:ann@a.test"></a><a href="http://[">x</a><img src=picture>
        <!-- <a href=comment> --><script>"<a href=script>"</script><textarea><a href=typed></textarea>"""
    )
    assert page_links(document) == in_folder("a", "b?x=1&y=2&copy=3", "later", "c")


def test_frames():
    assert page_links(parsed("<frameset><frame src=a><frame src=b></frameset>")) == in_folder("a", "b")


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        ("<base target=_top><base href=/one/><base href=/two/>", "https://a.test/one/a"),
        ("<base href='http://['>", FOLDER + "a"),
        ("<base href='javascript:0'>", FOLDER + "a"),
    ],
)
def test_base(base, expected):
    assert page_links(parsed(base + "<a href=a>")) == [expected]


def test_only_the_query_is_in_the_pages_encoding():
    document = parsed(b"<a href='\xe9?q=\xe9&#1044;'>", "text/html; charset=latin1")
    assert page_links(document) == in_folder("%C3%A9?q=%E9%26%231044%3B")


def test_assets():
    document = parsed(
        """<link rel="Shortcut Icon" href=icon><link rel=canonical href=page><script src=script></script>
        <img src=" "><img src="data:,"><video src=film poster=poster></video><object data=object></object>"""
    )
    assert asset_links(document) == in_folder("icon", "script", "film", "poster", "object")


@pytest.mark.parametrize(
    ("source_set", "names"),
    [
        ("a 1x,b 2x", ["a", "b"]),
        (" a, b 640w ,, c,", ["a", "b", "c"]),
        ("w_1,h_1/a 1x, w_2,h_2/a 2x", ["w_1,h_1/a", "w_2,h_2/a"]),
        pytest.param("a" + "," * 200_000 + "\f", ["a"], id="many commas"),
    ],
)
def test_source_sets(source_set, names):
    assert asset_links(parsed(f'<img srcset="{source_set}">')) == in_folder(*names)


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("0;URL=a;b", "a;b"),
        (" 1.5 , url = 'a b' c", "a b"),
        ('0; url="a', "a"),
        ("0 a", "a"),
        *((content, None) for content in ("30", "30;", "0; url=", "url=a")),
    ],
)
def test_refresh(content, target):
    assert refresh_target(content) == target


def test_a_location_keeps_its_bytes():
    assert location_target(FOLDER, b"caf\xe9?q=\xc3\xa9%20#x") == FOLDER + "caf%E9?q=%C3%A9%20"


@pytest.mark.parametrize("name", ["div", "my-card"])
def test_deep_nesting_is_flattened_and_loses_nothing(name):
    depth = 10 * MAX_NESTING
    document = parsed(f"<main>{f'<{name}>' * depth}<a href=a>deep</a>{f'</{name}>' * depth}<p>after")
    assert len(document.tree.css(name)) == MAX_NESTING
    assert page_links(document) == in_folder("a")
    assert document.tree.css_first("main > p").text() == "after"


def test_a_long_shallow_page_is_not_flattened():
    assert len(parsed("<div><B>x</b></div>" * 5000).tree.css("div > b")) == 5000


def test_tags_past_the_limit_are_left_out_with_a_warning():
    body = "</x>" * (MAX_TAGS - 1) + "<a href=/last><a href=/beyond>"
    page = parse_html("http://site.test/", "text/html", body.encode())
    assert page_links(page) == ["http://site.test/last"]
    assert "only the first 2,000,000 tags" in page.warning
