"""The SQL for a page's versions, which are the bodies that were logged as changes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from crawlproj.store.database import Database, batch, batch_by_url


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


class _Numbered(NamedTuple):
    url: str
    number: int
    digest: str
    time: float

    def is_of(self, body: Snapshot) -> bool:
        """A page that returns to an earlier body has a new version. The databases round times differently."""
        return self.digest == body.digest and abs(self.time - body.time) < 0.001


def versions_of(db: Database, url: str) -> list[Version]:
    """A page's versions, oldest first."""
    return db.rows(
        Version,
        """SELECT number, digest, versions.content_type, versions.size, time
        FROM urls JOIN versions USING (url_id) WHERE url = :url ORDER BY number""",
        url=url,
    )


def keep_versions(db: Database, bodies: Sequence[tuple[str, Snapshot]]) -> dict[tuple[str, Snapshot], int]:
    """Makes each URL's body a version unless it is one, and returns their numbers."""
    known = db.rows(
        _Numbered,
        f"""SELECT url, number, digest, time FROM urls CROSS JOIN versions USING (url_id)
        WHERE url IN {batch("urls", "url")} ORDER BY number""",
        urls=[url for url, _ in bodies],
    )
    by_url = defaultdict(list)
    for version in known:
        by_url[version.url].append(version)
    numbers, added = {}, []
    for url, body in bodies:
        kept = by_url[url]
        number = next((each.number for each in kept if each.is_of(body)), None)
        if number is None:
            number = kept[-1].number + 1 if kept else 1
            kept.append(_Numbered(url, number, body.digest, body.time))
            added.append((url, number, *body))
        numbers[url, body] = number
    columns = ", ".join(Version._fields)
    db.run(
        f"""INSERT INTO versions (url_id, {columns})
        SELECT url_id, {columns} FROM {batch_by_url("versions", *Version._fields)} AS given""",
        versions=added,
    )
    return numbers


def stored_snapshot(db: Database, url: str) -> Snapshot | None:
    return db.row(
        Snapshot,
        """SELECT digest, copies.content_type, copies.size, downloaded_at
        FROM urls JOIN copies USING (url_id) WHERE url = :url AND digest IS NOT NULL""",
        url=url,
    )
