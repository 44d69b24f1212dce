"""The SQL for a page's versions, which are the bodies that were logged as changes."""

from collections.abc import Sequence
from typing import NamedTuple

from crawlproj.store.database import Database, batch


class Snapshot(NamedTuple):
    """A reference to one stored body, with its type, size and time."""

    digest: str
    content_type: str | None
    size: int | None
    time: float


class Version(NamedTuple):
    """A numbered body in a page's history. It shares its bytes with the copy while they are the same."""

    number: int
    """Counts from 1 for each URL, and stays when older versions are pruned."""
    digest: str
    content_type: str | None
    size: int | None
    time: float

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.digest, self.content_type, self.size, self.time)


def versions_of(db: Database, url: str) -> list[Version]:
    """A page's versions, oldest first."""
    return db.rows(
        Version,
        """SELECT number, digest, versions.content_type, versions.size, time
        FROM urls JOIN versions USING (url_id) WHERE url = :url ORDER BY number""",
        url=url,
    )


def add_versions(db: Database, versions: Sequence[tuple[str, Version]]) -> None:
    db.run(
        f"""INSERT INTO versions (url_id, {", ".join(Version._fields)})
        SELECT url_id, {", ".join(f"given.{name}" for name in Version._fields)}
        FROM {batch("versions", "url", *Version._fields)} AS given CROSS JOIN urls
        WHERE urls.url = given.url ON CONFLICT DO NOTHING""",
        versions=[(url, *version) for url, version in versions],
    )


def stored_snapshot(db: Database, url: str) -> Snapshot | None:
    return db.row(
        Snapshot,
        """SELECT digest, copies.content_type, copies.size, downloaded_at
        FROM urls JOIN copies USING (url_id) WHERE url = :url AND digest IS NOT NULL""",
        url=url,
    )
