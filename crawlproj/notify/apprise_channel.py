"""Sends a message through Apprise, which takes most of a second to load and so is loaded on first use."""

import asyncio
import json
import logging
import re
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from copy import copy
from functools import cache
from importlib.util import find_spec
from threading import Thread
from typing import Any

from crawlproj.common.extras import Extra, MissingExtraError
from crawlproj.common.secrets import MissingSecretError, has_reference, resolved
from crawlproj.common.text import one_line
from crawlproj.errors import CrawlError, UsageError
from crawlproj.notify.outbox import Message
from crawlproj.notify.receipts import MailReceipts, Receipts
from crawlproj.notify.sender import DeferredError, DeliveryError, RefusedError
from crawlproj.notify.targets import masked
from crawlproj.notify.wording import as_markdown, fields_of, title_and_lines, with_plain_links

_MOST_AT_ONCE = 64
_ANSWER_SECONDS = 20
_DEADLINE_SECONDS = 30
# They log URLs, tokens and passwords.
_INDISCREET_LOGGERS = ("apprise", "urllib3", "slixmpp")
_STATUS = re.compile(r"\berror=([1-5][0-9][0-9])\b")
_MAIL_STATUS = re.compile(
    r"^(?:Socket Exception: (?:\{.*: )?\(|SMTP recipient \S+ was refused: )([45]\d\d)\b", re.M
)
_REFUSING_STATUSES = (400, 413, 414, 415, 422)
_DEFERRING_STATUSES = (408, 429, 502, 503, 504)
_FILE_PARAMETERS = ("keyfile", "subfile", "pgp")
_NO_CAUSE = "it cannot be reached, or refuses the message"


def check_target(target: str) -> str:
    """Checks that Apprise can use a URL, and returns it. Raises UsageError.

    A variable that it refers to need not be set until a message is sent.
    """
    target = target.strip()
    with suppress(MissingSecretError):
        _service_of(target)
    return target


def is_target(text: str) -> bool:
    """Whether Apprise can use a text. One that is no URL at all does not have it loaded."""
    try:
        return ("://" in text or has_reference(text)) and bool(check_target(text))
    except CrawlError:
        return False


def file_parameter(target: str) -> str | None:
    """The parameter of an Apprise URL that names a file on this machine, if it has one."""
    from apprise.plugins import N_MGR, url_to_dict

    _silence_loggers()
    if not (parts := url_to_dict(target, secure_logging=True)):
        return None
    # To some services, a template is one that they hold themselves.
    template = N_MGR[parts["schema"]].template_args.get("template", {})
    files = _FILE_PARAMETERS + ("template",) * ("Path" in str(template.get("name", "Path")))
    return next((name for name in parts.get("qsd", {}) if name.startswith(files)), None)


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
                raise DeferredError("it timed out") from None


def _send_and_tell(message: Message, sent: Future[None]) -> None:
    try:
        _send(message)
    except Exception as error:
        sent.set_exception(error if isinstance(error, DeliveryError) else DeliveryError(type(error).__name__))
    else:
        sent.set_result(None)


def _send(message: Message) -> None:
    from apprise.plugins.email import NotifyEmail

    try:
        service = _service_of(message.target)
    except (CrawlError, MissingSecretError) as error:
        raise DeliveryError(str(error)) from None
    is_smtp = isinstance(service, NotifyEmail)
    receipts = (MailReceipts if is_smtp else Receipts)(service, json.loads(message.reached or "[]"))
    # Only the debug log has a mail server's status. Of other services, it quotes the message.
    log_level = logging.DEBUG if is_smtp else logging.WARNING
    result = _notify(service, receipts.attributes() | _attributes_for(service, message), message, log_level)
    if not result:
        lines = [str(entry.message) for entry in result.logs()]
        receipts.read_log(lines)
        if receipts.is_complete():
            return
        failure = (_mail_failure if is_smtp else _web_failure)("\n".join(lines))
        failure.reached = receipts.reached
        raise failure


def _notify(service: Any, attributes: dict[str, Any], message: Message, log_level: int) -> Any:
    """Sends through a copy of the service that has these attributes, which hold for one message only."""
    import apprise

    title, body, body_format = _formatted(service, *title_and_lines(message))
    single = copy(service)
    vars(single).update(attributes)
    result = apprise.Apprise(single).notify(body, title, body_format=body_format, log_level=log_level)
    # The service keeps what the copy has learned, such as its rate limit or a login.
    vars(service).update({name: value for name, value in vars(single).items() if name not in attributes})
    return result


def _attributes_for(service: Any, message: Message) -> dict[str, Any]:
    match type(service).__name__:
        case "NotifyJSON":
            return {"payload_extras": _with_own_fields(service, fields_of(message))}
        case "NotifyForm" if service.method != "GET":
            fields = {
                name: value if isinstance(value, str | None) else json.dumps(value)
                for name, value in fields_of(message).items()
            }
            return {"payload_extras": _with_own_fields(service, fields)}
        case "NotifyGoogleChat":
            convert = service.dialect_convert
            return {"dialect_convert": lambda *args, **kwargs: with_plain_links(convert(*args, **kwargs))}
    return {}


def _with_own_fields(service: Any, fields: dict[str, Any]) -> dict[str, Any]:
    """A webhook's fields. Those that its URL sets or renames stay as the URL says."""
    own: dict[str, Any] = service.payload_extras
    renamed = [own.get(name) for name in ("version", "title", "message", "attachments", "type")]
    renamed += getattr(service, "payload_map", {}).values()
    return {name: value for name, value in fields.items() if name not in renamed} | own


def _web_failure(log: str) -> DeliveryError:
    """The error for a failed attempt. It has only the status, as the rest of the log may quote the URL."""
    if found := _STATUS.search(log):
        status = int(found[1])
        other = DeferredError if status in _DEFERRING_STATUSES else DeliveryError
        return (RefusedError if status in _REFUSING_STATUSES else other)(f"it answers {status}")
    return (DeferredError if "connection error" in log.lower() else DeliveryError)(_NO_CAUSE)


def _mail_failure(log: str) -> DeliveryError:
    statuses = _MAIL_STATUS.findall(log)
    if not statuses:
        return DeferredError(_NO_CAUSE)
    # A refused login is no fault of the message.
    is_refused = min(statuses) >= "500" and "Connection error" not in log and "530" not in statuses
    return (RefusedError if is_refused else DeferredError)(f"it answers {min(statuses)}")


@cache
def _silence_loggers() -> None:
    for name in _INDISCREET_LOGGERS:
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False


@cache
def _service_of(typed: str) -> Any:
    """The Apprise service for a URL. It is cached, as it holds the service's rate limit."""
    import apprise

    target = resolved(typed, is_url=True)
    _silence_loggers()
    service = apprise.Apprise.instantiate(target) if target.isprintable() else None
    if service is None and target.startswith("xmpp") and not find_spec("slixmpp"):
        raise MissingExtraError("xmpp://", Extra.XMPP)
    if service is None:
        hint = "; a plain webhook is json://HOST/PATH" * target.startswith("http")
        raise UsageError(
            f"cannot notify {masked(typed)}: Apprise does not know it, or a part is missing{hint}"
        )
    # Or a failure would pass for a delivery: a redirected POST loses its body.
    service.optional = False
    service.redirects &= "redirect=" in target
    # And a slow delivery for a failure, to be repeated on every run.
    if "rto=" not in target:
        service.socket_read_timeout = _ANSWER_SECONDS
    return service


def _formatted(service: Any, title: str, lines: list[str]) -> tuple[str, str, str]:
    """The title and body that fit a service, and the format that they are in."""
    from apprise.conversion import convert_between

    wanted = service.resolve_format("text")
    # Apprise's own Markdown has backslashes in links, which only Telegram needs.
    if wanted == "markdown" and type(service).__name__ != "NotifyTelegram":
        title, body = _cut_to_fit(service, title, lines, lambda text: len(as_markdown(text)))
        return title if service.title_maxlen > 0 else as_markdown(title), as_markdown(body), "markdown"
    return *_cut_to_fit(
        service, title, lines, lambda text: len(convert_between("text", wanted, text))
    ), "text"


def _cut_to_fit(service: Any, title: str, lines: list[str], length: Callable[[str], int]) -> tuple[str, str]:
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
