"""The queue at the head of a loop."""

import pickle
from collections import deque
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

from crawlproj.chain.trials import Trial
from crawlproj.chain.values import Source, Value

_BYTES_IN_MEMORY = 256 * 1024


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
