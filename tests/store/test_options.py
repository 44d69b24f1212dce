import pytest

from crawlproj.errors import UsageError
from crawlproj.sites.options import Job, SiteOptions
from crawlproj.sites.url_lists import read_url_list


@pytest.mark.parametrize(
    "options",
    [
        {"max_age": "soon"},
        {"max_age": "-1h"},
        {"max_depth": "1.5"},
        {"max_pages": "-1"},
        {"allow": "("},
        {"external": "maybe"},
        {"scope": "ftp://site.test/"},
        {"url": ""},
        {"url": "mailto:ann@site.test"},
        {"url": "site.test", "urls": "list.txt"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        Job.read(options)


def test_options_are_remembered_until_given_again_or_cleared():
    first = Job.read({"max_age": "1h30m", "deny": "x", "max_depth": "3", "max_pages": "5"}).applied_to({})
    second = Job.read({"max_age": "0s", "deny": "", "max_depth": "4"}).applied_to(first)
    assert SiteOptions.read(second, is_list=False) == SiteOptions(max_age=5400, max_depth=4)


def test_a_list_is_watched_and_not_crawled():
    assert SiteOptions.read({}, is_list=True).max_depth == 0


def test_a_list_gives_select_and_ignore_for_each_row(tmp_path):
    listing = tmp_path / "watch.csv"
    listing.write_text('IGNORE;Url; Select \n.ad;site.test/a;"h1, h2"\n;site.test/b\n')
    assert [row.options for row in read_url_list(listing).addresses] == [
        {"select": "h1, h2", "ignore": ".ad"},
        {},
    ]
    listing.write_text("url,select\nsite.test/a,main\nsite.test/b,//div\n")
    with pytest.raises(UsageError, match="line 3: bad select //div: not a CSS selector"):
        read_url_list(listing)
