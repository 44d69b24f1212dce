"""What counts as a page's content."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from crawlproj.changes.edits import say_the_same
from crawlproj.content import pool
from crawlproj.content.blocks import line_of
from crawlproj.content.document import Document, Source
from crawlproj.content.extraction import extract
from crawlproj.content.filters import ContentFilter
from crawlproj.content.markdown import read_markdown
from crawlproj.content.template import NO_TEMPLATE
from tests.support import office
from tests.support.history import pdf


def source(body, content_type="text/html", **options):
    body = body if isinstance(body, bytes) else body.encode()
    return Source("http://site.test/docs/", content_type, body, ContentFilter(**options))


def lines(*body, **options):
    return list(map(line_of, extract(source(*body, **options)).blocks))


def are_alike(old, new, *content_type, **options):
    return say_the_same(*(extract(source(each, *content_type, **options)).blocks for each in (old, new)))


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
        (
            "<input value=1><img src=1.gif width=1 height=1>",
            "<input value=2><img src=2.gif width=1 height=1>",
        ),
        ("<p>Posted 1 hour ago by Ann", "<p>Posted about 3 days, 2 hours ago by Ann"),
        ("<p>Edited just now", "<p>Edited a minute ago"),
        ("<p>Posted 23 hours ago", "<p>Posted yesterday"),
        ("<time datetime=2026-01-01>3h</time>", "<time datetime=2026-01-01>4h</time>"),
        ("<time>yesterday</time>", "<time>2 days ago</time>"),
        ("<p>vor 3 Stunden, 5分钟前", "<p>vor einem Tag, 2小时前"),
        ("<p hidden>1</p><i style='color:red; display: none'>1</i>", "<p hidden>2</p>"),
        ("<svg><title>id-1</title></svg>", "<svg><title>id-2</title></svg>"),
        (
            "<a href='x?token=1#a'>x</a><a href=y>y</a>",
            "<a href='/docs/x;jsessionid=9?token=2'>x</a> <a href=./y>y</a>",
        ),
        (
            "<a href=#n1>x</a> <a href='javascript:f(1)'>y</a>",
            "<a href=#n2>x</a> <a href='javascript:f(2)'>y</a>",
        ),
    ],
)
def test_noise_does_not_count(old, new):
    assert are_alike(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<title>a</title>", "<title>b</title>"),
        ("<div role=tabpanel hidden>apt</div>", "<div role=tabpanel hidden>dnf</div>"),
        (
            "<b aria-controls=a>?</b><p id=a style=display:none>yes",
            "<b aria-controls=a>?</b><p id=a hidden>no",
        ),
        ("<pre>a:\n  b\nc</pre>", "<pre>a:\n  b\n  c</pre>"),
        ("<pre>a:\n b</pre>", "<pre>a:\nb</pre>"),
        ("<pre>a\nb</pre>", "<pre>a b</pre>"),
        ("<p>$5 $4", "<p><s>$5</s> $4"),
        ("<p><span>$5</span>", "<p><span style='text-decoration: line-through'>$5</span>"),
        ("<img src=a.png alt=Assam>", "<img src=a.png alt=Uva>"),
        ("<img src=blank.gif data-src=1.png>", "<img src=blank.gif data-src=2.png>"),
        ("<button disabled>Buy</button>", "<button>Buy</button>"),
        ("<input type=submit value=Buy disabled>", "<input type=submit value=Buy>"),
        ("<p>It is ready in 5 minutes", "<p>It is ready in 7 minutes"),
        ("<p>It melted 10,000 years ago", "<p>It melted 12,000 years ago"),
        ("<time datetime=x>3 May</time>", "<time datetime=x>4 May</time>"),
        ("<table><td>A<td>yes<td></table>", "<table><td>A<td> <td>yes</table>"),
        ("<input type=submit value=Buy>", "<input type=submit value='Sold out'>"),
        ("<div hidden id=S:0>a</div>", "<div hidden id=S:0>b</div>"),
        ("<p>now here", "<p>nowhere"),
        ("<table><td><p>Ann<td><p>X<td></table>", "<table><td><p>Ann<td><td><p>X</table>"),
        (
            "<div class=accordion><h3>Q</h3><p hidden>yes</div>",
            "<div class=accordion><h3>Q</h3><p hidden>no</div>",
        ),
        ("<a href=#s>Specs</a><p id=s hidden>2 kg", "<a href=#s>Specs</a><p id=s hidden>3 kg"),
        ("<b aria-expanded=false>Q</b><p hidden>yes", "<b aria-expanded=false>Q</b><p hidden>no"),
        ("<time datetime=PT20M>20 minutes</time>", "<time datetime=PT45M>45 minutes</time>"),
        ("<p>5月15日前提交", "<p>5月20日前提交"),
        ("<p>Founded 10 years ago", "<p>Founded 40 years ago"),
        ("<a class='btn disabled'>Buy</a>", "<a class=btn>Buy</a>"),
        ("<svg aria-label=Included></svg>", "<svg aria-label='Not included'></svg>"),
        ("<input type=checkbox disabled> Ship", "<input type=checkbox disabled checked> Ship"),
        ("<code>'+485'</code>", "<code>'+ 485'</code>"),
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
    assert not are_alike(old, new)


def test_each_block_and_table_row_is_a_line():
    html = "<title>T</title><h1>A <a href=b>link</a>!</h1><table><tr><td>Tea<td>3</table><pre>x\n  y</pre>"
    assert lines(html) == ["T", "A link <http://site.test/docs/b> !", "Tea\t3", "x", "  y"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"select": "div, .in"}, ["out", "in", "ad"]),
        ({"select": "div", "ignore": ".ad, .ad *"}, ["out", "in"]),
        ({"select": ".in", "ignore": "#out"}, []),
        ({"ignore": "title, div"}, ["foot"]),
        ({"ignore": "html"}, []),
        ({"select": "script"}, ["data"]),
    ],
)
def test_select_and_ignore(options, expected):
    html = "<title>T</title><div id=out>out<div class=in>in</div><p class=ad><b>ad</b></div>"
    html += "foot<script>data</script>"
    assert lines(html, **options) == expected


def test_a_select_that_matches_nothing_gives_no_content():
    assert extract(source("<p>a", select="main")).is_unmatched


def test_deep_nesting_is_read_to_the_end():
    assert lines("<div>" * 5000 + "deep") == ["deep"]


@pytest.mark.parametrize(
    ("old", "new", "is_noise"),
    [
        ("get?id=41", "get?id=57", False),
        ("talk?session=41", "talk?session=57", False),
        ("book?isbn=1793279280", "book?isbn=1793279299", False),
        ("get?f=Report2024FinalVersion.pdf", "get?f=Report2025FinalVersion.pdf", False),
        ("a.png?itok=x1", "a.png?itok=y2", True),
        ("topic?t=41", "topic?t=57", False),
        ("watch?v=dQw4w9WgXcQ", "watch?v=9bZkp7q19f0", False),
        ("open?id=1A2b3C4d5E6f7G8h9I0j", "open?id=1A2b3C4d5E6f7G8h9I0k", False),
        ("prices.pdf?v=2", "prices.pdf?v=3", False),
        ("menu-20260301.png", "menu-20260308.png", False),
        ("team-AnnSmith.png", "team-BobJones.png", False),
        ("3f2a9c1b7d.png", "9c1b7d3f2a.png", False),
        ("commit/3f2a9c1b7d", "commit/9c1b7d3f2a", False),
        ("get?id=4&page=2", "get?page=2&id=4&utm_source=x", True),
        ("a.pdf?Expires=1&Signature=a&X-Amz-Date=1", "a.pdf?Expires=2&Signature=b&X-Amz-Date=2", True),
        ("a.pdf?x=1767225600", "a.pdf?x=1767312000", True),
        ("out?k=3f2a9c1b7d", "out?k=9c1b7d3f2a", True),
        ("logo.png?v=7", "logo.png?v=8", True),
        ("logo.png?1767225600", "logo.png?1767312000", True),
        ("hero.3f2a9c1b.png", "hero.9c1b7d3f.png", True),
        ("hero-DkX3a9_b.png", "hero-B7qLm2Zc.png", True),
        ("static/3f2a9c1b/hero.png", "static/9c1b7d3f/hero.png", True),
    ],
)
def test_an_address_counts_without_its_tokens(old, new, is_noise):
    for markup in ("<a href='{}'>file</a>", "<img src='{}'>"):
        assert are_alike(markup.format(old), markup.format(new)) == is_noise


@pytest.mark.parametrize("content_type", ["application/xhtml+xml", "text/html"])
def test_a_self_closed_script_hides_nothing_in_xhtml(content_type):
    xhtml = '<html xmlns="http://www.w3.org/1999/xhtml"><script src="a.js"/><body>Tea</body></html>'
    assert lines(xhtml, content_type) == ["Tea"]


def test_a_document_survives_packing():
    document = extract(source("<html lang=de><title>Tee</title><h1><a href=x>T</a>"))
    assert (document.title, document.language) == ("Tee", "de")
    assert Document.unpacked(document.packed()) == document


def test_json_is_read_by_key():
    answer = '{"teas": [{"price": 4, "a b": null}], "at": "\\ud800", "none": []}'
    assert lines(answer, "application/json")[1:] == ["none: []", 'teas[0]."a b": null', "teas[0].price: 4"]
    assert lines(answer, "application/json", select_json="teas[].price") == ["[0]: 4"]
    assert extract(source(answer, "application/json", select_json="coffees")).is_unmatched
    assert extract(source(answer, "application/json")).packed()
    assert lines('{"cut', "application/json") == ['{"cut']


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<p>Tea, seen by <a href=#x><b>{}</b></a>\n people", "text/html"),
        ("Tea, seen by {} people", "text/plain"),
        ('["Tea, seen by {} people"]', "application/json"),
    ],
)
def test_ignore_text_drops_text_in_any_format(body, content_type):
    options = {"ignore_text": r"seen by \d+ people"}
    assert are_alike(body.format(17), body.format(18), content_type, **options)
    assert not are_alike(body.format(17), body.format(17).replace("Tea", "Chai"), content_type, **options)
    markdown = read_markdown(source(body.format(17), content_type, **options), NO_TEMPLATE).markdown
    assert ("Tea" in markdown, "17" in markdown) == (True, False)


def test_a_runaway_ignore_text_is_given_up():
    document = pool.submit(extract, source("a" * 60, ignore_text="(a+)+b")).result()
    assert (document.blocks, document.warning) == (["a" * 60], "ignore_text was given up after 2 seconds")


def test_a_pdf_counts_by_its_text_where_it_has_any():
    assert lines(pdf("Tea  3"), "application/octet-stream", select="main") == ["Tea 3"]
    assert lines(pdf("inter-) Tj 0 -14 Td (national"), "application/pdf") == ["international"]
    assert extract(source(pdf(""), "application/pdf")).blocks is None
    assert extract(source(pdf("Tea", title="Price list"), "application/pdf")).title == "Price list"


def test_office_files_are_read_by_their_text():
    assert lines(office.word_file("Returns <free>", "Draft"), "application/zip") == [
        "Returns <free>",
        "Draft",
    ]
    assert lines(office.workbook([["Tea", 4], ["Chai", 4.5]]), "") == ["Sheet1", "Tea\t4", "Chai\t4.5"]
    assert lines(office.slides("Plan", "Sell tea"), "", select="main") == ["Plan", "Sell tea"]
    assert "## Plan" in read_markdown(source(office.slides("Plan", "Sell tea"), ""), NO_TEMPLATE).markdown


def test_each_of_many_threads_gets_its_own_file():
    def read(number):
        return pool.submit(extract, source(pdf(f"File {number}"), "application/pdf")).result().blocks

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(read, range(40))) == [[f"File {number}"] for number in range(40)]


@pytest.mark.parametrize("call", [(os._exit, 1), (bytearray, 8 << 30), (int, "x")])
def test_a_body_that_crashes_or_exhausts_its_process_costs_no_other(call):
    failing, others = pool.submit(*call), [pool.submit(abs, -number) for number in range(20)]
    assert failing.result() is None
    assert [each.result() for each in others] == list(range(20))

    async def in_one_batch():
        return await asyncio.gather(pool.call(abs, -1), pool.call(*call), pool.call(abs, -2))

    assert in_a_new_loop(in_one_batch()) == [1, None, 2]


def test_a_large_body_holds_up_no_small_one(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")

    async def large_and_small():
        # The first call ends only once the second has its result.
        large = asyncio.ensure_future(pool.call(read_pipe, source("a" * 1_000_000), pipe))
        try:
            return await asyncio.wait_for(asyncio.ensure_future(pool.call(abs, -1)), 20)
        finally:
            await asyncio.to_thread(pipe.write_text, "")
            await large

    assert in_a_new_loop(large_and_small()) == 1


def test_a_call_fails_and_does_not_hang_if_the_pool_cannot_start(monkeypatch):
    monkeypatch.setattr(pool, "_pool", lambda: os.close(-1))
    with pytest.raises(OSError, match="Bad file descriptor"):
        in_a_new_loop(asyncio.wait_for(pool.call(abs, -1), 20))


def read_pipe(_source, pipe):
    return pipe.read_text()


def in_a_new_loop(coroutine):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def test_a_feeds_own_date_does_not_count_but_an_entrys_does():
    feed = "<rss><channel><pubDate>{}</pubDate><item><pubDate>{}</pubDate></item></channel></rss>".format
    assert are_alike(feed(1, 1), feed(2, 1), "application/rss+xml")
    assert not are_alike(feed(1, 1), feed(1, 2), "application/rss+xml")
