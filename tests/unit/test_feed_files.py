import json
from itertools import islice

import pytest

from crawlproj.feeds.parser import NoFeedError, read_feed
from crawlproj.feeds.schedule import names_for, parse_name
from crawlproj.notify.targets import masked

URL = "http://site.test/news/feed"
ATOM = """<?xml version="1.0" encoding="{}"?><feed xmlns="http://www.w3.org/2005/Atom"><title>Café</title>
<entry><id>urn:1</id><title type="html">a &amp;lt; &lt;i&gt;b&lt;/i&gt;</title><link rel="edit" href="/edit"/>
<link href="one#part"/><updated>1970-01-02T00:00:00Z</updated></entry></feed>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_atom(encoding):
    feed = read_feed(URL, "text/xml", ATOM.format(encoding).encode(encoding))
    assert feed.title == "Café"
    assert feed.entries[0][:4] == ("urn:1", "http://site.test/news/one#part", "a < b", 86400)


@pytest.mark.parametrize("lead", ["", "\r\n "])
@pytest.mark.parametrize("bad", [b"", b"\xff"])
@pytest.mark.parametrize(
    ("label", "title"), [("utf-8", "Чай"), (None, "Чай"), ("Shift_JIS", "日本語"), ("EUC-KR", "한국어")]
)
def test_a_bad_byte_or_a_late_declaration_garbles_nothing_else(lead, bad, label, title):
    start = f'{lead}<?xml version="1.0" encoding="{label}"?>' if label else lead
    channel = f"<title>{title}</title><item><title>a ~ b</title></item>"
    text = f"{start}<rss version='2.0'><channel>{channel}</channel></rss>"
    feed = read_feed(URL, "text/xml", text.encode(label or "utf-8").replace(b"~", bad))
    assert (feed.title, feed.entries[0].title[-1]) == (title, "b")


def test_a_feed_without_a_label_need_not_be_utf_8():
    body = "<rss version='2.0'><channel><title>Un café très chaud</title></channel></rss>"
    assert read_feed(URL, None, body.encode("latin-1")).title == "Un café très chaud"


@pytest.mark.parametrize(
    "body",
    [
        rb'{"version": "1", "items": [{"title": "a\ud83d", "url": "/\ud83d", "tags": ["\ud83d", 1]}]}',
        b'{"version": "1", "items": [{"title": "a\xff", "authors": 1, "attachments": [null]}]}',
        b"<rss version='2.0'><channel><item><title>a&#xD83D;</title></item></channel></rss>",
        b"<rss version='2.0'><channel><item><title>a&#99999999;</title></item></channel></rss>",
    ],
)
def test_what_is_no_character_is_replaced(body):
    assert read_feed(URL, None, body).entries[0].title == "a\ufffd"


@pytest.mark.parametrize(
    ("title", "names"),
    [
        ("Café & Straße", ["cafe-strasse", "cafe-strasse-7"]),
        ("Мой край: 2", ["мой-край-2", "мой-край-2-7"]),
        ("新闻、中文", ["新闻-中文", "新闻-中文-7"]),
        ("हिन्दी", ["हिन्दी", "हिन्दी-7"]),
        ("חדשות", ["חדשות", "site-test"]),
        ("🍵", ["site-test", "site-test-7"]),
    ],
)
def test_a_name_is_readable_in_any_script(title, names):
    assert list(islice(names_for(title, URL, 7), 2)) == names


@pytest.mark.parametrize("name", ["", "a b", "a@b", "a/b", "-a", "x" * 41, "aש"])
def test_a_name_must_fit_a_jabber_address(name):
    with pytest.raises(ValueError, match="letters and digits"):
        parse_name(name)


def test_json_feed():
    items = [
        {"id": 1, "url": "/a", "content_html": "<p>x\0</p><script>y</script>", "date_published": "soon"},
        None,
    ]
    body = json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": items})
    assert read_feed(URL, None, body.encode()).entries[0][:5] == ("1", "http://site.test/a", None, None, "x")


@pytest.mark.parametrize(
    "body",
    [
        "",
        "/etc/passwd",
        '{"error": "slow down", "items": []}',
        "<!DOCTYPE html><rss version='2.0'><channel></channel></rss>",
        "<rss version='2.0'><channel><item><title>Cut of",
        f"<!DOCTYPE rss [<!ENTITY a '{'x' * 999}'>]><rss version='2.0'>&a;</rss>",
    ],
)
def test_what_is_no_feed(body):
    with pytest.raises(NoFeedError):
        read_feed(URL, None, body.encode())


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        ("jsons://bot:secret@hooks.test:8/secret?key=secret", "jsons://hooks.test:8/***"),
        ("mailto://ann:secret@mail.test", "mailto://mail.test/***"),
        ("json://secret/secret@hooks.test", "json://***"),
        ("ntfy://secret", "ntfy://***"),
        ("https://discord.com/api/webhooks/secret", "https://***"),
        ("secret", "***"),
    ],
)
def test_masking(target, shown):
    assert masked(target) == shown
