import signal
from html import escape
from importlib.util import find_spec
from itertools import pairwise

import pytest

from crawlproj.errors import UsageError
from crawlproj.feeds.gateway import gateway_spider
from tests.support import require
from tests.support.cli import NO_RETRIES, setting
from tests.support.web import Reply, moved, wait_until

if find_spec("slixmpp"):
    from slixmpp.exceptions import IqError

    from tests.gateway.jabber import DOMAIN, PASSWORD, SECRET

# No resolver is asked for so long a label. Only the proxy on loopback knows it, so it passes for public.
PUBLIC = f"http://{'x' * 64}.test"
MARKUP = "1 < 2 & </body> 'three'"


def rss(*titles, name="News"):
    """The titles are given oldest first."""
    items = [
        f"<item><title>{escape(escape(title))}</title><link>http://news.test/{number}</link></item>"
        for number, title in enumerate(titles)
    ]
    about = f"<title>{name}</title><description>All about tea</description>"
    body = f"<rss version='2.0'><channel>{about}{''.join(reversed(items))}</channel></rss>"
    return Reply(body, headers={"Content-Type": "application/rss+xml"})


def gateway(prosody, *more, domain=None):
    server = f"127.0.0.1:{prosody.component_port}"
    return [
        "feeds",
        "gateway",
        "--server",
        server,
        "--domain",
        domain or DOMAIN,
        "--admin",
        "admin@home.test",
        *more,
    ]


def start_gateway(cli, prosody, *more):
    """Returns the process, and its admin once the gateway has greeted them."""
    cli.env["CRAWL_XMPP_SECRET"] = SECRET
    admin = prosody.log_in("admin@home.test")
    process = cli.start(*gateway(prosody, *more, *NO_RETRIES))
    admin.wait_until(lambda: any(each["from"] == DOMAIN for each in admin.presences))
    return process, admin


def stop(cli, process):
    process.send_signal(signal.SIGTERM)
    done = cli.finish(process, exits=0)
    assert "Error" not in done.stderr
    return done


def refusal(user, query, name=None, **answers):
    with pytest.raises(IqError) as refused:
        user.ask(query, name, **answers)
    return f"{refused.value.condition}: {refused.value.text}"


def await_first_polls(cli):
    wait_until(lambda: not cli.sql("SELECT 1 FROM feeds WHERE polled_at IS NULL"))


def test_a_subscriber_sees_each_status_and_gets_each_entry_once_whatever_goes_down(cli, web, prosody):
    titles = ["Old"]

    def publish(*more):
        titles.extend(more)
        web.replies["/feed"] = rss(*titles)
        cli.sql("UPDATE feeds SET due_at = 0")

    def await_failed_deliveries():
        wait_until(lambda: cli.sql("SELECT 1 FROM outbox WHERE attempts > 0"))

    process, admin = start_gateway(cli, prosody, "--allow", "home.test")
    publish()
    assert f"news@{DOMAIN}" in admin.say(f"+ {web / 'feed'} 60 News")
    await_first_polls(cli)
    ann = prosody.log_in("ann@home.test")
    ann.subscribe("news")
    about, last_poll, counts = ann.await_presence("news", "away").split("\n")
    assert (about, counts) == ("All about tea", "1 subscriber, 0 new in the last day")
    assert last_poll.endswith("UTC")

    publish(MARKUP)
    ann.await_presence("news", "chat", "1 new")
    ann.await_titles("news", 1)
    assert ann.entries("news") == [f"{MARKUP}\nhttp://news.test/1"]
    cli.sql("UPDATE entries SET new_at = new_at - 7200")
    ann.await_presence("news", "available")
    web.replies["/feed"] = Reply(status=404)
    assert admin.say("refresh news") == "Made 1 feed due."
    failing = ann.await_presence("news", "xa", "404")
    ann.client.send_presence(ptype="unavailable")
    assert all(earlier != later for earlier, later in pairwise(ann.seen("news")))
    ann.presences.clear()
    ann.client.send_presence()
    assert ann.await_presence("news", "xa") == failing
    assert ann.await_titles("news", 1) == [MARKUP]

    ann.log_out()
    publish("A", "B")
    await_failed_deliveries()
    # As after a long absence, when another channel would pass over the first message.
    cli.sql("UPDATE outbox SET attempts = 9 WHERE attempts > 0")
    wait_until(lambda: cli.sql("SELECT 1 FROM outbox WHERE attempts > 9"))
    ann = prosody.log_in("ann@home.test")
    assert ann.await_titles("news", 2) == ["A", "B"]
    wait_until(lambda: not cli.sql("SELECT 1 FROM outbox"))

    prosody.stop()
    publish("C", "D")
    await_failed_deliveries()
    prosody.start()
    ann = prosody.log_in("ann@home.test")
    ann.await_presence("news", "chat", "5 new")
    assert ann.await_titles("news", 2) == ["C", "D"]

    stop(cli, process)
    ann.await_presence("news", "unavailable")
    assert not cli.sql("SELECT 1 FROM outbox")

    publish("E")
    ann.presences.clear()
    process, _ = start_gateway(cli, prosody)
    await_failed_deliveries()
    assert ann.say("help") == "forbidden"
    assert (ann.await_titles("news", 2), ann.seen("news")) == (["C", "D"], [])
    stop(cli, process)


def test_users_find_and_register_feeds_that_only_admins_manage(cli, web, elsewhere, prosody):
    web.replies = {"/feed": rss("Old"), "/other": rss(name="Other")}
    elsewhere.replies = {f"{PUBLIC}/{number}": rss(name="Public") for number in range(21)}
    elsewhere.replies[f"{PUBLIC}/hop"] = moved(web / "other")
    cli.env |= {"http_proxy": elsewhere.origin, "no_proxy": "127.0.0.1,127.0.0.2"}
    with_login = web.origin.replace("//", "//me:feed-passw0rd@")
    cli.run("feeds", "add", f"{with_login}/feed", "--notify", f"json://{web.origin[7:]}/hook-t0ken")
    log = cli.folder / "log"
    process, admin = start_gateway(
        cli, prosody, "--allow", "Bob@other.test", *setting(LOG_LEVEL="DEBUG", LOG_FILE=log)
    )
    bob, eve = prosody.log_in("bob@other.test"), prosody.log_in("eve@other.test")

    eve.subscribe("news")
    bob.subscribe("nothing")
    eve.await_presence("news", "unsubscribed")
    bob.await_presence("nothing", "unsubscribed")
    assert eve.say("list") == "forbidden"
    for query in ("disco_items", "search", "register"):
        assert refusal(eve, query).startswith("forbidden")

    assert {"jabber:iq:search", "jabber:iq:register"} <= set(bob.ask("disco_info")["features"])
    assert bob.ask("disco_items")["items"] == {(f"news@{DOMAIN}", None, "News")}
    assert [name for *_, name in bob.ask("disco_info", "news")["identities"]] == ["News"]
    assert refusal(bob, "disco_info", "nothing").startswith("item-not-found")
    assert "search" in bob.ask("search")["form"].get_fields()
    assert [row["jid"] for row in bob.ask("search", search="TEA")["form"]["items"]] == [f"news@{DOMAIN}"]
    assert bob.ask("search", search="coffee")["form"]["items"] == []

    assert "url" in bob.ask("register")["form"].get_fields()
    assert "private" in refusal(bob, "register", url=elsewhere / "feed")
    assert "private" in refusal(bob, "register", url=web / "other")
    assert not elsewhere.log
    assert "private" in refusal(bob, "register", url=f"{PUBLIC}/hop")
    assert "/other" not in web.paths()
    assert "shortest interval" in refusal(bob, "register", url=elsewhere / "feed", minutes="1")
    assert "not an http" in refusal(bob, "register", url="file:///feed")
    before = cli.sql("SELECT login, every, title FROM feeds")
    bob.ask("register", url=with_login.replace("me:", "bob:") + "/feed", minutes="7", title="Mine")
    assert cli.sql("SELECT login, every, title FROM feeds") == before
    bob.await_presence("news", "away", "2 subscribers")
    admin.ask("register", url=f"{with_login}/other", minutes="1")
    admin.await_presence("other", "away")

    for number in range(20):
        bob.ask("register", url=f"{PUBLIC}/{number}", minutes="30")
    assert "20 feeds a day" in refusal(bob, "register", url=f"{PUBLIC}/20")
    assert cli.sql("SELECT count(*), max(every) FROM feeds WHERE NOT trusted") == [(20, 1800)]
    bob.await_presence("public", "away")

    assert "+ URL MINUTES Title" in admin.say("help")
    assert bob.say("remove news").startswith("Error: only admins")
    assert bob.say("x" * 20_000) == "not-acceptable"
    for wrong in (
        "+",
        f"+ {web / 'none'} 5",
        f"+ {with_login}/feed soon",
        "edit x 5",
        "purge since then",
        "hi",
    ):
        assert admin.say(wrong).startswith("Error: ")
    assert "every 15 minutes" in admin.say(f"edit news@{DOMAIN} 15 Tea <times>")
    admin.say("edit news description Only green")
    bob.await_presence("news", "away", "Only green")
    for_admin, for_bob = admin.say("list"), bob.say("list")
    assert "Tea <times>" in for_bob
    assert "bob@other.test" in for_admin
    assert "admin@" not in for_bob
    assert "json:" not in for_admin + for_bob

    await_first_polls(cli)
    web.replies["/feed"] = rss("Old", "New")
    web.replies["/hook-t0ken"] = Reply()
    admin.say("refresh")
    bob.await_titles("news", 1)
    wait_until(lambda: not cli.sql("SELECT 1 FROM outbox"))
    assert admin.say("purge news since 1h") == "2 messages will be sent again."
    assert bob.await_titles("news", 2) == ["New", "New"]
    assert "/hook-t0ken" in web.paths()

    bob.client.del_roster_item(f"news@{DOMAIN}")
    bob.await_presence("news", "unavailable")
    assert "bob@" not in admin.say("list green")
    assert admin.say("remove other").startswith("Removed")
    admin.await_presence("other", "unsubscribed")
    shown = stop(cli, process).stderr + log.read_text() + for_admin
    assert not [
        word for word in (SECRET, "handshake", "feed-passw0rd", "hook-t0ken", "Traceback") if word in shown
    ]


def test_approving_a_contact_subscribes_and_start_undoes_stop(cli, web, prosody):
    def await_subscribers(count):
        admin.wait_until(lambda: len(cli.sql("SELECT 1 FROM subscribers")) == count)

    web.replies["/feed?key=s3cret-key"], contact = rss(name="Новости дня"), f"новости-дня@{DOMAIN}"
    process, admin = start_gateway(cli, prosody)
    admin.client.auto_subscribe = False
    admin.ask("register", url=web / "feed?key=s3cret-key")
    admin.await_presence("новости-дня", "away", "1 subscriber")
    admin.client.register_plugin("xep_0054")
    card = admin.ask("vcard_temp", "новости-дня")
    assert (card["FN"], card["DESC"], card["URL"]) == ("Новости дня", "All about tea", web / "feed?key=***")
    assert admin.ask("vcard_temp")["FN"] == "Feeds"
    assert refusal(admin, "vcard_temp", "nothing").startswith("item-not-found")

    admin.client.send_message(contact, "stop", mtype="chat")
    await_subscribers(0)
    assert admin.say("start").startswith("Error: ")
    admin.client.send_message(contact, "start", mtype="chat")
    admin.wait_until(lambda: "Subscribed." in admin.entries("новости-дня"))
    await_subscribers(1)
    assert admin.say("edit новости-дня name a@b").startswith("Error: bad name")
    admin.client.del_roster_item(contact)
    await_subscribers(0)
    assert admin.say("edit новости-дня name 新闻").startswith("Updated 新闻:")
    assert admin.ask("vcard_temp", "新闻")["FN"] == "Новости дня"
    stop(cli, process)


def test_a_server_that_refuses_the_gateway_ends_it_with_one_line(cli, prosody):
    cli.env["CRAWL_XMPP_SECRET"] = "wrong"
    _store, line = cli.run(*gateway(prosody), exits=2).stderr.splitlines()
    assert "refuses the secret" in line
    _store, line = cli.run(*gateway(prosody, domain="typo.home.test"), exits=2).stderr.splitlines()
    assert "has no component typo.home.test" in line


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        ({"server": None}, "needs --server"),
        ({"server": "127.0.0.1"}, "bad --server"),
        ({"server": "127.0.0.1:70000"}, "bad --server"),
        ({"domain": None}, "needs --domain"),
        ({"domain": "me@home.test"}, "bad --domain"),
        ({"admins": []}, "needs --admin"),
        ({"admins": ["home.test"]}, "bad --admin"),
        ({"allowed": ["*.test"]}, "bad --allow"),
        ({"allowed": [""]}, "bad --allow"),
        ({}, "set CRAWL_XMPP_SECRET"),
    ],
)
def test_bad_options_are_named(monkeypatch, wrong, complaint):
    require(find_spec("slixmpp"), "slixmpp")
    monkeypatch.delenv("CRAWL_XMPP_SECRET", raising=False)
    good = {"server": "[::1]:5347", "domain": DOMAIN, "admins": ["admin@home.test"], "allowed": []}
    with pytest.raises(UsageError, match=complaint):
        gateway_spider(**good | wrong)


def test_an_apprise_url_delivers_through_the_same_server(cli, web, prosody):
    target = f"xmpp://bot:{PASSWORD}@home.test:{prosody.port}/ann?xmpp=127.0.0.1&mode=starttls&verify=no"
    web.replies["/feed"] = rss("Old")
    cli.run("feeds", "add", web / "feed", "--notify", target)
    cli.run("crawl", "feeds")
    web.replies["/feed"] = rss("Old", MARKUP)
    cli.sql("UPDATE feeds SET due_at = 0")
    ann = prosody.log_in("ann@home.test")
    assert PASSWORD not in cli.run("crawl", "feeds", "-L", "DEBUG").stderr
    (message,) = ann.wait_until(lambda: ann.messages)
    assert MARKUP in message["body"]
    assert "http://news.test/1" in message["body"]
    assert not cli.sql("SELECT 1 FROM outbox")
