"""Moves one input, and all that comes of it, through a chain's elements."""

import asyncio
import pickle
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from crawlproj.chain.calling import Outputs, call, failure_of
from crawlproj.chain.element import Element
from crawlproj.chain.values import Failure, Source, To, Trial, Value

QUEUE_LENGTH = 16
_VALUES_BETWEEN_BREAKS = 100

_BYTES_IN_MEMORY = 256 * 1024


class Edge(NamedTuple):
    target: Element
    closes_loop: bool


class Wiring(NamedTuple):
    """Both go by an element's `id` and one of its ports."""

    links: Mapping[tuple[int, str], Sequence[Edge]]
    exits: Mapping[tuple[int, str], str]
    """The chain's own port that an open end leads to."""


@dataclass(slots=True)
class _Stretch:
    """Neighbours in the queue that came from one page."""

    source: Source | None
    trial: Trial | None
    length: int = 0


class Backlog:
    """A loop that waited for room in its own queue would wait for ever, so this one overflows to disk."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._stretches: deque[_Stretch] = deque()
        self._head = self._tail = 0

    def __bool__(self) -> bool:
        return bool(self._stretches)

    def put(self, value: Value) -> None:
        self._file.seek(self._tail)
        self._tail += self._file.write(pickle.dumps((value.content, value.is_page, value.is_xml)))
        if not self._stretches or self._stretches[-1].source is not value.source:
            self._stretches.append(_Stretch(value.source, value.trial))
        self._stretches[-1].length += 1

    def take(self) -> Value:
        self._file.seek(self._head)
        content, is_page, is_xml = pickle.load(self._file)
        self._head = self._file.tell()
        stretch = self._stretches[0]
        stretch.length -= 1
        if not stretch.length:
            self._stretches.popleft()
        if not self._stretches:
            self._head = self._tail = 0
        return Value(content, stretch.source, is_page, is_xml, trial=stretch.trial)

    def close(self) -> None:
        self._file.close()


@dataclass(slots=True)
class _Station:
    element: Element
    inbox: asyncio.Queue[Value] = field(default_factory=lambda: asyncio.Queue(QUEUE_LENGTH))
    backlog: Backlog | None = None
    busy_workers: int = 0

    def take(self) -> Value | None:
        if self.backlog:
            return self.backlog.take()
        return None if self.inbox.empty() else self.inbox.get_nowait()


class Flow:
    """Workers exist only while they have values, so the flow is over when the last one leaves.

    A full inbox holds the sender back. A link that closes a loop never does, so no wait is circular.
    """

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._stations: dict[int, _Station] = {}
        self._workers: set[asyncio.Task[None]] = set()
        self._busy_workers = 0
        self._values_moved = 0
        self._outbox: asyncio.Queue[To | Failure | Exception | None] = asyncio.Queue(QUEUE_LENGTH)

    async def run(self, entries: Sequence[Element], value: Value) -> Outputs:
        try:
            for entry in entries:
                await self._send(Edge(entry, closes_loop=False), value)
            while entries and (output := await self._outbox.get()):
                if isinstance(output, Exception):
                    raise output
                yield output
        finally:
            await self._stop()

    async def _send(self, link: Edge, value: Value) -> None:
        station = self._stations.get(id(link.target))
        if station is None:
            station = self._stations[id(link.target)] = _Station(link.target)
        if link.closes_loop:
            await self._put_in_backlog(station, value)
        else:
            await station.inbox.put(value)
        if station.busy_workers < station.element.workers:
            self._hire(station)

    async def _put_in_backlog(self, station: _Station, value: Value) -> None:
        if station.backlog is None:
            station.backlog = Backlog()
        try:
            station.backlog.put(value)
        except Exception as error:
            await self._outbox.put(failure_of(station.element, value, error))

    def _hire(self, station: _Station) -> None:
        station.busy_workers += 1
        self._busy_workers += 1
        worker = asyncio.create_task(self._work(station))
        self._workers.add(worker)
        worker.add_done_callback(self._workers.discard)

    async def _work(self, station: _Station) -> None:
        try:
            while value := station.take():
                async with aclosing(call(station.element, value)) as outputs:
                    async for output in outputs:
                        await self._pass_on(station.element, output)
        except Exception as error:
            await self._outbox.put(error)
        station.busy_workers -= 1
        self._busy_workers -= 1
        if not self._busy_workers:
            await self._outbox.put(None)

    async def _pass_on(self, element: Element, output: To | Failure) -> None:
        if isinstance(output, Failure):
            await self._outbox.put(output)
            return
        if port := self._wiring.exits.get((id(element), output.port)):
            await self._outbox.put(To(port, output.value))
        for link in self._wiring.links.get((id(element), output.port), ()):
            await self._send(link, output.value)
        self._values_moved += 1
        if self._values_moved % _VALUES_BETWEEN_BREAKS == 0:
            # A loop that never waits would keep out downloads and Ctrl-C.
            await asyncio.sleep(0)

    async def _stop(self) -> None:
        if unfinished := [worker for worker in self._workers if worker.cancel()]:
            await asyncio.wait(unfinished)
        for station in self._stations.values():
            if station.backlog is not None:
                station.backlog.close()
