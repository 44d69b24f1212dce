"""What counts as a page's content."""

import pytest

from crawlproj.content.extraction import read_content
from crawlproj.content.filters import ContentFilter
from tests.support.history import pdf


def content(html, **view):
    return read_content("http://site.test/docs/", "text/html", html.encode(), ContentFilter(**view))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<p>a  b</p>", "<p>\n a\r\nb&nbsp;</p>"),
        ("<span>a</span>\n<span>b</span>", "<span>a</span><span>b</span>"),
        ("<p>hy&shy;phen", "<p>hyphen"),
        ("<p>a b</p>", "<div>a</div><div>b</div>"),
        ("<p>very nice, yes</p>", "<p>very <b class=x>ni</b>ce<i>,</i> yes</p>"),
        (
            "<p>a<script>1</script><style>p{}</style><!-- 1 -->",
            "<p>a<script>2</script><template>t</template>",
        ),
        ("<input value=1><img src=1.png alt=1>", "<input value=2><img src=2.png alt=2>"),
        ("<p hidden>1</p><i style='color:red; display: none'>1</i>", "<p hidden>2</p>"),
        ("<svg><title>id-1</title></svg>", "<svg><title>id-2</title></svg>"),
        (
            "<a href='x?t=1#a'>x</a><a href=y>y</a>",
            "<a href='/docs/x;jsessionid=9?t=2'>x</a> <a href=./y>y</a>",
        ),
        (
            "<a href=#n1>x</a> <a href='javascript:f(1)'>y</a>",
            "<a href=#n2>x</a> <a href='javascript:f(2)'>y</a>",
        ),
    ],
)
def test_noise_does_not_count(old, new):
    assert content(old).has_same_words(content(new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<title>a</title>", "<title>b</title>"),
        ("<table><td>A<td>yes<td></table>", "<table><td>A<td> <td>yes</table>"),
        ("<input type=submit value=Buy>", "<input type=submit value='Sold out'>"),
        ("<div hidden id=S:0>a</div>", "<div hidden id=S:0>b</div>"),
        ("<p>now here", "<p>nowhere"),
        ("<table><td>1<td>23</table>", "<table><td>12<td>3</table>"),
        ("<p>a<p>b", "<p>b<p>a"),
        ("<p hidden>Sold out", "<p>Sold out"),
        ("<body style=display:none>a", "<body style=display:none>b"),
        ("<noscript>a</noscript>", "<noscript>b</noscript>"),
        ("<a href=v1.zip><img></a>", "<a href=v2.zip><img></a>"),
        ("<base href=/1/><a href=x>x</a>", "<base href=/2/><a href=x>x</a>"),
        ("<a href=mailto:a@site.test>mail</a>", "<a href=mailto:b@site.test>mail</a>"),
        ("<iframe src=1></iframe>", "<iframe src=2></iframe>"),
        ("<meta http-equiv=Refresh content='0;url=1'>", "<meta http-equiv=Refresh content='0;url=2'>"),
    ],
)
def test_an_edit_counts(old, new):
    assert not content(old).has_same_words(content(new))


def test_each_block_and_table_row_is_a_line():
    html = "<title>T</title><h1>A <a href=b>link</a>!</h1><table><tr><td>Tea<td>3</table><pre>x\n  y</pre>"
    assert content(html).lines == ["T", "A link <http://site.test/docs/b> !", "Tea\t3", "x", "y"]


@pytest.mark.parametrize(
    ("view", "lines"),
    [
        ({"select": "div, .in"}, ["out", "in", "ad"]),
        ({"select": "div", "ignore": ".ad, .ad *"}, ["out", "in"]),
        ({"select": ".in", "ignore": "#out"}, []),
        ({"ignore": "title, div"}, ["foot"]),
        ({"ignore": "html"}, []),
        ({"select": "script"}, ["data"]),
    ],
)
def test_select_and_ignore(view, lines):
    html = "<title>T</title><div id=out>out<div class=in>in</div><p class=ad><b>ad</b></div>"
    html += "foot<script>data</script>"
    assert content(html, **view).lines == lines


def test_a_select_that_matches_nothing_gives_no_content():
    assert content("<p>a", select="main") is None


def test_deep_nesting_is_read_to_the_end():
    assert content("<div>" * 5000 + "deep").lines == ["deep"]


def test_a_pdf_counts_by_its_text_where_it_has_any():
    def read(body):
        return read_content(
            "http://site.test/f", "application/octet-stream", body, ContentFilter(select="main")
        )

    assert read(pdf("Tea  3")).lines == ["Tea 3"]
    assert read(pdf("")).words is None
    assert read(pdf("Tea")[:60]).words is None
    assert read(pdf("inter-) Tj 0 -14 Td (national")).words == "international"
