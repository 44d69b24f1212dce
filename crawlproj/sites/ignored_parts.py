"""The SQL for the parts of pages that a user has chosen to ignore in a diff.

They are kept apart from the options, so that each can be undone, and so that a list's file need not change.
"""

from typing import NamedTuple

from crawlproj.store.database import Database


class IgnoredPart(NamedTuple):
    """A CSS selector or a text pattern that adds to the filter of one page, or of a whole site."""

    part_id: int
    site_id: int
    url: str
    is_site_wide: bool
    selector: str | None
    pattern: str | None
    sample: str


_ALL = f"SELECT {', '.join(IgnoredPart._fields)} FROM ignored_parts"


def parts_by_page(db: Database, site_id: int) -> dict[str | None, list[IgnoredPart]]:
    """A site's parts by URL. Those of every page are under None."""
    found: dict[str | None, list[IgnoredPart]] = {}
    for part in db.rows(IgnoredPart, f"{_ALL} WHERE site_id = :site ORDER BY part_id", site=site_id):
        found.setdefault(None if part.is_site_wide else part.url, []).append(part)
    return found


def part_with_id(db: Database, part_id: int) -> IgnoredPart | None:
    return db.row(IgnoredPart, f"{_ALL} WHERE part_id = :id", id=part_id)


def add_part(db: Database, part: IgnoredPart) -> IgnoredPart:
    """Stores a part, and returns it with its id."""
    part_id = db.value(
        """INSERT INTO ignored_parts (site_id, url, is_site_wide, selector, pattern, sample)
        VALUES (:site_id, :url, :is_site_wide, :selector, :pattern, :sample) RETURNING part_id""",
        **part._asdict(),
    )
    return part._replace(part_id=part_id)


def make_site_wide(db: Database, part_id: int) -> None:
    db.run("UPDATE ignored_parts SET is_site_wide = true WHERE part_id = :id", id=part_id)


def drop_part(db: Database, part_id: int) -> None:
    db.run("DELETE FROM ignored_parts WHERE part_id = :id", id=part_id)
