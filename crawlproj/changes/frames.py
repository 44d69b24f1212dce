"""The SQL for the table `frames`, which spares reading a page whose content is the same HTML as before.

A new date in a footer changes every body of a site. Only the footers are then compared, and exports convert
no page again.
"""

from collections.abc import Sequence

from crawlproj.changes.documents import StoredPage, reading_of
from crawlproj.common.text import short_hash
from crawlproj.content.document import EXTRACTOR_VERSION, Document
from crawlproj.content.filters import ContentFilter
from crawlproj.content.template import Template
from crawlproj.store.database import Database
from crawlproj.store.visits import PackedFrames


def frame_reading_of(
    url: str, content_type: str | None, content_filter: ContentFilter, template: Template
) -> str:
    """The key for all that decides a page's frame, besides the body."""
    return short_hash(
        f"{reading_of(url, content_type, content_filter)} {template.fingerprint} {EXTRACTOR_VERSION}"
    )


def add_frames(db: Database, frames: Sequence[PackedFrames]) -> None:
    db.run_for_each(
        """INSERT INTO frames (digest, reading, old_digest, exported_as, old_zstd, new_zstd)
        SELECT digest, :reading, :old_digest, CASE WHEN :are_exported_alike THEN coalesce(
            (SELECT exported_as FROM frames WHERE digest = :old_digest AND reading = :reading), :old_digest
        ) ELSE digest END, :old_zstd, :new_zstd FROM bodies WHERE digest = :digest
        ON CONFLICT (digest, reading) DO UPDATE SET old_digest = excluded.old_digest,
            exported_as = excluded.exported_as, old_zstd = excluded.old_zstd, new_zstd = excluded.new_zstd""",
        [each._asdict() for each in frames],
    )


def stored_frames(db: Database, page: StoredPage, template: Template, old_digest: str) -> list[Document]:
    """The old and the new frame, if a crawl found that the page's content is that of the old body."""
    query = "SELECT {} FROM frames WHERE digest = :digest AND reading = :reading AND old_digest = :old"
    key = _key_of(page, template)
    packed = [db.value(query.format(column), old=old_digest, **key) for column in ("old_zstd", "new_zstd")]
    return list(map(Document.unpacked, packed)) if all(packed) else []


def exported_as(db: Database, page: StoredPage, template: Template) -> str:
    """The digest of the earliest body that is known to give the same export as this one."""
    query = "SELECT exported_as FROM frames WHERE digest = :digest AND reading = :reading"
    return db.value(query, **_key_of(page, template)) or page.snapshot.digest


def _key_of(page: StoredPage, template: Template) -> dict[str, str]:
    url, snapshot, content_filter = page
    return {
        "digest": snapshot.digest,
        "reading": frame_reading_of(url, snapshot.content_type, content_filter, template),
    }
