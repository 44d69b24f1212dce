"""Turns away strangers, oversized stanzas and floods, and hands the rest to their handlers."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from slixmpp import JID, InvalidJID, Iq, Message, Presence
from slixmpp.exceptions import XMPPError
from slixmpp.xmlstream import StanzaBase
from slixmpp.xmlstream.handler import CoroutineCallback
from slixmpp.xmlstream.matcher import StanzaPath

from crawlproj.common.text import cause_of, one_line, without_password
from crawlproj.errors import CrawlError, UsageError
from crawlproj.feeds.gateway.connection import Connection

logger = logging.getLogger(__name__)

_LONGEST_ID = 256
_MOST_ELEMENTS = 200
_MOST_CHARACTERS = 10_000
_MOST_OPEN_REQUESTS = 100

Handler = Callable[[Any], Awaitable[None]]


class StanzaRouter:
    """Filters incoming stanzas, and passes each to the handler for its path."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._open_requests: Counter[str] = Counter()
        connection.add_filter("in", self._admit)

    def route(self, path: str, handler: Handler) -> None:
        """Registers a handler, which refuses by raising XMPPError or UsageError."""

        async def serve(stanza: StanzaBase) -> None:
            # A login brings a probe for each feed at once, so those are not counted.
            request = Counter([] if isinstance(stanza, Presence) else [stanza["from"].bare])
            self._open_requests += request
            await self._handle(stanza, handler)
            self._open_requests -= request

        self._connection.register_handler(CoroutineCallback(path, StanzaPath(path), serve))

    async def _handle(self, stanza: StanzaBase, handler: Handler) -> None:
        try:
            if not isinstance(stanza, Presence) and self._is_flooding(stanza["from"]):
                raise XMPPError("resource-constraint", "Too many requests at once.")
            await handler(stanza)
        except XMPPError as refusal:
            self._refuse(stanza, refusal)
        except UsageError as refusal:
            self._refuse(stanza, XMPPError("not-acceptable", one_line(str(refusal), 1000)))
        except Exception as error:
            # A CrawlError is the store's, and already ends the gateway with its own line.
            if not isinstance(error, CrawlError):
                logger.error("Cannot answer %s: %s", stanza["from"].bare, without_password(cause_of(error)))
            self._refuse(stanza, XMPPError("internal-server-error"))

    def _is_flooding(self, user: JID) -> bool:
        return self._open_requests[user.bare] > _MOST_OPEN_REQUESTS

    def _admit(self, stanza: StanzaBase) -> StanzaBase | None:
        if not isinstance(stanza, Message | Presence | Iq):
            return stanza
        if not _can_be_answered(stanza):
            return None
        if isinstance(stanza, Presence):
            return stanza
        if not self._connection.options.serves(stanza["from"]):
            self._refuse(stanza, XMPPError("forbidden", "This gateway does not serve you."))
        elif _is_oversized(stanza):
            self._refuse(stanza, XMPPError("not-acceptable", "That is too long."))
        else:
            return stanza
        return None

    def _refuse(self, stanza: StanzaBase, refusal: XMPPError) -> None:
        """Sends an error reply. slixmpp's `reply` would copy the stanza, however large or deep it is."""
        reply = type(stanza)(self._connection, sto=stanza["from"], sfrom=stanza["to"], sid=stanza["id"])
        reply["error"]["type"] = refusal.etype
        reply["error"]["condition"] = refusal.condition
        reply["error"]["text"] = refusal.text
        self._connection.send(reply)


def _can_be_answered(stanza: StanzaBase) -> bool:
    """Whether a reply is safe: it repeats the id, and a server hangs up on a stanza that is too large."""
    try:
        return bool(stanza["from"].domain and stanza["to"].domain) and len(stanza["id"]) <= _LONGEST_ID
    except InvalidJID:
        return False


def _is_oversized(stanza: StanzaBase) -> bool:
    elements = list(stanza.xml.iter())
    texts = (text or "" for each in elements for text in (each.text, each.tail, *each.attrib.values()))
    return len(elements) > _MOST_ELEMENTS or sum(map(len, texts)) > _MOST_CHARACTERS
