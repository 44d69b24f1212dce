"""The connection to the XMPP server, and the channel that delivers feed entries through it."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from slixmpp import JID, ComponentXMPP, Iq, Message
from slixmpp.stanza import Handshake, StreamError
from slixmpp.xmlstream import StanzaBase

from crawlproj.common.text import one_line
from crawlproj.errors import UsageError
from crawlproj.extensions import NOTICE
from crawlproj.feeds.gateway.options import Options
from crawlproj.fetching.pacing import growing_delay
from crawlproj.notify import outbox
from crawlproj.notify.sender import RefusedError, UnreachableError
from crawlproj.notify.targets import GATEWAY_PREFIX

logger = logging.getLogger(__name__)

_JOINING_SECONDS = 20
_KEEPALIVE_SECONDS = 60
_LONGEST_BACKOFF_SECONDS = 15
# Longer than a server tries to reach another, or a message that is only slow would be sent twice.
_ANSWER_SECONDS = 120
_REFUSALS = {
    "not-authorized": "refuses the secret in CRAWL_XMPP_SECRET",
    "host-unknown": "has no component {domain} on this port",
    "invalid-namespace": "takes no components on this port",
}

_LONGEST_LINE = 8192
_FAULTS_OF_THE_MESSAGE = ("bad-request", "not-acceptable", "policy-violation")


class Connection(ComponentXMPP):
    """An XMPP component (XEP-0114) that reconnects by itself, and confirms each message with a ping."""

    def __init__(self, options: Options) -> None:
        _silence_slixmpp()
        super().__init__(options.domain, options.secret, options.host, options.port)  # type: ignore[no-untyped-call]
        self.options = options
        self.enable_direct_tls = False
        self._server = f"the XMPP server at {options.host}:{options.port}"
        self._joined = asyncio.Event()
        self._has_ever_joined = False
        self._ending: asyncio.Future[str] = self.loop.create_future()
        self._awaited: dict[str, asyncio.Future[StanzaBase | None]] = {}
        # The store is the roster, and slixmpp's own would answer subscriptions and probes too.
        self.remove_handler("Presence")
        self.register_plugin("xep_0199")
        self.add_filter("in", self._take_answer)
        self.add_event_handler("session_start", self._note_start)
        self.add_event_handler("stream_error", self._note_stream_error)
        self.add_event_handler("connection_failed", self._note_failure)
        self.add_event_handler("disconnected", self._note_disconnection)

    @property
    def is_joined(self) -> bool:
        return self._joined.is_set()

    def on_joining(self, listener: Callable[[], None]) -> None:
        self.add_event_handler("session_start", lambda _: listener())

    async def keep_up(self) -> NoReturn:
        """Connects, and reconnects for ever. Raises UsageError if the server refuses the first time."""
        failures, last_cause = 0, None
        while True:
            was_joined, cause = await self._run_session()
            if cause in _REFUSALS and not self._has_ever_joined:
                raise UsageError(f"{self._server} {_REFUSALS[cause].format(domain=self.options.domain)}")
            if was_joined or cause != last_cause:
                logger.warning("No connection to %s (%s). Trying again.", self._server, cause)
            failures, last_cause = 1 if was_joined else failures + 1, cause
            await asyncio.sleep(growing_delay(failures, first=0.5, longest=_LONGEST_BACKOFF_SECONDS))

    async def deliver(self, message: Message) -> str | None:
        """Sends a message, and returns the condition that it bounced with, if any. Raises UnreachableError.

        Servers keep stanzas in order, so a bounce comes before the answer to a ping that follows.
        """
        self.send(message)
        answer = await self._round_trip(message["to"].domain, message["id"])
        condition = _condition_of(answer)
        # A server that does not know pings says so, which is an answer too.
        is_answer = isinstance(answer, Iq) and not (condition or "").startswith("remote-server-")
        return None if is_answer else condition

    def send(self, data: StanzaBase | str, use_filters: bool = True) -> None:
        """Sends a stanza if connected. slixmpp would keep it for later, when the outbox sends it as well."""
        if self.is_joined or isinstance(data, Handshake):
            super().send(data, use_filters)

    def reschedule_connection_attempt(self) -> None:
        """Does nothing, as `keep_up` reconnects."""

    async def hang_up(self) -> None:
        self.cancel_connection_attempt()
        await self.disconnect(wait=1)
        if self._run_out_filters:
            self._run_out_filters.cancel()

    async def _run_session(self) -> tuple[bool, str]:
        """Runs one connection. Returns whether its session began, and why it ended."""
        self._ending = self.loop.create_future()
        self.connect()
        joining = asyncio.create_task(self._joined.wait())
        try:
            either: list[asyncio.Future[Any]] = [joining, self._ending]
            await asyncio.wait(either, timeout=_JOINING_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            was_joined = joining.done()
        finally:
            joining.cancel()
        await self._while_it_answers()
        self._end("it does not answer")
        self.cancel_connection_attempt()
        self.abort()
        return was_joined, self._ending.result()

    async def _while_it_answers(self) -> None:
        with suppress(UnreachableError):
            while self.is_joined:
                await asyncio.wait([self._ending], timeout=_KEEPALIVE_SECONDS)
                await self._round_trip(self.options.domain, self.new_id())

    async def _round_trip(self, domain: str, stanza_id: str) -> StanzaBase:
        """Pings a domain, and returns the first result or error that bears this id."""
        if not self.is_joined:
            raise UnreachableError("the XMPP server is away")
        ping = self.make_iq(stanza_id, self.boundjid, JID(domain), "get")
        ping.enable("ping")
        self.send(ping)
        answer: asyncio.Future[StanzaBase | None] = self.loop.create_future()
        self._awaited[stanza_id] = answer
        await asyncio.wait([answer], timeout=_ANSWER_SECONDS)
        del self._awaited[stanza_id]
        if not answer.done() or (stanza := answer.result()) is None:
            raise UnreachableError("its server did not answer")
        return stanza

    def _take_answer(self, stanza: StanzaBase) -> StanzaBase | None:
        """Takes results and errors out of the stream, so that no handler can answer one."""
        if stanza.xml.get("type") not in ("result", "error"):
            return stanza
        if (answer := self._awaited.get(stanza["id"])) and not answer.done():
            answer.set_result(stanza)
        return None

    def _note_start(self, _: object) -> None:
        self._has_ever_joined = True
        self._joined.set()
        logger.log(NOTICE, "Joined %s as %s.", self._server, self.options.domain)

    def _note_stream_error(self, error: StreamError) -> None:
        self._end(error["condition"] or "it reports an error")

    def _note_failure(self, error: OSError | str) -> None:
        number = getattr(error, "errno", None)
        self._end(os.strerror(number) if number else one_line(str(error), 200))

    def _note_disconnection(self, _: object) -> None:
        self._end("it closed the connection")

    def _end(self, cause: str) -> None:
        self._joined.clear()
        if not self._ending.done():
            self._ending.set_result(cause)
        for answer in self._awaited.values():
            if not answer.done():
                answer.set_result(None)


def _condition_of(answer: StanzaBase) -> str | None:
    """An error stanza's condition. slixmpp would look for it in the clients' namespace."""
    if answer["type"] != "error":
        return None
    condition = answer.xml.find("{*}error/{urn:ietf:params:xml:ns:xmpp-stanzas}*")
    return "undefined-condition" if condition is None else one_line(condition.tag.partition("}")[2], 40)


def _silence_slixmpp() -> None:
    """Turns off slixmpp's log, which holds the handshake, and stanzas with feeds' passwords."""
    library = logging.getLogger("slixmpp")
    library.setLevel(logging.CRITICAL)
    library.addHandler(logging.NullHandler())
    library.propagate = False


def target_of(user: JID) -> str:
    return GATEWAY_PREFIX + user.bare


def user_of(target: str) -> JID:
    return JID(target.removeprefix(GATEWAY_PREFIX))


class JabberChannel:
    """The channel through which the gateway's users get their messages."""

    is_gateway = True

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def send(self, message: outbox.Message) -> None:
        connection, user = self._connection, user_of(message.target)
        if not connection.options.serves(user):
            raise UnreachableError("--allow does not name this user")
        # Of type `chat`, as servers drop a `headline` to somebody who is offline without a word.
        contact = connection.options.contact(message.feed_name or "")
        if bounce := await connection.deliver(
            connection.make_message(user, _body(message), mtype="chat", mfrom=contact)
        ):
            error = RefusedError if bounce in _FAULTS_OF_THE_MESSAGE else UnreachableError
            raise error(f"its server answers {bounce}")


def _body(message: outbox.Message) -> str:
    lines = (one_line(text or "", _LONGEST_LINE) for text in (message.title, message.link, message.text))
    return "\n".join(filter(None, lines)) or "(an empty entry)"
