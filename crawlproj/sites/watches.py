"""Watches. A watch is the options that hold for one page: those of its row in a list, or else the site's."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

from crawlproj.common.text import short_hash
from crawlproj.content.conditions import Condition
from crawlproj.content.filters import ContentFilter
from crawlproj.sites.options import SITE_OPTIONS, SiteOptions


class Watch(NamedTuple):
    """How often a page is checked, what counts on it, and who hears what."""

    name: str | None
    """A row's own. It takes none from its list."""
    max_age: float | None
    filter: ContentFilter
    conditions: tuple[Condition, ...]
    target_key: str | None
    """Stands for a row's own `notify`, which is kept only with the subscribers."""

    @classmethod
    def of(cls, options: SiteOptions, row: Mapping[str, str | None]) -> Self:
        """The watch of a stored row. An empty row gives the site's own."""
        max_age, alert_if = row.get("max_age"), row.get("alert_if")
        return cls(
            SITE_OPTIONS["name"].parse(row.get("name") or "") or None,
            _parsed("max_age", max_age) if max_age else options.max_age,
            ContentFilter(*map(row.get, ContentFilter._fields)).over(options.filter),
            _parsed("alert_if", alert_if) if alert_if else options.alert_if,
            row.get("notify"),
        )

    @property
    def key(self) -> str:
        """A hash of what its alerts' state depends on."""
        return short_hash(repr((*self.filter, *map(str, self.conditions))))

    @property
    def reads_number(self) -> bool:
        return any(each.number is not None for each in self.conditions)


@lru_cache(maxsize=1024)
def _parsed(name: str, text: str) -> Any:
    """Most rows of a long list repeat a few values."""
    return SITE_OPTIONS[name].parse(text)
