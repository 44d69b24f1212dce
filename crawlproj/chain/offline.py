"""Runs an element without the engine, as a test does."""

import asyncio
from contextlib import aclosing
from typing import Any

from crawlproj.chain.calling import call
from crawlproj.chain.element import Element
from crawlproj.chain.lifetime import Lifetime
from crawlproj.chain.values import BEGINNING, Failure, InputError, Value


def outputs(element: Element, *inputs: Any, port: str | None = None) -> list[Any]:
    """What a port gives from the start and for the inputs. The first failure is raised at the end."""
    with Lifetime(element) as lifetime:
        contents, failures = asyncio.run(_collect(element, inputs, port or next(iter(element.ports), None)))
        lifetime.reached_end(had_failures=bool(failures))
    if failures:
        raise InputError(str(failures[0]))
    return contents


async def _collect(
    element: Element, inputs: tuple[Any, ...], port: str | None
) -> tuple[list[Any], list[Failure]]:
    contents, failures = [], []
    for given in (BEGINNING, *inputs) if element.is_source else inputs:
        async with aclosing(call(element, given if isinstance(given, Value) else Value(given))) as results:
            async for result in results:
                if isinstance(result, Failure):
                    failures.append(result)
                elif result.port == port:
                    contents.append(result.value.content)
    return contents, failures
