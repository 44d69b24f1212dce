from urllib.parse import quote

import pytest

from crawlproj.common.urls import MAX_URL_LENGTH
from crawlproj.sites.traps import is_trap, links_below, possible_originals
from crawlproj.sites.variants import is_listed

SITE = "https://a.test/"


@pytest.mark.parametrize(
    "path",
    ["lib/lib/tree/main/lib/", "tiles/0/0/0/0/0.png", "2024/01/01/", "login?next=%2Fa%3Fnext%3D%252Fb"],
)
def test_ordinary_repeats_are_no_trap(path):
    assert not is_trap(SITE + path)


@pytest.mark.parametrize(
    "grow",
    [
        lambda url: url + "more/",
        lambda url: url + "a/b/c/",
        lambda url: url + "1/",
        lambda url: url + "/",
        lambda url: url + "&sort=up",
        lambda url: url.replace("&", "&amp;") + "&",
        lambda url: SITE + "login?next=" + quote(url, safe=""),
    ],
)
def test_a_growing_url_is_caught_within_ten_steps(grow):
    url = grow(SITE)
    assert not is_trap(url)
    for _ in range(9):
        url = grow(url)
    assert is_trap(url)


def test_length_limit():
    assert not is_trap(SITE.ljust(MAX_URL_LENGTH, "x"))
    assert is_trap(SITE.ljust(MAX_URL_LENGTH + 1, "x"))


def test_links_below_lie_in_sub_folders():
    links = [SITE + path for path in ("a/b/c", "a/d", "a/d?e=f/g", "z/b/c")]
    assert links_below(SITE + "a/page", links) == [SITE + "a/b/c"]


def test_only_a_page_that_links_to_its_own_ending_may_be_an_echo():
    page = SITE + "help/faq"
    assert possible_originals(page, [SITE + "help/help/faq"]) == [SITE, SITE + "faq"]
    assert possible_originals(page, [SITE + "help/old/faq"]) == []


@pytest.mark.parametrize("name", ["id", "isbn", "doc", "file", "commit", "date", "thread"])
def test_a_parameter_that_names_a_thing_is_no_token(name):
    assert is_listed(f"http://a.test/show?{name}=9780306406157", "http://a.test/list")
    assert not is_listed("http://a.test/show?nonce=9780306406157", "http://a.test/list")
