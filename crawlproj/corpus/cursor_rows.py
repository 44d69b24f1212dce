"""The rows of `export --cursor`: the upserts and deletes that bring a reader in step with a full export."""

from collections.abc import Iterator

from crawlproj.common.text import json_text, short_hash
from crawlproj.corpus.replicas import Holding, Replica, Update
from crawlproj.corpus.rows import FilePaths, Row, page_row, section_rows

_WHOLE_PAGE = ""


def lacking_rows(replica: Replica) -> Iterator[Row]:
    """What a reader lacks. Each row is noted before it is given, so that it comes again after a kill."""
    paths, urls = FilePaths(replica.db, replica.site_id), replica.logged_urls()
    for updates in replica.updates(urls, () if replica.form.section_size else paths.rivals_of(urls)):
        found = [_difference(update, _rows_of(update, replica, paths)) for update in updates]
        replica.commit([holding for holding, _ in found])
        for _, rows in found:
            yield from rows


def _rows_of(update: Update, replica: Replica, paths: FilePaths) -> dict[str, Row]:
    if not update.converted:
        return {}
    if size := replica.form.section_size:
        return {str(row["id"]): row for row in section_rows(update.converted, size)}
    return {_WHOLE_PAGE: page_row(update.converted, paths)}


def _difference(update: Update, rows: dict[str, Row]) -> tuple[Holding, list[Row]]:
    """What the reader will hold of a page, and the rows that it needs for that."""
    held, unconfirmed = update.held, update.held.unconfirmed or []
    hashes = {name: short_hash(json_text(row)) for name, row in rows.items()}
    gone = [name for name in dict.fromkeys([*held.parts, *unconfirmed]) if name not in rows]
    new = [name for name in rows if name in unconfirmed or held.parts.get(name) != hashes[name]]
    deletes: list[Row] = [
        {"op": "delete", **({"id": name} if name else {}), "url": held.url} for name in gone
    ]
    upserts = [{"op": "upsert", **rows[name]} for name in new]
    return update.holding(hashes, gone + new or None), [*deletes, *upserts]
