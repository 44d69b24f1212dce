"""Subscriptions and presence: what users' rosters show follows the store."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from slixmpp import JID, Presence
from slixmpp.types import PresenceTypes

from crawlproj.feeds.gateway.connection import Connection, target_of, user_of
from crawlproj.feeds.gateway.feed_status import (
    GATEWAY_PRESENCE,
    FeedPresence,
    find_reports,
    presence_of,
    report_named,
)
from crawlproj.feeds.status import FeedReport
from crawlproj.notify import subscribers
from crawlproj.notify.targets import GATEWAY_PREFIX
from crawlproj.store.thread import StoreThread

_UPDATE_SECONDS = 1


class Contacts:
    """Answers subscription requests, and sends each feed's presence to its subscribers."""

    def __init__(self, connection: Connection, store: StoreThread, on_arrival: Callable[[str], None]) -> None:
        """`on_arrival` is given the target of a user who has come online."""
        self._connection = connection
        self._options = connection.options
        self._store = store
        self._on_arrival = on_arrival
        self._shown: dict[tuple[str, str], FeedPresence | None] = {}
        """By feed name and bare JID. None: that user's client may show anything."""
        # Or an older reading of the store could overtake a newer one, and `unsubscribe` a `subscribe`.
        self._lock = asyncio.Lock()
        connection.on_joining(self._start_afresh)

    async def follow_the_store(self) -> NoReturn:
        """Keeps presences up to date, as other processes and the passing of time change a status too."""
        while True:
            if self._connection.is_joined:
                async with self._lock:
                    self._update_presences(await find_reports(self._store))
            await asyncio.sleep(_UPDATE_SECONDS)

    async def answer(self, presence: Presence) -> None:
        name, user, kind = presence["to"].user, presence["from"], presence.xml.get("type")
        # Removing a contact that was only approved, and never asked for, sends just the second.
        if kind in ("unsubscribe", "unsubscribed"):
            await self.unsubscribe(name, user)
        elif not self._options.serves(user):
            # A probe is not refused: a subscription is to outlast a slip in --allow.
            if kind == "subscribe":
                self._tell(name, user.bare, "unsubscribed")
        elif kind in ("subscribe", "subscribed", "probe"):
            await self._greet(name, user, is_subscribing=kind != "probe")
        elif kind is None:
            self._on_arrival(target_of(user))

    async def subscribe(self, name: str, user: JID) -> None:
        """Subscribes a user who asked in words, and has their client offer to add the contact."""
        await self._greet(name, user, is_subscribing=True)
        self._tell(name, user.bare, "subscribe")

    async def unsubscribe(self, name: str, user: JID) -> None:
        store = self._store
        async with self._lock:
            report = await report_named(store, name)
            if report and is_subscriber(user, report):
                await store.transact(subscribers.unsubscribe, store.db, report.feed.feed_id, target_of(user))
            self._end_subscription(name, user.bare)

    def go_offline(self) -> None:
        for name, user in [*self._shown, *(("", admin) for admin in self._options.admins)]:
            self._tell(name, user, "unavailable")

    async def _greet(self, name: str, user: JID, *, is_subscribing: bool) -> None:
        async with self._lock:
            report = await (
                self._subscribe(name, user) if is_subscribing else report_named(self._store, name)
            )
            if name and not (report and is_subscriber(user, report)):
                self._end_subscription(name, user.bare)
                return
            if is_subscribing:
                self._tell(name, user.bare, "subscribed")
            presence_state = presence_of(report) if report else GATEWAY_PRESENCE
            if not (name and self._show_if_changed(name, user.bare, presence_state)):
                self._show(name, user.full, presence_state)
        self._on_arrival(target_of(user))

    async def _subscribe(self, name: str, user: JID) -> FeedReport | None:
        store = self._store
        if report := await report_named(store, name):
            await store.transact(subscribers.subscribe, store.db, report.feed.feed_id, target_of(user))
        return await report_named(store, name)

    def _update_presences(self, reports: list[FeedReport]) -> None:
        ended = set(self._shown)
        for report in reports:
            name, presence_state = report.feed.name, presence_of(report)
            for user in filter(self._options.serves, jabber_users(report)):
                self._show_if_changed(name, user.bare, presence_state)
                ended.discard((name, user.bare))
        for name, former in ended:
            self._end_subscription(name, former)

    def _start_afresh(self) -> None:
        """Has every presence sent again, for those who logged in while the gateway was away."""
        self._shown = dict.fromkeys(self._shown)
        for admin in self._options.admins:
            self._show("", admin, GATEWAY_PRESENCE)

    def _show_if_changed(self, name: str, user: str, presence_state: FeedPresence) -> bool:
        if is_changed := self._shown.get((name, user)) != presence_state:
            self._shown[name, user] = presence_state
            self._show(name, user, presence_state)
        return is_changed

    def _show(self, name: str, user: str, presence_state: FeedPresence) -> None:
        self._connection.send_presence(
            presence_state.show, presence_state.text, pto=user, pfrom=self._options.contact(name)
        )

    def _end_subscription(self, name: str, user: str) -> None:
        if (name, user) in self._shown:
            del self._shown[name, user]
            self._tell(name, user, "unavailable")
        self._tell(name, user, "unsubscribed")

    def _tell(self, name: str, user: str, kind: PresenceTypes) -> None:
        self._connection.send_presence(ptype=kind, pto=user, pfrom=self._options.contact(name))


def jabber_users(report: FeedReport) -> list[JID]:
    return [user_of(each.target) for each in report.subscribers if each.target.startswith(GATEWAY_PREFIX)]


def is_subscriber(user: JID, report: FeedReport) -> bool:
    return target_of(user) in (each.target for each in report.subscribers)
