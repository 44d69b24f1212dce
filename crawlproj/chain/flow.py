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
from crawlproj.chain.values import Attempts, Failure, Source, To, Value

QUEUE_LENGTH = 16
_VALUES_BETWEEN_BREAKS = 100

_BYTES_IN_MEMORY = 256 * 1024


class Edge(NamedTuple):
    """A connection from one element's port to another element."""

    target: Element
    closes_loop: bool


class Wiring(NamedTuple):
    """A chain's edges and open ends, each by an element's `id` and one of its ports."""

    edges: Mapping[tuple[int, str], Sequence[Edge]]
    exits: Mapping[tuple[int, str], str]
    """The chain's own port that an open end leads to."""


@dataclass(slots=True)
class _Stretch:
    """Neighbours in the queue that came from one page."""

    source: Source | None
    attempts: Attempts | None
    length: int = 0


class Backlog:
    """The queue at the head of a loop. It overflows to disk, as a loop cannot wait for itself."""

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
            self._stretches.append(_Stretch(value.source, value.attempts))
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
        return Value(content, stretch.source, is_page, is_xml, attempts=stretch.attempts)

    def close(self) -> None:
        self._file.close()


@dataclass(slots=True)
class _Node:
    element: Element
    inbox: asyncio.Queue[Value] = field(default_factory=lambda: asyncio.Queue(QUEUE_LENGTH))
    backlog: Backlog | None = None
    busy_workers: int = 0

    def take(self) -> Value | None:
        if self.backlog:
            return self.backlog.take()
        return None if self.inbox.empty() else self.inbox.get_nowait()


class Flow:
    """The run of one input through a chain. It is over when no element has a value left.

    A full inbox holds its sender back. An edge that closes a loop never does, so no wait is circular.
    """

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._nodes: dict[int, _Node] = {}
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

    async def _send(self, edge: Edge, value: Value) -> None:
        node = self._nodes.get(id(edge.target))
        if node is None:
            node = self._nodes[id(edge.target)] = _Node(edge.target)
        if edge.closes_loop:
            await self._put_in_backlog(node, value)
        else:
            await node.inbox.put(value)
        if node.busy_workers < node.element.workers:
            self._add_worker(node)

    async def _put_in_backlog(self, node: _Node, value: Value) -> None:
        if node.backlog is None:
            node.backlog = Backlog()
        try:
            node.backlog.put(value)
        except Exception as error:
            await self._outbox.put(failure_of(node.element, value, error))

    def _add_worker(self, node: _Node) -> None:
        node.busy_workers += 1
        self._busy_workers += 1
        worker = asyncio.create_task(self._work(node))
        self._workers.add(worker)
        worker.add_done_callback(self._workers.discard)

    async def _work(self, node: _Node) -> None:
        try:
            while value := node.take():
                async with aclosing(call(node.element, value)) as outputs:
                    async for output in outputs:
                        await self._pass_on(node.element, output)
        except Exception as error:
            await self._outbox.put(error)
        node.busy_workers -= 1
        self._busy_workers -= 1
        if not self._busy_workers:
            await self._outbox.put(None)

    async def _pass_on(self, element: Element, output: To | Failure) -> None:
        if isinstance(output, Failure):
            await self._outbox.put(output)
            return
        if port := self._wiring.exits.get((id(element), output.port)):
            await self._outbox.put(To(port, output.value))
        for edge in self._wiring.edges.get((id(element), output.port), ()):
            await self._send(edge, output.value)
        self._values_moved += 1
        if self._values_moved % _VALUES_BETWEEN_BREAKS == 0:
            # A loop that never waits would keep out downloads and Ctrl-C.
            await asyncio.sleep(0)

    async def _stop(self) -> None:
        if unfinished := [worker for worker in self._workers if worker.cancel()]:
            await asyncio.wait(unfinished)
        for node in self._nodes.values():
            if node.backlog is not None:
                node.backlog.close()
