"""The file of `--cache`: the links that worked recently, and those that were broken at the last run."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from crawlproj.common.files import replacing
from crawlproj.common.text import short_hash
from crawlproj.errors import OutputError, UsageError

_FIRST_LINE = b"crawlproj linkcheck cache 1"


@dataclass
class LinkCache:
    """What one check hands to the next. It holds hashes, as a URL may hold a token."""

    working: dict[str, float] = field(default_factory=dict)
    """When each was asked."""
    broken: set[str] = field(default_factory=set)
    was_damaged: bool = False

    def works(self, link: str) -> bool:
        return bool(self.working) and short_hash(link) in self.working

    def was_broken(self, key: str) -> bool:
        return short_hash(key) in self.broken

    def note_working(self, links: Iterable[str], now: float) -> None:
        self.working |= dict.fromkeys(map(short_hash, links), now)

    def forget_working(self, links: Iterable[str]) -> None:
        for link in links:
            self.working.pop(short_hash(link), None)

    def set_broken(self, keys: Iterable[str]) -> None:
        self.broken = set(map(short_hash, keys))


def read_cache(path: Path, now: float, max_age: float) -> LinkCache:
    """Raises UsageError for a file that is something else, which writing the cache would destroy."""
    try:
        with path.open("rb") as file:
            start = file.read(len(_FIRST_LINE))
            if not _FIRST_LINE.startswith(start):
                raise UsageError(f"{path} is no cache of linkcheck, and is left as it is: name another file")
            text = file.read()
    except FileNotFoundError:
        return LinkCache()
    except OSError as error:
        raise UsageError(f"cannot read the cache {path}: {error.strerror}") from None
    try:
        stored = orjson.loads(text)
        recent = {link: time for link, time in stored["working"].items() if 0 <= now - time < max_age}
        return LinkCache(recent, set(map(str, stored["broken"])))
    except (ValueError, LookupError, TypeError, AttributeError):
        return LinkCache(was_damaged=bool(start))


def write_cache(path: Path, cache: LinkCache) -> None:
    text = orjson.dumps({"working": cache.working, "broken": sorted(cache.broken)})
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(b"%s\n%s\n" % (_FIRST_LINE, text))
    except OSError as error:
        raise OutputError(f"cannot write the cache {path}: {error.strerror}") from None
