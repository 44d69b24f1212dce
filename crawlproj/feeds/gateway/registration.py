"""Registers a feed by a form (XEP-0077). Only admins reach a private address or edit a feed that way."""

import time
from collections import defaultdict

from scrapy.crawler import Crawler
from slixmpp import JID, Iq, Presence
from slixmpp.exceptions import XMPPError
from slixmpp.plugins.xep_0172.stanza import UserNick
from slixmpp.xmlstream import register_stanza_plugin

from crawlproj.common.text import one_line, rough_duration
from crawlproj.common.times import DAY, MINUTE
from crawlproj.common.urls import Address
from crawlproj.errors import UsageError
from crawlproj.feeds import managing
from crawlproj.feeds.adding import add_feed, read_address
from crawlproj.feeds.gateway.connection import Connection
from crawlproj.feeds.gateway.contacts import is_subscriber
from crawlproj.feeds.gateway.feed_status import report_named
from crawlproj.feeds.gateway.forms import answers_in, new_form, read_interval
from crawlproj.feeds.gateway.router import StanzaRouter
from crawlproj.feeds.managing import Edits
from crawlproj.feeds.polling import look_up
from crawlproj.feeds.registry import FeedRow, NewFeed, count_feeds
from crawlproj.store.database import Database
from crawlproj.store.thread import StoreThread

_SHORTEST_INTERVAL = 5 * MINUTE
_MOST_IN_A_DAY = 20
_MOST_FEEDS = 5000


class Registration:
    """Offers the registration form, and adds the feeds that users enter in it."""

    def __init__(self, connection: Connection, router: StanzaRouter, crawler: Crawler) -> None:
        self._connection = connection
        self._crawler = crawler
        self._store = StoreThread.of(crawler)
        self._added_at: defaultdict[str, list[float]] = defaultdict(list)
        self._looking_up: set[str] = set()
        register_stanza_plugin(Presence, UserNick)
        connection.register_plugin("xep_0077")
        # The plugin's own handler registers accounts, and reads no form.
        connection.remove_handler("registration")
        router.route("iq@type=get/register", self._offer_form)
        router.route("iq@type=set/register", self._register)

    async def _offer_form(self, request: Iq) -> None:
        reply, instructions = request.reply(), "Give the URL of a feed, or of a page that advertises one."
        reply["register"]["instructions"] = instructions
        reply["register"].add_field("url")
        form = new_form(reply["register"], "Register a feed", instructions)
        form.add_field("url", "text-single", "URL", required=True)
        form.add_field("minutes", "text-single", "Minutes between polls")
        form.add_field("title", "text-single", "Title")
        form.add_field("description", "text-single", "Description")
        reply.send()

    async def _register(self, request: Iq) -> None:
        if request["register"]["remove"]:
            raise XMPPError("not-allowed", "To unsubscribe from a feed, remove its contact.")
        user, (address, edits) = request["from"], _read_form(answers_in(request["register"]))
        if self._connection.options.is_admin(user):
            feed, _ = await add_feed(self._crawler, address, edits)
        else:
            known = await self._store.read(managing.find, self._store.db, address.url)
            feed = known or await self._add_for(user.bare, address, edits)
        request.reply().send()
        await self._introduce(feed, user)

    async def _add_for(self, user: str, address: Address, edits: Edits) -> FeedRow:
        self._check_limits(user, edits)
        self._looking_up.add(user)
        try:
            new, outage = await look_up(self._crawler, address, trusted=False)
            if outage:
                raise UsageError(f"cannot add {new.url}: {outage}")
            feed = await self._store.transact_or_refuse(_add_unless_known, self._store.db, new, edits)
        finally:
            self._looking_up.remove(user)
        self._added_at[user].append(time.monotonic())
        return feed

    def _check_limits(self, user: str, edits: Edits) -> None:
        if edits.interval is not None and edits.interval < _SHORTEST_INTERVAL:
            raise UsageError(f"the shortest interval is {rough_duration(_SHORTEST_INTERVAL)}")
        if user in self._looking_up:
            raise XMPPError("resource-constraint", "Your last registration is still being checked.")
        if sum(moment > time.monotonic() - DAY for moment in self._added_at[user]) >= _MOST_IN_A_DAY:
            raise XMPPError("resource-constraint", f"You can register {_MOST_IN_A_DAY} feeds a day.")

    async def _introduce(self, feed: FeedRow, user: JID) -> None:
        """Sends a subscription request from a feed's contact, at which clients offer to add it."""
        connection, title = self._connection, one_line(feed.title or feed.name, 200)
        contact = connection.options.contact(feed.name)
        if (report := await report_named(self._store, feed.name)) and is_subscriber(user, report):
            # Turning down a request would end the subscription.
            known = f"{title} is {contact}, whose entries you get already."
            connection.send_message(user, known, mtype="chat", mfrom=connection.boundjid)
            return
        advice = f"{title} is {contact}. Add that contact to get its entries."
        connection.send_message(user, advice, mtype="chat", mfrom=connection.boundjid)
        connection.send_presence_subscription(user, contact, pnick=title)


def _read_form(answers: dict[str, str]) -> tuple[Address, Edits]:
    url, minutes, title, description = (
        answers.get(name) or None for name in ("url", "minutes", "title", "description")
    )
    if url is None:
        raise UsageError("give the feed's URL")
    return read_address(url), Edits(read_interval(minutes) if minutes else None, title, description)


def _add_unless_known(db: Database, new: NewFeed, edits: Edits) -> FeedRow:
    """Adds a feed, but edits none: a page that is new may advertise a feed that is not."""
    if known := managing.find(db, new.url) or managing.find(db, new.typed_url):
        return known
    if count_feeds(db) >= _MOST_FEEDS:
        raise UsageError("this gateway is full; ask an admin")
    managing.add(db, new._replace(trusted=False), edits)
    return managing.meant_by(db, new.url)
