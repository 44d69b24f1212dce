"""URLs that differ only in their escapes, and URLs that must be sent just as they are."""

import json
import re

import pytest

from crawlproj.common.urls import identity, parse_address
from crawlproj.sites.sitemap_files import read_sitemap
from tests.support.web import Reply, moved, page

BLOG = "/%D0%B1%D0%BB%D0%BE%D0%B3/"


@pytest.mark.parametrize(
    ("path", "normal"),
    [
        ("/%d0%b1?q=%c3%a9", "/%D0%B1?q=%C3%A9"),
        ("/é", "/%C3%A9"),
        ("/%7eann/%41%2D", "/~ann/A-"),
        ("/a%2fb?c%3dd%26", "/a%2Fb?c%3Dd%26"),
        ("/%2541", "/%2541"),
        ("/%%34%31", "/%%341"),
        ("/%4%31", "/%4%31"),
        ("/?utm%5Fsource=a", "/"),
    ],
)
def test_escapes_have_one_spelling(path, normal):
    assert identity(f"http://a.test{path}") == identity(f"http://a.test{normal}") == f"http://a.test{normal}"


def test_a_blog_whose_links_have_small_escapes_is_crawled_whole(cli, web):
    small = BLOG.lower()
    web.replies = {BLOG: page(small, f"{small}one", f"{small}%d1%8f"), f"{BLOG}one": page()}
    cli.crawl(web / "блог/", deny="%d1%8f")
    assert web.paths() == [BLOG, f"{BLOG}one"]


def test_a_server_may_insist_on_its_own_spelling(cli, web):
    web.replies = {"/": page("/%7Eann", "/~loop"), "/~ann": moved("/%7Eann"), "/%7Eann": page(text="Ann")}
    web.replies |= {"/~loop": moved("/%7Eloop"), "/%7Eloop": moved("/%7eloop")}
    cli.crawl(web.home)
    assert cli.working(web) == ["/", "/~ann"]
    assert web.paths() == ["/", "/%7Eann", "/%7Eloop", "/~ann", "/~loop"]
    cli.crawl(max_age=0)
    assert [seen.status for seen in web.requests() if seen.path == "/%7Eann"] == [304]


@pytest.mark.parametrize("typed", ["./site", "../site", "~/site", ".", "\\site"])
def test_a_path_is_no_host(typed):
    with pytest.raises(ValueError, match="not an http or https URL"):
        parse_address(typed)


def test_a_path_is_not_remembered_as_a_site(cli):
    assert "not an http or https URL" in cli.crawl("./site", exits=2)
    assert not cli.store.exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_sitemap_may_hold_bare_ampersands(cli, web, encoding):
    bare = "&" if encoding == "utf-8" else "&amp;"
    places = [f"/?a=1{bare}b=2", "/?c=1&amp;d=2", "<![CDATA[/?e=1&f=2]]>", "/?g=1&#38;h=2"]
    entries = "".join(f"<url><loc>{place}</loc></url>" for place in places)
    web.replies = {"/": page(), "/sitemap.xml": Reply(f"<urlset>{entries}</urlset>".encode(encoding))}
    cli.crawl(web.home)
    assert web.paths() == ["/", "/?a=1&b=2", "/?c=1&d=2", "/?e=1&f=2", "/?g=1&h=2"]


def test_a_reference_may_straddle_the_chunks_of_a_sitemap():
    for padding in range(256 * 1024 - 30, 256 * 1024 - 15):
        body = f"<urlset>{' ' * padding}<url><loc>/?a&amp;b&c</loc></url></urlset>".encode()
        assert list(read_sitemap("http://a.test/", body).dates) == ["http://a.test/?a&b&c"]


def test_a_row_of_a_list_is_followed_to_another_host_without_its_password(cli, web, elsewhere):
    web.replies = {"/short": moved(elsewhere / "hop")}
    elsewhere.replies = {"/hop": moved("/page"), "/page": page("/other", text="<b>10</b> at noon")}
    (cli.folder / "list.csv").write_text(f"url,select\n{(web / 'short').replace('//', '//ann:pw@')},b\n")
    assert "not crawled" not in cli.crawl(urls="list.csv")
    assert not any("Authorization" in seen.headers for seen in elsewhere.log)
    assert elsewhere.paths() == ["/hop", "/page"]
    elsewhere.replies["/page"] = page(text="<b>11</b> at night")
    cli.crawl(max_age=0)
    (change,) = map(json.loads, cli.run("changes", "--json", "--diff").stdout.splitlines())
    assert change["url"] == elsewhere / "page"
    assert re.findall(r"^[-+]\w.*", change["diff"], re.M) == ["-10", "+11"]
