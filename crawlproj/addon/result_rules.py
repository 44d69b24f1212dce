"""When two results are the same one, and when they differ."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from decimal import Decimal
from hashlib import sha256
from pathlib import PurePath
from typing import Any, NamedTuple

import orjson
from itemadapter import ItemAdapter, is_item


class Marks(NamedTuple):
    identity: str
    digest: str
    """Of the content that counts."""


@dataclass(frozen=True, slots=True)
class Shape:
    """A spider's `result_key` and `result_ignore`."""

    key: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()

    def marks_of(self, result: object) -> Marks:
        """Raises TypeError, as do the next two."""
        return Marks(self.identity_of(result), self.digest_of(result))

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
        return {name: value for name, value in fields_of(result).items() if name not in self.ignored}


def fields_of(result: object) -> Mapping[str, Any]:
    """A chain may save a bare text."""
    return result if isinstance(result, Mapping) else {"value": result}


def is_empty(result: object) -> bool:
    return result is None or (isinstance(result, str | list | Mapping) and not result)


def json_of(value: object, option: int = 0) -> bytes:
    """Raises TypeError."""
    return orjson.dumps(value, default=_plain, option=option | orjson.OPT_NON_STR_KEYS)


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


class PageCoverage:
    """A page is a request's fingerprint: an API gives many under one URL."""

    def __init__(self) -> None:
        self._completed: set[bytes] = set()
        self._in_doubt: set[bytes] = set()
        self._unanswered: dict[bytes, bytes | None] = {}
        self._moves: dict[bytes, bytes] = {}

    def completed(self, page: bytes) -> None:
        """Its callback ran to the end, or the page is gone."""
        self._completed.add(page)

    def moved(self, page: bytes, target: bytes) -> None:
        self._moves[page] = target

    def answered(self, page: bytes) -> None:
        self._unanswered.pop(page, None)

    def unanswered(self, page: bytes, previous: bytes | None) -> None:
        """Results of the `previous` page of a series may have slipped onto this one."""
        self._unanswered[page] = previous

    def doubt(self, *pages: bytes | None) -> None:
        self._in_doubt.update(filter(None, pages))

    def conclusive(self) -> set[bytes]:
        doubtful = self._in_doubt.union(self._unanswered, filter(None, self._unanswered.values()))
        pages = self._completed - doubtful
        while followed := {page for page, to in self._moves.items() if to in pages} - pages - doubtful:
            pages |= followed
        return pages
