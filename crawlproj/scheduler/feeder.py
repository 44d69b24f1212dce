"""Feeds the engine from the store: one lane for each origin that has due URLs."""

import asyncio
import time

from crawlproj.scheduler.lanes import Lane, Shared
from crawlproj.store.hosts import current_pauses
from crawlproj.store.records import Pause
from crawlproj.store.runs import Run

_MOST_LANES = 256
_LOOK_AGAIN_SECONDS = 0.1


class Feeder:
    def __init__(self, run: Run, shared: Shared) -> None:
        self.lanes: dict[str, Lane] = {}
        self._run = run
        self._shared = shared
        self._running: set[Lane] = set()

    async def feed(self) -> None:
        """Returns when nothing is due any more, in this process's hands or another's."""
        async with asyncio.TaskGroup() as tasks:
            while True:
                was_busy = bool(self._running)
                due, pauses, cost = await self._shared.memory.call(self._look_around)
                self._shared.hosts.obey(pauses)
                self._shared.claims.site_ids.update(due)
                lanes = self._idle_lanes(list(due)) if self._shared.claims.pages_left else []
                if was_busy or lanes:
                    self._start(lanes, tasks)
                    await asyncio.sleep(max(_LOOK_AGAIN_SECONDS, 10 * cost))
                elif not await self._shared.memory.call(self._run.replan_revised_sites):
                    return

    def skip_lost_requests(self) -> None:
        for lane in self._running:
            lane.skip_lost_requests()

    def _look_around(self) -> tuple[dict[str, list[int]], list[Pause], float]:
        """The due origins, the pauses, and the seconds of work that it took to find them."""
        began, now = time.thread_time(), time.time()
        self._run.catch_up(now)
        due = self._run.frontier.due_origins()
        return due, current_pauses(self._shared.memory.db, now), time.thread_time() - began

    def _idle_lanes(self, origins: list[str]) -> list[Lane]:
        for origin in origins:
            if origin not in self.lanes:
                self.lanes[origin] = Lane(origin, self._shared)
        idle = [self.lanes[origin] for origin in origins if self.lanes[origin] not in self._running]
        for lane in idle:
            lane.stop_for_a_long_pause()
        return [lane for lane in idle if not lane.stopped_by]

    def _start(self, lanes: list[Lane], tasks: asyncio.TaskGroup) -> None:
        ready = [lane for lane in lanes if not lane.host.pause_left]
        for lane in ready[: _MOST_LANES - len(self._running)]:
            self._running.add(lane)
            tasks.create_task(self._drive(lane))
        self._shared.claims.share_among(len(self._running))

    async def _drive(self, lane: Lane) -> None:
        await lane.run()
        self._running.remove(lane)
