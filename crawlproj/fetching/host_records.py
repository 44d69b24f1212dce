"""The SQL for what is known of hosts: their origins, robots.txt files and pauses."""

import time
from typing import NamedTuple

from crawlproj.common.times import CLOCK_SLACK
from crawlproj.fetching.pacing import LONGEST_PAUSE
from crawlproj.store.database import Database, batch
from crawlproj.store.thread import Writer


class Pause(NamedTuple):
    """A time until which no process sends a host anything, by its `Crawl-delay` or `Retry-After`."""

    host: str
    ends_at: float


class PauseWriter(Writer[Pause]):
    """Stores pauses. A host keeps the one that ends last."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def write(self, records: list[Pause]) -> None:
        self._db.run(
            f"""INSERT INTO pauses (host, ends_at, began_at)
            SELECT host, max(ends_at), :now FROM {batch("pauses", "host", "ends_at")} AS given GROUP BY host
            ON CONFLICT (host) DO UPDATE SET ends_at = excluded.ends_at, began_at = :now
            WHERE excluded.ends_at > pauses.ends_at""",
            pauses=list(map(tuple, records)),
            now=time.time(),
        )


def current_pauses(db: Database, now: float) -> list[Pause]:
    """The pauses that have yet to end. One that a clock ahead of ours has set keeps only its length."""
    # The caller may have waited for the lock since it read the clock.
    now = max(now, time.time())
    db.run(
        "UPDATE pauses SET ends_at = :now + ends_at - began_at, began_at = :now WHERE began_at > :latest",
        now=now,
        latest=now + CLOCK_SLACK,
    )
    impossible = now + LONGEST_PAUSE + CLOCK_SLACK
    db.run(
        "DELETE FROM pauses WHERE ends_at <= :now OR ends_at > :impossible", now=now, impossible=impossible
    )
    return db.rows(Pause, "SELECT host, ends_at FROM pauses")


def stored_robots(db: Database, origin: str) -> str | None:
    text: str | None = db.value("SELECT robots FROM origins WHERE origin = :origin", origin=origin)
    return text


def store_robots(db: Database, origin: str, text: str) -> None:
    add_origins(db, [origin])
    db.run(
        "UPDATE origins SET robots = :text WHERE origin = :origin AND robots IS DISTINCT FROM :text",
        origin=origin,
        text=text,
    )


def add_origins(db: Database, origins: list[str]) -> None:
    db.run(
        f"""INSERT INTO origins (origin) SELECT origin FROM {batch("origins", "origin")} AS given
        WHERE NOT EXISTS (SELECT 1 FROM origins WHERE origins.origin = given.origin)""",
        origins=origins,
    )
