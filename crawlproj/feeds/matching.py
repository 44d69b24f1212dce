"""Matches a feed's entries with the known ones. No one field is reliable, so the surest go first."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from crawlproj.common.urls import identity

_MOST_BACKDATED = 10


class Traits(NamedTuple):
    """The fields by which an entry is recognised. Each is None where the feed does not give it."""

    guid: str | None
    link_key: str | None
    title: str | None
    published: float | None
    content: str | None
    """A digest of its text."""


def link_key_of(link: str | None) -> str | None:
    """A link, without what changes when a site moves to `https` or `www.`, or tracks its readers."""
    if not link:
        return None
    address, mark, fragment = link.partition("#")
    plain = (identity(address) or address).partition("://")[2].removeprefix("www.").removesuffix("/")
    return plain + mark + fragment


def match_entries(known: Sequence[Traits], listed: Sequence[Traits]) -> dict[int, int]:
    """Maps the index of each listed entry that is not new to its index among the known ones."""
    return _Matching(known, listed).pairs


def oldest_first(listed: Sequence[Traits], new: list[int]) -> list[int]:
    """Orders new entries by date, or else from the feed's end; unless that is where it adds them."""
    adds_at_the_end = 0 < len(new) < len(listed) and new[0] == len(listed) - len(new)
    ordered = new if adds_at_the_end else new[::-1]
    if all(listed[index].published is not None for index in new):
        return sorted(ordered, key=lambda index: listed[index].published or 0)
    return ordered


def backlog(listed: Sequence[Traits], new: list[int], oldest_known: float | None) -> set[int]:
    """The new entries that are no news, because the feed has only begun to list its archive."""
    last_known = max(set(range(len(listed))).difference(new), default=len(listed))

    def is_older(index: int) -> bool:
        published = listed[index].published
        return index > last_known if published is None or oldest_known is None else published < oldest_known

    older = set(filter(is_older, new))
    return older if len(older) > _MOST_BACKDATED else set()


def _same(one: object, other: object) -> bool:
    return one is not None and one == other


def _differ(one: object, other: object) -> bool:
    return one is not None and other is not None and one != other


def _share_more_than_an_id(old: Traits, new: Traits) -> bool:
    return any(map(_same, old[1:], new[1:]))


def _title_and_path(entry: Traits) -> Hashable:
    return entry.title and (entry.title, (entry.link_key or "").partition("?")[0].partition("/")[2])


def _could_be_one_text(old: Traits, new: Traits) -> bool:
    return _same(old.published, new.published) or (
        _same(old.content, new.content) and not _differ(old.published, new.published)
    )


class _Matching:
    """Pairs listed entries with known ones, in passes. Each entry is paired at most once."""

    def __init__(self, known: Sequence[Traits], listed: Sequence[Traits]) -> None:
        self.pairs: dict[int, int] = {}
        self._known, self._listed = known, listed
        self._pair(lambda each: each, only_unique=False)
        self._assess_ids()
        self._pair(lambda each: each[1:] if any(each[1:]) else None, only_unique=self._ids_are_stable)
        self._pair(lambda each: each.guid, _share_more_than_an_id)
        self._pair(lambda each: each[:3] if each.guid else None)
        self._pair(lambda each: each.published and each[1:4])
        self._assess_ids()
        self._pair(
            lambda each: each.content and (each.link_key, each.title, each.content), self._is_same_entry
        )
        self._pair(lambda each: (each.link_key, each.title) if each.title else None, self._is_same_entry)
        self._assess_ids()
        self._pair(lambda each: each.link_key, self._is_an_edit)
        self._pair(lambda each: each.title or each.content, _could_be_one_text)
        self._pair(lambda each: each.guid, self._id_decides)
        if not self.pairs:
            self._pair_after_a_move()

    def _assess_ids(self) -> None:
        ids = [(self._known[old].guid, self._listed[new].guid) for new, old in self.pairs.items()]
        self._ids_change = any(_differ(*pair) for pair in ids)
        self._ids_are_stable = not self._ids_change and any(_same(*pair) for pair in ids)

    def _is_same_entry(self, old: Traits, new: Traits) -> bool:
        """Whether two entries with one title and link are the same. A daily report repeats both."""
        looks_new = _differ(old.guid, new.guid) and _differ(old.published, new.published)
        return self._ids_change or not (
            looks_new and (self._ids_are_stable or _differ(old.content, new.content))
        )

    def _is_an_edit(self, old: Traits, new: Traits) -> bool:
        """Whether two entries with one link and different titles are the same."""
        if _same(old.published, new.published) or _same(old.content, new.content):
            return True
        has_its_own_id = _differ(old.guid, new.guid) and not self._ids_change
        return not (has_its_own_id or _differ(old.published, new.published))

    def _id_decides(self, old: Traits, new: Traits) -> bool:
        return not (self._ids_change or _differ(old.published, new.published))

    def _pair_after_a_move(self) -> None:
        """Pairs by title and path, for a feed whose links and ids are all new. It takes two pairs."""
        self._pair(_title_and_path, lambda old, new: not _differ(old.published, new.published))
        if len(self.pairs) < 2:
            self.pairs.clear()

    def _pair(
        self,
        key_of: Callable[[Traits], Hashable],
        accepts: Callable[[Traits, Traits], bool] = lambda *_: True,
        *,
        only_unique: bool = True,
    ) -> None:
        old_keys, new_keys = list(map(key_of, self._known)), list(map(key_of, self._listed))
        old_counts, new_counts, taken = Counter(old_keys), Counter(new_keys), set(self.pairs.values())
        free: dict[Hashable, list[int]] = {}
        for old, key in enumerate(old_keys):
            if key and old not in taken and not (only_unique and max(old_counts[key], new_counts[key]) > 1):
                free.setdefault(key, []).append(old)
        for new, key in enumerate(new_keys):
            if (
                new not in self.pairs
                and free.get(key)
                and accepts(self._known[free[key][-1]], self._listed[new])
            ):
                self.pairs[new] = free[key].pop()
