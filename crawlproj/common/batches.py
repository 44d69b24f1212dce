"""Cuts a long run of items into batches. `itertools.batched` needs Python 3.12, and knows no sizes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def batches(items: Iterable[Item], length: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, length)):
        yield batch


def sized_batches(
    items: Iterable[Item], length: int, size: int, size_of: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Like `batches`, but a batch also ends once its items have reached a size."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size_of(item)
        if len(batch) == length or total >= size:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
