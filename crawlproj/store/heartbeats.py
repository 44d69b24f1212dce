"""Tells which processes that hold claims are still alive, in the `workers` table."""

import time
from typing import NamedTuple

from crawlproj.common.times import CLOCK_SLACK
from crawlproj.store.database import Database, batch

_HEARTBEAT_SECONDS = 10
HUNG_AFTER_SECONDS = 60
IS_UNCLAIMED = "(claimed_by IS NULL OR claimed_by NOT IN (SELECT worker_id FROM workers))"
"""SQL, for a row of `feeds` or `subscribers`."""


class _Seen(NamedTuple):
    worker_id: int
    seen_at: float


class Heartbeat:
    """This process's sign of life: a row that it refreshes, and a lock that is freed when it dies."""

    def __init__(self, db: Database, run_id: int | None, now: float) -> None:
        self._db = db
        self._run_id = run_id
        self._judges_from = now
        self._unlocked_since: dict[int, float] = {}
        self.worker_id: int = db.value(
            "INSERT INTO workers (run_id, seen_at) VALUES (:run, :now) RETURNING worker_id",
            run=run_id,
            now=now,
        )
        db.acquire(_lock_of(self.worker_id))

    @property
    def is_waiting_for_others(self) -> bool:
        """Whether some worker has lost its lock. Its claims are soon free, unless it reconnects."""
        return bool(self._unlocked_since)

    def beat(self, now: float) -> None:
        """Give a sign of life, and free the claims of workers that are dead or hung."""
        seen = self._signs_of_life(now)
        self._judges_from = min(self._judges_from, now + 2 * _HEARTBEAT_SECONDS)
        own = seen.pop(self.worker_id, None)
        if own is None or now - own > HUNG_AFTER_SECONDS / 2:
            # What held this worker up has probably held up the others' signs of life too.
            self._judges_from = now + 2 * _HEARTBEAT_SECONDS
        if own is None:
            self._register_again(now)
        elif now - own > _HEARTBEAT_SECONDS:
            self._db.run(
                "UPDATE workers SET seen_at = :now WHERE worker_id = :me", me=self.worker_id, now=now
            )
            self._db.run("UPDATE runs SET seen_at = :now WHERE run_id = :run", run=self._run_id, now=now)
        for other, seen_at in seen.items():
            if (now >= self._judges_from and now - seen_at > HUNG_AFTER_SECONDS) or self._is_dead(other, now):
                self._remove(other)
        self._unlocked_since = {
            other: min(at, now) for other, at in self._unlocked_since.items() if other in seen
        }

    def stop(self) -> None:
        self._remove(self.worker_id)
        self._db.release(_lock_of(self.worker_id))

    def _signs_of_life(self, now: float) -> dict[int, float]:
        """When each worker was last seen. A time in the future would never grow old, so it becomes now."""
        seen = dict(self._db.rows(_Seen, "SELECT worker_id, seen_at FROM workers"))
        # `now` is stale if this process was suspended, or waited for the lock, since it read the clock.
        now = max(now, time.time())
        if ahead := [worker for worker, seen_at in seen.items() if seen_at > now + CLOCK_SLACK]:
            self._db.run(
                f"UPDATE workers SET seen_at = :now WHERE worker_id IN {batch('ids', 'id')}",
                ids=ahead,
                now=now,
            )
        return seen | dict.fromkeys(ahead, now)

    def _is_dead(self, other: int, now: float) -> bool:
        if self._db.is_locked(_lock_of(other)):
            self._unlocked_since.pop(other, None)
            return False
        return now - self._unlocked_since.setdefault(other, now) >= self._db.seconds_to_reconnect

    def _register_again(self, now: float) -> None:
        """Adds this worker's row again, after the others gave it up while it was suspended or cut off."""
        self._db.release(_lock_of(self.worker_id))
        self._db.acquire(_lock_of(self.worker_id))
        self._db.run(
            "INSERT INTO workers (worker_id, run_id, seen_at) VALUES (:me, :run, :now)",
            me=self.worker_id,
            run=self._run_id,
            now=now,
        )

    def _remove(self, worker_id: int) -> None:
        self._db.run("DELETE FROM workers WHERE worker_id = :worker", worker=worker_id)
        self._db.run("DELETE FROM claims WHERE worker_id NOT IN (SELECT worker_id FROM workers)")
        self._db.discard(_lock_of(worker_id))


def live_worker_ids(db: Database) -> list[int]:
    return [each for each in db.column("SELECT worker_id FROM workers") if db.is_locked(_lock_of(each))]


def _lock_of(worker_id: int) -> str:
    return f"worker-{worker_id}"
