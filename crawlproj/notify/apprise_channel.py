"""Sends a message through Apprise, which takes most of a second to load and so is loaded on first use."""

import asyncio
import logging
import re
from concurrent.futures import Future
from functools import cache
from importlib.util import find_spec
from threading import Thread
from typing import Any

from crawlproj.common.text import one_line
from crawlproj.errors import CrawlError, MissingExtraError, UsageError
from crawlproj.notify.outbox import Message
from crawlproj.notify.sender import DeliveryError
from crawlproj.notify.subscribers import is_for_chat, masked

_MOST_AT_ONCE = 64
_ANSWER_SECONDS = 20
_DEADLINE_SECONDS = 30
# They log URLs, tokens and passwords.
_INDISCREET_LOGGERS = ("apprise", "urllib3", "slixmpp")
_STATUS = re.compile(r"\berror=([1-5][0-9][0-9])\b")
# Mentions and disguised links, which chat services obey even in plain text.
_CHAT_MARKUP = re.compile(r"(?<![\w/])@(?=\w)|<(?=[@!#]|https?:)|\](?=\()")


def check_target(target: str) -> str:
    """Checks that Apprise can use a URL, and returns it. Raises UsageError."""
    _service_of(target := target.strip())
    return target


class AppriseChannel:
    """The channel for mail, chat services and webhooks."""

    is_gateway = False

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)

    async def send(self, message: Message) -> None:
        """Sends a message, in a thread that nothing joins, as a service may never finish its answer."""
        sent: Future[None] = Future()
        sent.set_running_or_notify_cancel()
        async with self._slots:
            Thread(target=_send_and_tell, args=(message, sent), daemon=True).start()
            try:
                await asyncio.wait_for(asyncio.wrap_future(sent), _DEADLINE_SECONDS)
            except TimeoutError:
                raise DeliveryError("it timed out") from None


def _title_and_lines(message: Message) -> tuple[str, list[str]]:
    """A message's title and body. The link comes first, where no cut reaches it."""
    if message.feed_title is None:
        return message.title, message.text.split("\n")
    lines = [message.link, message.text, f"({message.feed_title})"]
    return message.title or one_line(message.text, 80) or message.feed_title, list(filter(None, lines))


def _send_and_tell(message: Message, sent: Future[None]) -> None:
    try:
        _send(message)
    except Exception as error:
        sent.set_exception(error if isinstance(error, DeliveryError) else DeliveryError(type(error).__name__))
    else:
        sent.set_result(None)


def _send(message: Message) -> None:
    import apprise

    try:
        service = _service_of(message.target)
    except CrawlError as error:
        raise DeliveryError(str(error)) from None
    title, lines = _title_and_lines(message)
    if is_for_chat(message.target):
        title, *lines = (_CHAT_MARKUP.sub("\\g<0>\u200b", text) for text in (title, *lines))
    title, body = _cut_to_fit(service, title, lines)
    result = apprise.Apprise(service).notify(body, title, body_format="text", log_level=logging.WARNING)
    if not result:
        # The rest of what Apprise says may quote the URL.
        status = _STATUS.search(" ".join(str(entry.message) for entry in result.logs()))
        raise DeliveryError(
            f"it answers {status[1]}" if status else "it cannot be reached, or refuses the message"
        )


@cache
def _service_of(target: str) -> Any:
    """The Apprise service for a URL. It is cached, as it holds the service's rate limit."""
    import apprise

    for name in _INDISCREET_LOGGERS:
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False
    service = apprise.Apprise.instantiate(target) if target.isprintable() else None
    if service is None and target.startswith("xmpp") and not find_spec("slixmpp"):
        raise MissingExtraError("xmpp://", "slixmpp")
    if service is None:
        hint = "; a plain webhook is json://HOST/PATH" * target.startswith("http")
        raise UsageError(
            f"cannot notify {masked(target)}: Apprise does not know it, or a part is missing{hint}"
        )
    # Or a failure would pass for a delivery: a redirected POST loses its body.
    service.optional = False
    service.redirects &= "redirect=" in target
    # And a slow delivery for a failure, to be repeated on every run.
    if "rto=" not in target:
        service.socket_read_timeout = _ANSWER_SECONDS
    return service


def _cut_to_fit(service: Any, title: str, lines: list[str]) -> tuple[str, str]:
    from apprise.conversion import convert_between

    def length(text: str) -> int:
        return len(convert_between("text", service.resolve_format("text"), text))

    title = one_line(title, service.title_maxlen if service.title_maxlen > 0 else service.body_maxlen // 3)
    shares_room = service.title_maxlen <= 0 or service.overflow_amalgamate_title
    # Where the title joins the body, Apprise puts some markup around it.
    room = service.body_maxlen - (length(title) + 20 if shares_room else 0)
    kept = min(len(lines), service.body_max_line_count or len(lines))
    while length(body := _first_lines(lines, kept)) > room and kept > 1:
        kept -= max(1, kept // 20)
    return title, body if length(body) <= room else one_line(body, max(1, room * len(body) // length(body)))


def _first_lines(lines: list[str], count: int) -> str:
    return "\n".join(lines[:count]) + (" …" if count < len(lines) else "")
