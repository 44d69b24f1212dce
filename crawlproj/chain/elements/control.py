"""The elements `Retry` and `Dispatcher`, which decide how often a chain runs, and how many at once."""

import asyncio
import random
from contextlib import aclosing
from dataclasses import replace

from crawlproj.chain.calling import Outputs, call
from crawlproj.chain.element import Element, OptionError, Wrapper
from crawlproj.chain.values import Attempts, Failure, Value
from crawlproj.fetching.pacing import retry_delay

_MOST_WORKERS = 1000


class Retry(Wrapper):
    """Runs the enclosed chain again when it fails, up to `times` more times, without repeating its output."""

    def __init__(self, inner: Element, times: int = 2) -> None:
        super().__init__(inner)
        if times < 0:
            raise OptionError("times", "expected 0 or more")
        self._times = times

    async def process(self, value: Value) -> Outputs:
        attempts = Attempts(value.attempts)
        for attempt in range(self._times + 1):
            if attempt:
                await asyncio.sleep(self.delay(attempt))
                attempts.begin_again()
            has_failed = False
            async with aclosing(call(self.inner, replace(value, attempts=attempts))) as outputs:
                async for output in outputs:
                    if isinstance(output, Failure):
                        has_failed = True
                        if attempt == self._times:
                            yield output
                    elif not attempts.repeats(hash((output.port, output.value.fingerprint))):
                        yield output
            if not has_failed:
                return

    def delay(self, attempt: int) -> float:
        return retry_delay(attempt, random.random())


class Dispatcher(Wrapper):
    """Runs up to `workers` inputs through the enclosed chain at once. Outputs come as they are ready."""

    def __init__(self, inner: Element, workers: int = 4) -> None:
        super().__init__(inner)
        if not 1 <= workers <= _MOST_WORKERS:
            raise OptionError("workers", f"expected 1 to {_MOST_WORKERS}")
        self.workers = workers

    def open(self) -> None:
        # Inside another dispatcher, it is handed inputs by each of that one's workers.
        self._slots = asyncio.Semaphore(self.workers)

    async def process(self, value: Value) -> Outputs:
        async with self._slots, aclosing(call(self.inner, value)) as outputs:
            async for output in outputs:
                yield output
