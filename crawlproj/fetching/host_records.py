"""What hosts have asked of us: robots.txt, and pauses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawlproj.store.database import Database, batch


@dataclass(frozen=True, slots=True)
class Pause:
    host: str
    ends_at: float


class _PauseRow(NamedTuple):
    host: str
    ends_at: float


def record_pauses(db: Database, pauses: Sequence[Pause]) -> None:
    db.run(
        f"""INSERT INTO pauses (host, ends_at)
        SELECT host, max(ends_at) FROM {batch("pauses", "host", "ends_at")} AS given GROUP BY host
        ON CONFLICT (host) DO UPDATE SET ends_at = excluded.ends_at
        WHERE excluded.ends_at > pauses.ends_at""",
        pauses=[(pause.host, pause.ends_at) for pause in pauses],
    )


def current_pauses(db: Database, now: float) -> list[Pause]:
    db.run("DELETE FROM pauses WHERE ends_at <= :now", now=now)
    return [Pause(*row) for row in db.rows(_PauseRow, "SELECT host, ends_at FROM pauses")]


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


def knows_origin(db: Database, origin: str) -> bool:
    return bool(db.value("SELECT 1 FROM origins WHERE origin = :origin", origin=origin))


def add_origins(db: Database, origins: list[str]) -> None:
    db.run(
        f"""INSERT INTO origins (origin) SELECT origin FROM {batch("origins", "origin")} AS given
        WHERE NOT EXISTS (SELECT 1 FROM origins WHERE origins.origin = given.origin)""",
        origins=origins,
    )
