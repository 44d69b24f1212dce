from zlib import crc32

from crawlproj.common.http import parse_date
from crawlproj.common.times import DAY

_TRUST_VALIDATORS_FOR = 30 * DAY


def validator_headers(etag: str | None, last_modified: str | None) -> dict[str, bytes]:
    validators = {"If-None-Match": etag, "If-Modified-Since": last_modified}
    return {name: value.encode("latin-1") for name, value in validators.items() if value}


def usable_last_modified(header: str | None, fetched_at: float) -> str | None:
    """A date in the future would make the server answer 304 to every edit before it."""
    modified = parse_date(header)
    return header if modified is not None and modified <= fetched_at else None


def trusts_validators(url: str, downloaded_at: float, now: float) -> bool:
    """Validators can be stuck, so each page is downloaded in full about monthly, not all on one day."""
    spread = crc32(url.encode()) % 1000 / 1000
    return now - downloaded_at < _TRUST_VALIDATORS_FOR * (1 - spread / 5)
