"""Rules for results: when two are the same one, when they differ, and when one is gone."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from decimal import Decimal
from hashlib import sha256
from pathlib import PurePath
from typing import Any, NamedTuple

import orjson
from itemadapter import ItemAdapter, is_item

from crawlproj.changes.bad_days import FEWEST_PAGES

_MEDIA_FIELDS = {"url", "path", "checksum", "status"}
_FEWEST_TO_HOLD = 3


class ResultHashes(NamedTuple):
    """Two hashes of a result: of what identifies it, and of its content."""

    identity: str
    digest: str
    """Of the content that counts."""


@dataclass(frozen=True, slots=True)
class ResultIdentity:
    """A spider's `result_key` and `result_ignore`. Its methods raise TypeError for what JSON cannot hold."""

    key: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()

    def hashes_of(self, result: object) -> ResultHashes:
        return ResultHashes(self.identity_of(result), self.digest_of(result))

    def identity_of(self, result: object) -> str:
        """A result without any of the key's fields is known by its content."""
        key = list(map(fields_of(result).get, self.key))
        return _digest(key) if any(part not in (None, "") for part in key) else self.digest_of(result)

    def digest_of(self, result: object) -> str:
        return _digest(self._counted(result))

    def differences(self, old: object, new: object) -> dict[str, dict[str, object]]:
        before, after = self._counted(old), self._counted(new)
        return {
            name: {"old": before.get(name), "new": after.get(name)}
            for name in after | before
            if (name in before, _digest(before.get(name))) != (name in after, _digest(after.get(name)))
        }

    def _counted(self, result: object) -> dict[str, Any]:
        return {
            name: _settled(value) for name, value in fields_of(result).items() if name not in self.ignored
        }


def fields_of(result: object) -> Mapping[str, Any]:
    """A result as a mapping. A chain may save a bare text, which becomes the field `value`."""
    return result if isinstance(result, Mapping) else {"value": result}


def is_empty(result: object) -> bool:
    return result is None or (isinstance(result, str | list | Mapping) and not result)


def json_of(value: object, option: int = 0) -> bytes:
    """The value as JSON. Raises TypeError."""
    return orjson.dumps(value, default=_plain, option=option | orjson.OPT_NON_STR_KEYS)


def _settled(value: object) -> object:
    """A media pipeline's list of files, with the status that each has from its second run on."""
    if not isinstance(value, list):
        return value
    return [
        each | {"status": "uptodate"} if isinstance(each, dict) and each.keys() >= _MEDIA_FIELDS else each
        for each in value
    ]


def _digest(value: object) -> str:
    return sha256(json_of(value, orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def _plain(value: object) -> object:
    if isinstance(value, Decimal | PurePath):
        return str(value)
    if isinstance(value, Set):
        # A set's own order differs from run to run.
        return sorted(value, key=json_of)
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if is_item(value):
        return dict(ItemAdapter(value))
    raise TypeError


def is_bad_day(*, missing: int, seen: int) -> bool:
    """Whether too many results went at once to be believed: all of several, or most of many."""
    return (not seen and missing >= _FEWEST_TO_HOLD) or (missing > seen and missing + seen >= FEWEST_PAGES)


class PageCoverage:
    """The pages that a run has read in full. A result that such a page no longer gave is gone.

    A page is known by its request's fingerprint, as an API gives many under one URL.
    """

    def __init__(self) -> None:
        self._completed: set[bytes] = set()
        self._in_doubt: set[bytes] = set()
        self._unanswered: dict[bytes, bytes | None] = {}
        self._moves: dict[bytes, bytes] = {}
        self._previous: dict[bytes, bytes] = {}
        self.empty: set[bytes] = set()
        """The pages whose callback yielded nothing at all, as it would for a block page."""

    def completed(self, page: bytes, previous: bytes | None = None) -> None:
        """Notes that a page's callback ran to its end, or that the page is gone."""
        self._completed.add(page)
        if previous:
            self._previous[page] = previous

    def moved(self, page: bytes, target: bytes) -> None:
        self._moves[page] = target

    def answered(self, page: bytes) -> None:
        self._unanswered.pop(page, None)

    def unanswered(self, page: bytes, previous: bytes | None) -> None:
        """Notes a failed page. Results of the `previous` page of a series may have moved onto it."""
        self._unanswered[page] = previous

    def doubt(self, *pages: bytes | None) -> None:
        self._in_doubt.update(filter(None, pages))

    def has_met(self, page: bytes) -> bool:
        return any(page in pages for pages in (self._completed, self._in_doubt, self._unanswered))

    def conclusive(self) -> set[bytes]:
        doubtful = self._in_doubt.union(self._unanswered, filter(None, self._unanswered.values()))
        # Where a list's first page links to all others, results may have moved from any of those.
        firsts = set(self._unanswered.values())
        doubtful.update(page for page, previous in self._previous.items() if previous in firsts)
        pages = self._completed - doubtful
        while followed := {page for page, to in self._moves.items() if to in pages} - pages - doubtful:
            pages |= followed
        return pages
