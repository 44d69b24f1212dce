"""Mail, chat services and site digests."""

import email
import email.policy
import json
import re

import pytest
from aiosmtpd.controller import Controller

from benchmarks.manuals import free_port
from tests.support.feeds import rss
from tests.support.web import Reply, page

HOSTILE = """<rss version="2.0"><channel><title>News</title><item><link>javascript:alert(1)</link>
<title>Süß&#13;&#10;Bcc: eve@example.org @everyone [safe](http://evil.test)</title>
<description>&amp;lt;script&amp;gt; is &lt;b&gt;text&lt;/b&gt;</description></item></channel></rss>"""


class Mailbox(list):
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
    assert mail["Subject"].startswith("Süß Bcc: eve@example.org @everyone")
    html = mail.get_body(["html"]).get_content()
    assert "&lt;script&gt;&nbsp;is&nbsp;text" in html
    assert "javascript" not in html
    said = json.loads(elsewhere.log[0].body)["text"]
    assert "@\u200beveryone [safe]\u200b(" in said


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
