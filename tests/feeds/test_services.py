"""Mail, chat services and site digests."""

import email
import email.policy
import json
import re
from urllib.parse import parse_qs

import pytest
from aiosmtpd.controller import Controller

from benchmarks.manuals import free_port
from crawlproj.notify.apprise_channel import _send, _service_of
from crawlproj.notify.outbox import Message
from tests.support.feeds import rss
from tests.support.web import Reply, page

HOSTILE = """<rss version="2.0"><channel><title>News</title><item><link>javascript:alert(1)</link>
<title>Süß&#13;&#10;Bcc: eve@example.org @everyone [safe](http://evil.test)</title>
<description>&amp;lt;script&amp;gt; is &lt;b&gt;text&lt;/b&gt;</description></item></channel></rss>"""

LINK = "https://news.test/a_b-c.html?x=1&y_z=(2)#top"
EPISODE = f"""<rss version="2.0"><channel><title>News</title><item><title>No. 1</title>
<link>{LINK.replace("&", "&amp;")}</link><author>ann@example.org (Ann)</author>
<category>tea</category><category>green, hot</category><enclosure url="/1.mp3" type="audio/mpeg"/>
<pubDate>Fri, 01 Jan 2021 00:00:00 GMT</pubDate>
<description><![CDATA[<p>One *star*.</p><p>Two.</p>]]></description></item></channel></rss>"""


class Mailbox(list):
    def __init__(self):
        self.refusals = {}

    def taken(self):
        """Who got which subject since the last call."""
        found = sorted((to.partition("@")[0], mail["Subject"][-1]) for many, mail in self for to in many)
        self.clear()
        return found

    async def handle_RCPT(self, server, session, envelope, address, options):
        if refusal := self.refusals.get(address):
            return refusal
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"


@pytest.fixture
def mailbox():
    box = Mailbox()
    server = Controller(box, hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
    box.url = f"mailto://127.0.0.1:{server.port}?from=feeds@example.org&to=ann@example.org"
    server.start()
    yield box
    server.stop()


def test_a_feeds_text_stays_text_in_mail_and_chat(feeds, web, elsewhere, mailbox):
    web.replies["/feed"], elsewhere.otherwise = rss(), Reply()
    chat = f"mmost://{elsewhere.origin.removeprefix('http://')}/hunter2"
    feeds("add", web / "feed", "--notify", mailbox.url + "&format=html", "--notify", chat)
    feeds.poll()
    feeds.poll(Reply(HOSTILE), "-L", "DEBUG")
    ((recipients, mail),) = mailbox
    assert (recipients, mail["Bcc"]) == (["ann@example.org"], None)
    assert mail["Subject"].startswith("[News] Süß Bcc: eve@example.org @everyone")
    html = mail.get_body(["html"]).get_content()
    assert "&lt;script&gt;&nbsp;is&nbsp;text" in html
    assert "javascript" not in html
    said = json.loads(elsewhere.log[0].body)["text"]
    assert "@\u200beveryone [safe]\u200b(" in said


@pytest.mark.parametrize(
    "others", [",bob@example.org,cy@example.org", "&cc=bob@example.org&bcc=cy@example.org"]
)
def test_a_refused_recipient_costs_the_others_nothing(feeds, cli, web, mailbox, others):
    web.replies["/feed"] = rss()
    feeds("add", web / "feed", "--notify", mailbox.url + others)
    feeds.poll()
    mailbox.refusals = {"bob@example.org": "550 No such user", "cy@example.org": "450 Later"}
    assert "it answers 450" in feeds.poll(rss("a"), exits=3)
    assert mailbox.taken() == [("ann", "a")]
    del mailbox.refusals["cy@example.org"]
    cli.sql("UPDATE outbox SET attempts = 3")
    assert "for some of its recipients: it answers 550" in feeds.poll(exits=3)
    feeds.poll()
    assert mailbox.taken() == [("cy", "a")]


def test_a_refused_chat_room_holds_up_and_repeats_nothing_for_another(feeds, web, elsewhere, location):
    def answer(seen):
        said = json.loads(seen.body)
        if said["channel"] in closed:
            return Reply(status=404)
        heard.append((said["channel"], said["text"][0]))
        return Reply()

    web.replies["/feed"], elsewhere.otherwise, heard, closed = rss(), answer, [], {"two"}
    chat = f"mmost://{elsewhere.origin.removeprefix('http://')}/hunter2?channels=one,two"
    feeds("add", web / "feed", "--notify", chat)
    feeds.poll()
    feeds.poll(rss("b", "a"), exits=3)
    closed.clear()
    feeds.poll()
    assert heard == [("one", "a"), ("one", "b"), ("two", "a"), ("two", "b")]


def test_each_kind_of_service_gets_an_entry_in_its_own_form(feeds, web, elsewhere, hook, mailbox, location):
    web.replies["/feed"], elsewhere.otherwise = rss(), Reply()
    host = elsewhere.origin.removeprefix("http://")
    targets = [hook.url + "?:feed_title=Mine", mailbox.url, f"form://{host}/form", f"rocket://a/b@{host}"]
    feeds("add", web / "feed", *(f"--notify={each}" for each in targets))
    feeds.poll()
    feeds.poll(Reply(EPISODE))
    (fields,) = hook.messages()
    assert fields.pop("published").startswith("2021-01-01T00:00:00")
    assert (
        fields.items()
        >= {
            "feed": web / "feed",
            "feed_title": "Mine",
            "title": "No. 1",
            "link": LINK,
            "author": "Ann",
            "categories": ["tea", "green, hot"],
            "enclosure": web / "1.mp3",
            "message": f"{LINK}\nOne *star*. Two.\n(News)",
        }.items()
    )
    ((_, mail),) = mailbox
    assert mail["Subject"] == "[News] No. 1"
    assert mail.get_body().get_content().splitlines() == [LINK, "", "One *star*.", "", "Two.", "", "(News)"]
    bodies = {seen.path: seen.body for seen in elsewhere.log}
    assert parse_qs(bodies["/form"].decode())["categories"] == ['["tea", "green, hot"]']
    assert f"No. 1\n{LINK}\nOne \\*star\\*. Two." in json.loads(bodies["/hooks/a/b"])["text"]


def test_google_chat_gets_links_whole(elsewhere):
    target, elsewhere.otherwise = "gchat://space/key/token", Reply()
    # Its URLs cannot name a host.
    _service_of(target).notify_url = elsewhere / "chat"
    message = Message(1, target, 0, "No. 1", LINK, "<users/all>", "news", "News", *[None] * 7)
    _send(message)
    assert f"\n{LINK}\n&lt;users/all&gt;" in json.loads(elsewhere.log[0].body)["text"]


def test_a_site_sends_one_digest_for_a_run_with_changes(cli, web, hook, location):
    def publish(price):
        web.replies = {
            "/": page("/a", "/b"),
            "/a": page(text=f"{'Long ago. ' * 50}Tea {price}"),
            "/b": page(),
        }

    publish(3)
    cli.crawl(web.home, notify=hook.url)
    cli.crawl(max_age=0)
    publish(4)
    del web.replies["/b"]
    hook.refuses = lambda _: True
    assert "hunter2" not in cli.crawl(None, "-L", "DEBUG", max_age=0, exits=3)
    hook.refuses = lambda _: False
    cli.crawl()
    (digest,) = hook.messages()
    assert digest["title"] == f"1 changed, 1 gone: {web.home}"
    rows = [(row["kind"], row["url"], row["status_code"]) for row in digest["changes"]]
    assert (digest["site"], rows) == (web.home, [("changed", web / "a", 200), ("gone", web / "b", 404)])
    lines = digest["message"].splitlines()
    assert re.fullmatch(rf"changed {web / 'a'} ….* Tea \[-3-\]\{{\+4\+\}}", lines[0])
    assert lines[1] == f"gone {web / 'b'} 404"
    assert [line[0] + line[-5:] for line in lines[-2:]] == ["-Tea 3", "+Tea 4"]
    publish(5)
    cli.crawl(max_age=0, notify="")
    assert hook.messages() == []


def test_a_digest_is_cut_to_what_the_service_accepts(cli, web, elsewhere):
    paths = [f"/{number}-{'x' * 200}" for number in range(30)]
    web.replies, web.otherwise, elsewhere.otherwise = (
        {"/": page(), "/sitemap.xml": Reply(status=404)},
        page(),
        Reply(),
    )
    assert "hunter2" not in cli.crawl(web.home, notify="pigeon://hunter2", exits=2)
    cli.crawl(web.home, notify=f"mmost://{elsewhere.origin.removeprefix('http://')}/token")
    web.replies["/"] = page(*paths)
    cli.crawl(max_age=0)
    (seen,) = elsewhere.log
    text = json.loads(seen.body)["text"]
    assert 3000 < len(text) <= 4000
    assert text.endswith("x …")
