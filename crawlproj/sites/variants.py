"""Rules for variants: URLs of one path that differ in their query or in a date, and may never end.

Filters, sort orders and calendars stop bringing anything new, and are then left out. Pagination and `?id=`
pages keep bringing it, and are crawled to their end.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import orjson

from crawlproj.common.text import json_text
from crawlproj.content.features import DATE_IN_PATH, parameters_of
from crawlproj.content.noise import NAMING_PARAMETER
from crawlproj.store.visits import VariantYield

_BARREN_IN_A_ROW = 25
_MOST_CREDIT = 200
_TRIES_OF_A_NAME = 3
# A token never repeats, so there is no end to wait for.
_WEIGHT_OF_A_TOKEN = 9
_MOST_SETS = 500
_MOST_SIGNATURES = 200
_MOST_FEATURES = 300_000
_NEW_IN_A_ROW_TO_SAMPLE, _SAMPLE_ONE_IN = 50, 5
_TOKEN = re.compile(r"(?=.*\d)[\w.-]{6,}")
_NAMES_A_THING = re.compile(
    rf"{NAMING_PARAMETER.pattern}|.*(?:date|day|month|title)|topic|thread|post|board", re.I
)


def pattern_of(url: str) -> str | None:
    """What a URL's variants share, such as `https://example.org/teas?*`. None: it has no variants."""
    path, mark, _ = url.partition("?")
    pattern = DATE_IN_PATH.sub("*", path) + "?*" * bool(mark)
    return None if pattern == url and not mark else pattern


def is_listed(url: str, referrer: str) -> bool:
    """Whether a URL comes from a plain page, and not from varying another variant. Such URLs have an end."""
    own, others = _names_of(url), _names_of(referrer)
    is_sibling = pattern_of(url) == pattern_of(referrer) and not (others and set(own).isdisjoint(others))
    return len(others) <= 1 and set(own).isdisjoint(others) and not (is_sibling or _has_token(url))


class _Count(NamedTuple):
    barren_in_a_row: int = 0
    new: int = 0
    visits: int = 0

    def after(self, *, is_new: bool, weight: int) -> "_Count":
        return _Count(0 if is_new else self.barren_in_a_row + weight, self.new + is_new, self.visits + 1)


@dataclass
class VariantRecord:
    """How the variants of one pattern have done: by the set of their parameters' names, and by each name."""

    sets: dict[str, _Count] = field(default_factory=dict)
    names: dict[str, _Count] = field(default_factory=dict)
    signatures: list[int] = field(default_factory=list)

    def add(self, url: str, found: VariantYield) -> None:
        is_new = found.is_new and found.signature not in self.signatures
        names = _names_of(url)
        for counts, keys, weight in (
            (self.sets, ["&".join(names)], _WEIGHT_OF_A_TOKEN if _has_token(url) else 1),
            (self.names, names, 1),
        ):
            for key in keys:
                # The last that were used come last, and stay.
                counts[key] = counts.pop(key, _Count()).after(is_new=is_new, weight=weight)
            for key in list(counts)[:-_MOST_SETS]:
                del counts[key]
        if found.signature not in self.signatures:
            self.signatures = [*self.signatures[1 - _MOST_SIGNATURES :], found.signature]

    def leaves_out(self, url: str) -> bool:
        names = _names_of(url)
        own = self.sets.get("&".join(names), _Count())
        if own.barren_in_a_row >= _BARREN_IN_A_ROW + min(own.new, _MOST_CREDIT):
            return True
        # Filters combine into more sets than could ever be tried, so a set is judged by its names.
        if len(names) < 2 or 2 * own.new > own.visits:
            return False
        counts = [self.names.get(name, _Count()) for name in names]
        is_tried = all(each.visits >= _TRIES_OF_A_NAME for each in counts)
        return is_tried and any(each.barren_in_a_row >= _BARREN_IN_A_ROW for each in counts)

    def to_json(self) -> str:
        return json_text([self.sets, self.names, self.signatures])

    @classmethod
    def from_json(cls, text: str) -> Self:
        sets, names, signatures = orjson.loads(text)
        sets, names = ({key: _Count(*count) for key, count in each.items()} for each in (sets, names))
        return cls(sets, names, signatures)


class SeenFeatures:
    """The words, lines and links that each pattern's variants have shown one process."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._new_in_a_row: Counter[tuple[object, ...]] = Counter()

    def is_worth_a_look(self, url: str) -> bool:
        """Variants that keep bringing something new are only sampled, as looking takes time."""
        key = pattern_of(url), *_names_of(url)
        if self._new_in_a_row[key] < _NEW_IN_A_ROW_TO_SAMPLE:
            return True
        self._new_in_a_row[key] += 1
        return self._new_in_a_row[key] % _SAMPLE_ONE_IN == 0

    def add(self, url: str, features: list[int]) -> bool:
        """Notes a variant's features, and says whether any is new."""
        pattern = pattern_of(url)
        new = {hash((pattern, feature)) for feature in features} - self._seen
        # Forgetting errs on the side of crawling.
        if len(self._seen) > _MOST_FEATURES or len(self._new_in_a_row) > _MOST_FEATURES // 10:
            self._seen.clear()
            self._new_in_a_row.clear()
        self._seen |= new
        key = pattern, *_names_of(url)
        self._new_in_a_row[key] = self._new_in_a_row[key] + 1 if new else 0
        return bool(new)


def _has_token(url: str) -> bool:
    return any(
        _TOKEN.fullmatch(value) and not _NAMES_A_THING.fullmatch(name) for name, value in parameters_of(url)
    )


def _names_of(url: str) -> list[str]:
    return sorted({name[:40] for name, _ in parameters_of(url)})
