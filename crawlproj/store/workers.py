"""The processes that hold claims, and whether they still live."""

from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from crawlproj.store.database import Database
from crawlproj.store.files import file_errors, lock_file

_HEARTBEAT_SECONDS = 10
_HUNG_AFTER_SECONDS = 60


class _Other(NamedTuple):
    worker_id: int
    seen_at: float


class Worker:
    """Holds a file lock for life, so the operating system tells the others of its death at once."""

    def __init__(self, db: Database, run_id: int, now: float) -> None:
        self._db = db
        self._run_id = run_id
        self._seen_at = now
        self.worker_id: int = db.value(
            "INSERT INTO workers (run_id, seen_at) VALUES (:run, :now) RETURNING worker_id",
            run=run_id,
            now=now,
        )
        with file_errors(Path(db.name)):
            self._lock = _lock_of(self._db, self.worker_id)
            self._lock.acquire()

    def look_around(self, now: float) -> None:
        """Give a sign of life, and free the claims of workers that are dead or hung."""
        if now - self._seen_at > _HEARTBEAT_SECONDS:
            self._beat(now)
        others = "SELECT worker_id, seen_at FROM workers WHERE worker_id != :me"
        with file_errors(Path(self._db.name)):
            for other in self._db.rows(_Other, others, me=self.worker_id):
                if now - other.seen_at > _HUNG_AFTER_SECONDS or not _is_alive(self._db, other.worker_id):
                    self._remove(other.worker_id)

    def leave(self) -> None:
        with file_errors(Path(self._db.name)):
            self._lock.release()
            self._remove(self.worker_id)

    def _beat(self, now: float) -> None:
        """The others may have given this worker up while it was suspended."""
        self._seen_at = now
        self._db.run(
            """INSERT INTO workers (worker_id, run_id, seen_at) VALUES (:me, :run, :now)
            ON CONFLICT (worker_id) DO UPDATE SET seen_at = :now""",
            me=self.worker_id,
            run=self._run_id,
            now=now,
        )
        self._db.run("UPDATE runs SET seen_at = :now WHERE run_id = :run", run=self._run_id, now=now)
        with file_errors(Path(self._db.name)):
            if not Path(self._lock.lock_file).exists():
                self._lock.release()
                self._lock.acquire()

    def _remove(self, worker_id: int) -> None:
        self._db.run("DELETE FROM workers WHERE worker_id = :worker", worker=worker_id)
        self._db.run("DELETE FROM claims WHERE worker_id NOT IN (SELECT worker_id FROM workers)")
        Path(_lock_of(self._db, worker_id).lock_file).unlink(missing_ok=True)


def live_worker_ids(db: Database) -> list[int]:
    with file_errors(Path(db.name)):
        return [each for each in db.column("SELECT worker_id FROM workers") if _is_alive(db, each)]


def _is_alive(db: Database, worker_id: int) -> bool:
    lock = _lock_of(db, worker_id)
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True


def _lock_of(db: Database, worker_id: int) -> FileLock:
    return FileLock(lock_file(Path(db.name), f"worker-{worker_id}"))
