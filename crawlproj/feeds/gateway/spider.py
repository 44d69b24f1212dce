"""The watching feeds spider, with the gateway's parts wired to it."""

import asyncio
from collections.abc import Awaitable, Callable

from crawlproj.extensions.exit_status import ExitStatus
from crawlproj.feeds.gateway.chat import Chat
from crawlproj.feeds.gateway.connection import Connection, JabberChannel
from crawlproj.feeds.gateway.contacts import Contacts
from crawlproj.feeds.gateway.discovery import Discovery
from crawlproj.feeds.gateway.options import Options
from crawlproj.feeds.gateway.registration import Registration
from crawlproj.feeds.gateway.router import StanzaRouter
from crawlproj.feeds.watcher import PollingSpider
from crawlproj.notify.sender import Channel
from crawlproj.store.thread import StoreThread

_PARTING_SECONDS = 5


class GatewaySpider(PollingSpider):
    """The spider that `scrapy feeds gateway` runs."""

    name = "feeds gateway"

    def __init__(self, options: Options) -> None:
        super().__init__(watch="1")
        self._connection = Connection(options)
        self._tasks: list[asyncio.Task[None]] = []

    def channels(self) -> list[Channel]:
        return [*super().channels(), JabberChannel(self._connection)]

    async def _join(self) -> None:
        await super()._join()
        connection, store, sender = self._connection, StoreThread.of(self.crawler), self.senders[-1]
        router = StanzaRouter(connection)
        self._contacts = Contacts(connection, store, on_arrival=sender.forget_failures)
        router.route("presence", self._contacts.answer)
        router.route("message", Chat(connection, self._contacts, self.crawler).answer)
        Discovery(connection, router, store)
        Registration(connection, router, self.crawler)
        connection.on_joining(sender.forget_failures)
        tasks = (connection.keep_up, self._contacts.follow_the_store)
        self._tasks = [asyncio.create_task(self._stop_if_it_fails(task)) for task in tasks]

    async def _stop_if_it_fails(self, task: Callable[[], Awaitable[None]]) -> None:
        try:
            await task()
        except Exception as error:
            ExitStatus.of(self.crawler).stop(error)

    async def _leave(self) -> None:
        """Stops the senders before the connection, so that a message under way is confirmed."""
        for task in self._tasks:
            task.cancel()
        impatience = asyncio.get_running_loop().call_later(_PARTING_SECONDS, self._connection.abort)
        await super()._leave()
        impatience.cancel()
        if self._tasks:
            self._contacts.go_offline()
            await self._connection.hang_up()
