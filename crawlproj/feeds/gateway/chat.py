"""The gateway's chat commands. They call what the command line calls."""

import asyncio
from collections import defaultdict
from typing import NamedTuple

from scrapy.crawler import Crawler
from slixmpp import JID, Message

from crawlproj.common.batches import batches
from crawlproj.common.text import counted, one_line, rough_duration
from crawlproj.errors import UsageError
from crawlproj.feeds import managing
from crawlproj.feeds.adding import add_feed, read_address
from crawlproj.feeds.gateway.connection import Connection
from crawlproj.feeds.gateway.contacts import Contacts, jabber_users
from crawlproj.feeds.gateway.feed_status import find_reports, report_named, title_of
from crawlproj.feeds.gateway.forms import read_interval, read_moment, read_name
from crawlproj.feeds.managing import Edits
from crawlproj.feeds.status import FeedReport
from crawlproj.store.thread import StoreThread

_LINES_IN_A_MESSAGE, _LONGEST_LINE = 50, 1000
_MOST_LISTED = 1000
_HELP = [
    "Add a feed's contact to get its entries, and remove it to stop them.",
    "list [WORDS]: the feeds, or those that mention the words",
    "stop: said to a feed's contact, unsubscribes",
    "start: said to a feed's contact, subscribes",
    "help: this text",
]
_ADMIN_HELP = [
    "+ URL MINUTES Title: add a feed",
    "edit FEED MINUTES [Title], edit FEED name NAME, edit FEED title TEXT, edit FEED description TEXT",
    "refresh [FEED]: poll now",
    "purge [FEED] [since 2d]: send entries again",
    "remove FEED: with its entries and subscribers",
    "FEED is a name, a contact or a URL. Said to a feed's contact, refresh and purge mean that feed.",
]


class _Command(NamedTuple):
    user: JID
    addressee: str
    """A feed's name; empty for the gateway itself."""
    text: str
    """What follows the command."""


class Chat:
    """Runs the command in each incoming message, and replies."""

    def __init__(self, connection: Connection, contacts: Contacts, crawler: Crawler) -> None:
        self._connection = connection
        self._options = connection.options
        self._contacts = contacts
        self._crawler = crawler
        self._store = StoreThread.of(crawler)
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._commands = {
            "help": self._help,
            "list": self._list,
            "search": self._list,
            "start": self._start,
            "stop": self._stop,
        }
        self._admin_commands = {
            "+": self._add,
            "add": self._add,
            "edit": self._edit,
            "refresh": self._refresh,
            "purge": self._purge,
            "remove": self._remove,
        }

    async def answer(self, message: Message) -> None:
        user, text = message["from"], one_line(message["body"], 10_000)
        if not text or message["type"] not in ("chat", "normal"):
            return
        command, rest = ("+", text[1:].strip()) if text.startswith("+") else _first_word(text)
        # A user's commands run in the order they were given, though `+` waits for the web.
        async with self._locks[user.bare]:
            try:
                lines = await self._run(command.lower(), _Command(user, message["to"].user, rest))
            except UsageError as refusal:
                lines = [f"Error: {refusal}"]
        lines = [one_line(line, _LONGEST_LINE) for line in lines]
        for some in batches(lines, _LINES_IN_A_MESSAGE):
            self._connection.send_message(user, "\n".join(some), mtype="chat", mfrom=message["to"].bare)

    async def _run(self, command: str, given: _Command) -> list[str]:
        if command in self._commands:
            return await self._commands[command](given)
        if command not in self._admin_commands:
            raise UsageError("that is no command; say help")
        if not self._options.is_admin(given.user):
            raise UsageError("only admins may do that; say help")
        return [await self._admin_commands[command](given)]

    async def _help(self, given: _Command) -> list[str]:
        return _HELP + _ADMIN_HELP if self._options.is_admin(given.user) else _HELP

    async def _list(self, given: _Command) -> list[str]:
        reports = await find_reports(self._store, given.text)
        lines = [self._summary(report, given.user) for report in reports[:_MOST_LISTED]]
        if left_out := len(reports) - len(lines):
            lines.append(f"And {left_out:,} more: say list WORDS.")
        return lines or ["No feed was found."]

    async def _start(self, given: _Command) -> list[str]:
        if not (given.addressee and await report_named(self._store, given.addressee)):
            raise UsageError("say start to a feed's own contact")
        await self._contacts.subscribe(given.addressee, given.user)
        return ["Subscribed."]

    async def _stop(self, given: _Command) -> list[str]:
        if not given.addressee:
            raise UsageError("say stop to the feed's own contact")
        await self._contacts.unsubscribe(given.addressee, given.user)
        return ["Unsubscribed. Say start to subscribe again."]

    async def _add(self, given: _Command) -> str:
        url, rest = _first_word(given.text)
        if not url:
            raise UsageError("write it as + URL MINUTES Title")
        feed, done = await add_feed(self._crawler, read_address(url), _interval_and_title(rest))
        return f"{done} Its contact is {self._options.contact(feed.name)}"

    async def _edit(self, given: _Command) -> str:
        feed, rest = _first_word(given.text)
        if not rest:
            raise UsageError(
                "write it as edit FEED MINUTES [Title], or edit FEED name|title|description TEXT"
            )
        return await self._store.transact_or_refuse(
            managing.edit, self._store.db, self._meant(feed), _edits(rest)
        )

    async def _refresh(self, given: _Command) -> str:
        feed = self._meant(given.text) or given.addressee or None
        return await self._store.transact_or_refuse(managing.refresh, self._store.db, feed)

    async def _purge(self, given: _Command) -> str:
        typed, has_since, when = f" {given.text} ".replace(" --since ", " since ").partition(" since ")
        feed = self._meant(typed.strip()) or given.addressee or None
        since = read_moment(when) if has_since else None
        return await self._store.transact_or_refuse(managing.purge, self._store.db, feed, since)

    async def _remove(self, given: _Command) -> str:
        if not given.text:
            raise UsageError("write it as remove FEED")
        return await self._store.transact_or_refuse(managing.remove, self._store.db, self._meant(given.text))

    def _meant(self, typed: str) -> str:
        """The feed's name in what was typed, which may be its contact's address."""
        return typed.removesuffix(f"@{self._options.domain}")

    def _summary(self, report: FeedReport, reader: JID) -> str:
        feed, subscribers = report.feed, counted(len(report.subscribers), "subscriber")
        if self._options.is_admin(reader) and (users := jabber_users(report)):
            subscribers += f" ({', '.join(user.bare for user in users)})"
        facts = [
            f"{report.status} ({feed.error})" if feed.error else report.status,
            f"every {rough_duration(feed.interval)}",
            f"{feed.new_in_day:,} new in the last day",
            subscribers,
        ]
        return (
            f"{self._options.contact(feed.name)}: {title_of(report)}, {report.shown_url} - {', '.join(facts)}"
        )


def _first_word(text: str) -> tuple[str, str]:
    word, _, rest = text.partition(" ")
    return word, rest


def _interval_and_title(text: str) -> Edits:
    minutes, title = _first_word(text)
    return Edits(read_interval(minutes) if minutes else None, title or None)


def _edits(text: str) -> Edits:
    word, value = _first_word(text)
    match word.removeprefix("--").lower():
        case "name":
            return Edits(name=read_name(value))
        case "title":
            return Edits(title=value)
        case "description":
            return Edits(description=value)
        case "every":
            return Edits(read_interval(value))
    return _interval_and_title(text)
