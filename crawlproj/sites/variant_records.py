"""The SQL for the records of variants, and for taking barren variants out of the frontier."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crawlproj.common.text import short_hash
from crawlproj.sites.variants import VariantRecord, is_listed, pattern_of
from crawlproj.store.database import Database, batch
from crawlproj.store.urls import IDS_OF_URLS
from crawlproj.store.visits import Visit


class _Row(NamedTuple):
    pattern: str
    record: str


class _Found(NamedTuple):
    url: str
    first_referrer: str | None


def record_yields(db: Database, visits: Sequence[Visit]) -> None:
    by_site = defaultdict(list)
    for visit in visits:
        if visit.variant_yield:
            by_site[visit.variant_yield.site_id].append((visit.url, visit.variant_yield))
    for site_id, yields in by_site.items():
        records = _records(db, site_id, (url for url, _ in yields))
        for url, found in yields:
            records.setdefault(_key(url), VariantRecord()).add(url, found)
        db.run(
            f"""INSERT INTO variants (site_id, pattern, record)
            SELECT :site, pattern, record FROM {batch("rows", "pattern", "record")} AS given WHERE true
            ON CONFLICT (site_id, pattern) DO UPDATE SET record = excluded.record""",
            site=site_id,
            rows=[(key, record.to_json()) for key, record in records.items()],
        )


def leave_out_barren(db: Database, site_id: int, unvisited: list[str]) -> list[str]:
    """Takes the barren variants among these URLs out of a site's frontier, and returns them.

    What the user, a sitemap or a plain page names stays. A link may offer the others again.
    """
    variants = [url for url in unvisited if pattern_of(url)]
    records = _records(db, site_id, variants) if variants else {}
    barren = [url for url in variants if _key(url) in records and records[_key(url)].leaves_out(url)]
    if not barren:
        return []
    found = db.rows(
        _Found,
        f"""SELECT url, (SELECT source.url FROM urls AS source
            WHERE source.url_id = (SELECT min(source_id) FROM links WHERE target_id = urls.url_id))
        FROM urls WHERE url IN {batch("urls", "url")}
        AND NOT EXISTS (SELECT 1 FROM starts WHERE url_id = urls.url_id AND site_id = :site)
        AND NOT EXISTS (
            SELECT 1 FROM hints WHERE url_id = urls.url_id AND site_id = :site AND sitemap_id > 0)""",
        urls=barren,
        site=site_id,
    )
    barren = [url for url, referrer in found if not (referrer and is_listed(url, referrer))]
    db.run(
        f"""DELETE FROM site_urls
        WHERE site_id = :site AND url_id IN {IDS_OF_URLS}""",
        urls=barren,
        site=site_id,
    )
    return barren


def _records(db: Database, site_id: int, urls: Iterable[str]) -> dict[str, VariantRecord]:
    rows = db.rows(
        _Row,
        f"SELECT pattern, record FROM variants WHERE site_id = :site AND pattern IN {batch('keys', 'key')}",
        site=site_id,
        keys=list(set(map(_key, urls))),
    )
    return {row.pattern: VariantRecord.from_json(row.record) for row in rows}


def _key(url: str) -> str:
    return short_hash(pattern_of(url) or url)
