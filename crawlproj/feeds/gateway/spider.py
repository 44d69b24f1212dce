"""The watching feeds spider, with the gateway's parts wired to it."""

import asyncio
from collections.abc import Awaitable, Callable

from crawlproj.extensions.exit_status import Verdict
from crawlproj.feeds.gateway.channel import JabberChannel
from crawlproj.feeds.gateway.chat import Chat
from crawlproj.feeds.gateway.connection import Link
from crawlproj.feeds.gateway.contacts import Contacts
from crawlproj.feeds.gateway.discovery import Directory
from crawlproj.feeds.gateway.options import Options
from crawlproj.feeds.gateway.registration import Registration
from crawlproj.feeds.gateway.router import Door
from crawlproj.feeds.watcher import FeedsSpider
from crawlproj.notify.sender import Channel
from crawlproj.store.thread import Memory

_PARTING_SECONDS = 5


class GatewaySpider(FeedsSpider):
    name = "feeds gateway"

    def __init__(self, options: Options) -> None:
        super().__init__(watch="1")
        self._link = Link(options)
        self._duties: list[asyncio.Task[None]] = []

    def channels(self) -> list[Channel]:
        return [*super().channels(), JabberChannel(self._link)]

    async def _join(self) -> None:
        await super()._join()
        link, memory, courier = self._link, Memory.of(self.crawler), self.couriers[-1]
        door = Door(link)
        self._contacts = Contacts(link, memory, on_arrival=courier.forget_failures)
        door.route("presence", self._contacts.answer)
        door.route("message", Chat(link, self._contacts, self.crawler).answer)
        Directory(link, door, memory)
        Registration(link, door, self.crawler)
        link.on_joining(courier.forget_failures)
        duties = (link.keep_up, self._contacts.follow_the_store)
        self._duties = [asyncio.create_task(self._stop_if_it_fails(duty)) for duty in duties]

    async def _stop_if_it_fails(self, duty: Callable[[], Awaitable[None]]) -> None:
        try:
            await duty()
        except Exception as error:
            Verdict.of(self.crawler).stop(error)

    async def _leave(self) -> None:
        """The connection outlasts the couriers, so that a message under way is confirmed."""
        for duty in self._duties:
            duty.cancel()
        impatience = asyncio.get_running_loop().call_later(_PARTING_SECONDS, self._link.abort)
        await super()._leave()
        impatience.cancel()
        if self._duties:
            self._contacts.go_offline()
            await self._link.hang_up()
