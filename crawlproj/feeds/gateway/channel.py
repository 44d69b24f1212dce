"""Sends an entry as a message from its feed's contact."""

from slixmpp import JID

from crawlproj.common.text import one_line
from crawlproj.feeds.gateway.connection import Connection
from crawlproj.notify.outbox import Message
from crawlproj.notify.sender import DeliveryError, UnreachableError
from crawlproj.notify.targets import GATEWAY_PREFIX

_LONGEST_LINE = 8192
_FAULTS_OF_THE_MESSAGE = ("bad-request", "not-acceptable", "policy-violation")


def target_of(user: JID) -> str:
    return GATEWAY_PREFIX + user.bare


def user_of(target: str) -> JID:
    return JID(target.removeprefix(GATEWAY_PREFIX))


class JabberChannel:
    is_gateway = True

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def send(self, message: Message) -> None:
        connection, user = self._connection, user_of(message.target)
        if not connection.options.serves(user):
            raise UnreachableError("--allow does not name this user")
        # Of type `chat`, as servers drop a `headline` to somebody who is offline without a word.
        contact = connection.options.contact(message.feed_name or "")
        if bounce := await connection.deliver(
            connection.make_message(user, _body(message), mtype="chat", mfrom=contact)
        ):
            error = DeliveryError if bounce in _FAULTS_OF_THE_MESSAGE else UnreachableError
            raise error(f"its server answers {bounce}")


def _body(message: Message) -> str:
    lines = (one_line(text or "", _LONGEST_LINE) for text in (message.title, message.link, message.text))
    return "\n".join(filter(None, lines)) or "(an empty entry)"
