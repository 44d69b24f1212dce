import gzip

import pytest

from crawlproj.sites.sitemap_files import BadSitemapError, NoSitemapError, read_sitemap

A, B = "http://site.test/a", "http://site.test/b?x=1&y=2"
DAY_TWO = 86400.0
ENTRIES = f"""<url><lastmod> 1970-01-02 </lastmod><loc> {A} </loc>
    <image:image><image:loc>{A}.png</image:loc></image:image></url>
    <url><loc><![CDATA[{B}]]></loc><lastmod>soon</lastmod></url><url><loc>mailto:x</loc></url>"""
URLSET = f"<urlset>{ENTRIES}</urlset>"


def read(body):
    return read_sitemap("http://site.test/sitemap.xml", body if isinstance(body, bytes) else body.encode())


@pytest.mark.parametrize(
    "body",
    [
        URLSET,
        "\ufeff\n<?xml version='1.0'?><!-- made -->"
        + URLSET.replace("<url", "<s:url").replace("</url", "</s:url"),
        gzip.compress(URLSET.encode()),
        ("<?xml version='1.0' encoding='UTF-16'?>" + URLSET).encode("utf-16"),
        f"""<rss><channel><link>/</link><item><link>/a</link>
            <pubDate>Fri, 02 Jan 1970 01:00:00 +0100</pubDate></item>
            <item><link>{B.replace("&", "&amp;")}</link></item></channel></rss>""",
        f"""<feed><link href="/"/><entry><link rel="edit" href="/edit"/><link href="a"/>
            <published>1970</published>
            <updated>1970-01-02T00:00:00Z</updated></entry>
            <entry><link href="{B.replace("&", "&amp;")}"/></entry></feed>""",
    ],
    ids=["xml", "untidy", "gzip", "utf-16", "rss", "atom"],
)
def test_every_form_gives_the_same_urls_and_dates(body):
    assert read(body).dates == {A: DAY_TWO, B: None}


def test_plain_text_and_an_index():
    assert read(f"\ufeff{A}\r\n\r\nnot a URL\r{B}").dates == {A: None, B: None}
    assert read(f"<sitemapindex><sitemap><loc>{A}</loc></sitemap></sitemapindex>").is_index
    assert read(f"<sitemapindex><sitemap> {A} </sitemap></sitemapindex>").dates == {A: None}


@pytest.mark.parametrize(
    "body", ["", "Not found", "<!doctype html><p>Not found", "<html><body/></html>", b"\0" * 300_000]
)
def test_what_is_no_sitemap(body):
    with pytest.raises(NoSitemapError):
        read(body)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: "<urlset></urlset>", "lists no URL"),
        (lambda: URLSET[:-20], "malformed"),
        (lambda: gzip.compress(URLSET.encode())[:-12], "gzip data is damaged"),
        (lambda: f'<!DOCTYPE urlset [<!ENTITY a "aaaa">]>{URLSET}', "entities"),
        (lambda: "<urlset>" + "<url/>" * 100_001, "more than 100,000 URLs"),
        (lambda: "<urlset>" + "<a>" * 60, "nest"),
        (lambda: "<urlset><!--" + "x" * 3_000_000, "megabytes long"),
        (lambda: gzip.compress(b"<urlset>") + gzip.compress(b" " * (1 << 20)) * 101, "larger than 100 MiB"),
    ],
)
def test_a_bad_one_is_refused_whole(make, cause):
    with pytest.raises(BadSitemapError, match=cause):
        read(make())
