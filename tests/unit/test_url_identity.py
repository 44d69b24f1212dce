import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.common.urls import (
    Address,
    folder_of,
    folders_above,
    host_of,
    identity,
    is_same_site,
    origin_of,
    parse_address,
    resolve,
)

PIECES = [
    "/",
    "..",
    ".",
    "a",
    "é",
    " ",
    "%2e",
    "%",
    "?",
    "&",
    "=",
    "#",
    "@",
    "\\",
    ";jsessionid=1",
    "gclid=1",
]
untidy_urls = st.lists(st.sampled_from(PIECES), max_size=10).map(
    lambda parts: "http://a.test/" + "".join(parts)
)


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("", "https://a.test/docs/page?x=1"),
        ("#top", "https://a.test/docs/page?x=1"),
        ("?y=2", "https://a.test/docs/page?y=2"),
        ("../../up", "https://a.test/up"),
        (" ne\nxt\t", "https://a.test/docs/next"),
        ("\\root\\file", "https://a.test/root/file"),
        ("//B.test:443", "https://b.test/"),
        ("http://bücher.test/é", "http://xn--bcher-kva.test/%C3%A9"),
        ("http://ann:secret@b.test/@ann", "http://b.test/@ann"),
        ("mailto:ann@a.test", None),
        ("javascript:void(0)", None),
        ("ftp://a.test/", None),
        ("http://[broken/", None),
        ("http://a.test:70000/", None),
    ],
)
def test_references_resolve_as_in_a_browser(reference, expected):
    assert resolve("https://a.test/docs/page?x=1", reference) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/?utm_source=mail", "/"),
        ("/?utm_source=mail&", "/"),
        ("/?b=2&FBCLID=x&a=1", "/?b=2&a=1"),
        ("/cart;jsessionid=A1?item=3", "/cart?item=3"),
        ("/a/..;jsessionid=A1/b", "/b"),
        ("/?sid=" + "0f" * 16, "/"),
    ],
)
def test_tracking_and_session_parameters_are_dropped(path, expected):
    assert identity("http://a.test" + path) == "http://a.test" + expected


@pytest.mark.parametrize("path", ["/?", "/?b&a=", "/a//b", "/a%2Fb", "/?sid=42", "/?my_gclid=1", "/A;v=1"])
def test_other_spellings_are_kept(path):
    assert identity("http://a.test" + path) == "http://a.test" + path


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(untidy_urls)
def test_identity_is_idempotent_and_stays_on_its_origin(url):
    once = identity(url)
    assert identity(once) == once
    assert origin_of(once) == "http://a.test"
    assert "#" not in once


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (" a.test ", Address("https://a.test/")),
        ("a.test:8080/x", Address("https://a.test:8080/x")),
        ("a.test?next=http://b.test", Address("https://a.test/?next=http://b.test")),
        ("HTTP://a.test/@ann", Address("http://a.test/@ann")),
        ("ann:p%40ss@a.test", Address("https://a.test/", "Basic YW5uOnBAc3M=")),
    ],
)
def test_typed_addresses(typed, expected):
    assert parse_address(typed) == expected


@pytest.mark.parametrize("typed", ["", "/docs", "ftp://a.test", "mailto:ann@a.test", "two words", "http://"])
def test_what_is_no_web_address_is_refused(typed):
    with pytest.raises(ValueError, match="not an http or https URL"):
        parse_address(typed)


@pytest.mark.parametrize(
    ("path", "folder"),
    [("/", "/"), ("/docs", "/docs/"), ("/docs/a.html", "/docs/"), ("/3.11", "/3.11/"), ("/a/?b=c/d", "/a/")],
)
def test_start_folder(path, folder):
    assert folder_of("http://a.test" + path) == "http://a.test" + folder


def test_parts_of_a_url():
    assert origin_of("http://a/b") == "http://a"
    assert host_of("https://a.test:8443") == "a.test"
    assert host_of("http://[2001:db8::1]:81/x") == "2001:db8::1"
    assert folders_above("http://a/b/c?d=/e/") == ["http://a/", "http://a/b/"]


def test_only_www_may_differ_within_a_site():
    assert is_same_site("http://a.test/", "https://www.a.test/x")
    assert not is_same_site("http://a.test/", "http://blog.a.test/")
