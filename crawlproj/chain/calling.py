"""Hands one value to one element, however its `process` is written."""

import inspect
import logging
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from crawlproj.chain.element import Element, Sink
from crawlproj.chain.values import Failure, InputError, To, Value
from crawlproj.common.text import cause_of
from crawlproj.errors import CrawlError

logger = logging.getLogger(__name__)

Outputs = AsyncGenerator[To | Failure, None]


async def call(element: Element, value: Value) -> Outputs:
    """Yields an element's outputs and failures for one value. A `CrawlError` ends the chain."""
    element.inputs_taken += 1
    try:
        if _is_repeat_for_sink(element, value):
            return
        handle = element.begin if value.is_beginning else element.process
        async with aclosing(_each(handle(value))) as outputs:
            async for output in outputs:
                if output is not None:
                    yield output if isinstance(output, Failure) else _addressed(element, output, value)
    except CrawlError:
        raise
    except Exception as error:
        yield failure_of(element, value, error)


def failure_of(element: Element, value: Value, error: Exception) -> Failure:
    if not isinstance(error, InputError):
        logger.debug("%s failed", element.label, exc_info=error)
        return Failure(element.label, value.url, cause_of(error), value.source)
    return Failure(element.label, error.url or value.url, str(error), None if error.url else value.source)


def _is_repeat_for_sink(element: Element, value: Value) -> bool:
    if not (value.attempts and isinstance(element, Sink)):
        return False
    return value.attempts.repeats_at_any_level(hash((id(element), value.fingerprint)))


async def _each(result: Any) -> AsyncGenerator[Any, None]:
    if inspect.isawaitable(result):
        result = await result
    if inspect.isasyncgen(result):
        async with aclosing(result):
            async for output in result:
                yield output
    else:
        for output in result if isinstance(result, Iterator | list) else [result]:
            yield output


def _addressed(element: Element, output: Any, given: Value) -> To:
    port, content = output if isinstance(output, To) else (next(iter(element.ports), "out"), output)
    if port not in element.ports:
        raise InputError(f"it has no port {port}")
    if not isinstance(content, Value):
        return To(port, Value(content, given.source, attempts=given.attempts))
    if content.attempts is given.attempts and (content.source or not given.source):
        return To(port, content)
    return To(port, replace(content, source=content.source or given.source, attempts=given.attempts))
