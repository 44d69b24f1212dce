"""Sends the outbox's messages: in order for each subscriber, and side by side for all."""

import asyncio
import logging
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from crawlproj.common.text import counted, one_line
from crawlproj.common.times import MINUTE
from crawlproj.fetching.pacing import growing_delay
from crawlproj.notify import outbox
from crawlproj.notify.outbox import Message, Recipient
from crawlproj.notify.targets import masked
from crawlproj.store.thread import StoreThread

logger = logging.getLogger(__name__)

_ATTEMPTS_BEFORE_PASSING_OVER = 3
_MOST_PASSED_OVER = 5
# For a recipient that only ever says "later", while the others have the message. It takes a watcher hours.
_MOST_ATTEMPTS_FOR_THE_REST = 30


class DeliveryError(Exception):
    """A message could not be delivered. Its words are shown, so they hold no secret."""

    reached: Collection[str] = ()
    """Those of the target's recipients that have the message all the same."""


class RefusedError(DeliveryError):
    """The service has turned down this very message, or one of its recipients."""


class DeferredError(DeliveryError):
    """The service did not answer, or asks to be tried later, which says nothing about the message."""


class UnreachableError(DeliveryError):
    """A delivery failed through no fault of the message, so no later one may pass it."""


class Channel(Protocol):
    """A way to deliver messages: Apprise, or the XMPP gateway."""

    is_gateway: bool

    async def send(self, message: Message) -> None:
        """Returns once the message is delivered. Raises DeliveryError."""


@dataclass(slots=True)
class _Backoff:
    cause: str
    failures: int
    ends_at: float


class Sender:
    """Delivers messages through one channel. Unless it `retries`, a failed target waits for a later run."""

    def __init__(self, store: StoreThread, worker_id: int, channel: Channel, *, retries: bool) -> None:
        self.sent = 0
        self._store = store
        self._worker_id = worker_id
        self._channel = channel
        self._retries = retries
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._backoffs: dict[str, _Backoff] = {}
        self._set_aside = 0
        self._is_stopping = False

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    @property
    def failures(self) -> list[str]:
        waiting = [
            f"cannot notify {masked(target)}: {each.cause}; the next run tries again"
            for target, each in self._backoffs.items()
        ]
        return waiting + [f"{counted(self._set_aside, 'message')} refused"] * bool(self._set_aside)

    async def start(self, site_ids: list[int] | None = None) -> None:
        """Starts a task for each target that has messages waiting."""
        for target, finished in list(self._tasks.items()):
            if finished.done():
                self._tasks.pop(target).result()
        busy, store = set(self._tasks), self._store
        waiting: dict[str, list[Recipient]] = {}
        for each in await store.read(
            outbox.recipients, store.db, of_gateway=self._channel.is_gateway, site_ids=site_ids
        ):
            waiting.setdefault(each.target, []).append(each)
        for target, recipients in waiting.items():
            backoff = self._backoffs.get(target)
            if target not in busy and not (backoff and backoff.ends_at > time.monotonic()):
                self._tasks[target] = asyncio.create_task(self._serve_all(target, recipients))

    def forget_failures(self, target: str | None = None) -> None:
        """Ends the backoff of one target, or of all, once it is known to work again."""
        if target is None:
            self._backoffs.clear()
        else:
            self._backoffs.pop(target, None)

    async def stop(self) -> None:
        """Stops sending, and waits for the messages under way, which would otherwise be sent twice."""
        self._is_stopping = True
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        self._tasks.clear()

    async def _serve_all(self, target: str, recipients: list[Recipient]) -> None:
        store, cause = self._store, None
        for subscriber_id, _ in recipients:
            if not self._is_stopping and await store.transact(
                outbox.claim, store.db, subscriber_id, self._worker_id
            ):
                error, is_down = await self._serve(subscriber_id)
                cause = error or cause
                await store.transact(outbox.release, store.db, subscriber_id, self._worker_id)
                if is_down:
                    break
        self._note(target, cause)

    async def _serve(self, subscriber_id: int) -> tuple[str | None, bool]:
        """Sends one subscriber's messages. Returns the last failure, and whether to back off."""
        store, me, in_a_row = self._store, self._worker_id, 0
        causes: dict[int, str] = {}
        suspects: list[Message] = []
        while message := await store.read(outbox.next_message, store.db, subscriber_id, me, list(causes)):
            if self._is_stopping:
                break
            if (error := await self._try(message)) is None:
                in_a_row = 0
                while suspects and not self._is_stopping:
                    if await self._settle(suspect := suspects.pop(0)):
                        del causes[suspect.message_id]
            elif _is_hopeless(message, error):
                await self._put_aside(message, error)
            else:
                causes[message.message_id] = str(error)
                # One recipient's trouble holds up no message for the others.
                if not error.reached:
                    in_a_row += 1
                    if _holds_up_the_rest(message, error) or in_a_row == _MOST_PASSED_OVER:
                        return str(error), True
                    suspects.append(message)
        return next(reversed(causes.values()), None), False

    async def _try(self, message: Message) -> DeliveryError | None:
        """Sends a message, and stores what came of it."""
        store = self._store
        try:
            await self._channel.send(message)
        except DeliveryError as error:
            if error.reached:
                await store.transact(outbox.mark_reached, store.db, message.message_id, error.reached)
            await store.transact(
                outbox.mark_failed, store.db, message.message_id, self._worker_id, str(error)
            )
            return error
        await store.transact(outbox.mark_sent, store.db, message.message_id)
        self.sent += 1
        return None

    async def _settle(self, message: Message) -> bool:
        """Tries a message that a later one has just passed. Returns whether it is sent or set aside.

        A second try tells a bad message from an outage that ended between the two.
        """
        error = await self._try(message)
        if error and (error.reached or isinstance(error, DeferredError | UnreachableError)):
            return False
        if error:
            await self._put_aside(message, error)
        return True

    async def _put_aside(self, message: Message, error: DeliveryError) -> None:
        await self._store.transact(outbox.set_aside, self._store.db, message.message_id)
        self._set_aside += 1
        logger.warning(
            'The message "%s" is set aside, as %s keeps refusing it%s: %s.',
            one_line(message.title or message.text, 80),
            masked(message.target),
            " for some of its recipients" if error.reached else "",
            error,
        )

    def _note(self, target: str, cause: str | None) -> None:
        before = self._backoffs.pop(target, None)
        if cause is None:
            return
        failures = before.failures + 1 if before else 1
        rest = growing_delay(failures, first=2, longest=10 * MINUTE) if self._retries else float("inf")
        self._backoffs[target] = _Backoff(cause, failures, time.monotonic() + rest)
        if self._retries and not before:
            logger.warning("Cannot notify %s: %s. It will be tried again.", masked(target), cause)


def _is_hopeless(message: Message, error: DeliveryError) -> bool:
    if error.reached and isinstance(error, DeferredError):
        return message.attempts >= _MOST_ATTEMPTS_FOR_THE_REST
    is_refused = isinstance(error, RefusedError) or bool(error.reached)
    return is_refused and message.attempts >= _ATTEMPTS_BEFORE_PASSING_OVER


def _holds_up_the_rest(message: Message, error: DeliveryError) -> bool:
    return isinstance(error, UnreachableError) or message.attempts < _ATTEMPTS_BEFORE_PASSING_OVER
