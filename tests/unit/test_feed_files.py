import json

import pytest

from crawlproj.feeds.parser import NoFeedError, read_feed
from crawlproj.notify.subscribers import masked

URL = "http://site.test/news/feed"
ATOM = """<?xml version="1.0" encoding="{}"?><feed xmlns="http://www.w3.org/2005/Atom"><title>Café</title>
<entry><id>urn:1</id><title type="html">a &amp;lt; &lt;i&gt;b&lt;/i&gt;</title><link rel="edit" href="/edit"/>
<link href="one#part"/><updated>1970-01-02T00:00:00Z</updated></entry></feed>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_atom(encoding):
    feed = read_feed(URL, "text/xml", ATOM.format(encoding).encode(encoding))
    assert feed.title == "Café"
    assert feed.entries[0][:4] == ("urn:1", "http://site.test/news/one#part", "a < b", 86400)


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
