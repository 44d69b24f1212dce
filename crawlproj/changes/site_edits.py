"""The rules for edits that are the site's and no page's: which they are, and when they are no longer told."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from crawlproj.changes.edits import NEW_LAYOUT, Edit
from crawlproj.content.noise import without_figures
from crawlproj.content.template_learning import FEWEST_PAGES
from crawlproj.sites.templates import RUNS_UNTIL_VOLATILE, EditHistory, Streak

Value = TypeVar("Value")

_MOST_REMEMBERED = 1000
_MOST_SHOWN = 500


class ShownEdit(NamedTuple):
    """An edit in the diff of a `template` change."""

    url: str
    pages: int
    removed: list[str]
    added: list[str]
    excerpt: str


@dataclass
class _Group:
    """Edits that are told as one, with the first of them as the example."""

    url: str
    edit: Edit
    pages: int = 0


@dataclass
class SiteEdits:
    """One run's edits on one origin. Show it all pages with `count`, and then again with `note`."""

    history: EditHistory
    pages: int
    """How many the origin has."""
    told_pages: int = 0
    _pages_with_key: Counter[str] = field(default_factory=Counter)
    _pages_with_place: Counter[str] = field(default_factory=Counter)
    _groups: dict[tuple[object, ...], _Group] = field(default_factory=dict)
    _edited_places: defaultdict[str, set[bool]] = field(default_factory=lambda: defaultdict(set))
    _unshown: int = 0

    def count(self, content: Sequence[Edit], frame: Sequence[Edit]) -> None:
        self._pages_with_key.update({key for edit in content for key in edit.keys})
        self._pages_with_place.update({edit.place for edit in (*content, *frame)})

    def note(self, url: str, content: Sequence[Edit], frame: Sequence[Edit], last_seen: float) -> list[Edit]:
        """Takes the site's share of a page's edits, and returns those that are the page's own."""
        own = [edit for edit in content if not self._is_made_alike(edit, last_seen)]
        of_site = [*frame, *(edit for edit in content if edit not in own)]
        told = [edit for edit in of_site if self._is_told(url, edit)]
        self.told_pages += bool(told)
        for edit in {self._group_key(edit): edit for edit in reversed(told)}.values():
            if (key := self._group_key(edit)) in self._groups or len(self._groups) < _MOST_SHOWN:
                self._groups.setdefault(key, _Group(url, edit)).pages += 1
            else:
                self._unshown += 1
        return own

    def shown(self) -> list[ShownEdit]:
        """The edits to tell, the commonest first."""
        groups = sorted(self._groups.values(), key=lambda group: -group.pages)
        shown = [
            ShownEdit(each.url, each.pages, each.edit.removed, each.edit.added, each.edit.excerpt)
            for each in groups
        ]
        more = ShownEdit("", self._unshown, [], [], f"and {self._unshown:,} more edits")
        return shown + [more] * bool(self._unshown)

    def history_after(self, started_at: float) -> EditHistory:
        """The history with this run in it."""
        alike = {key: started_at for key, pages in self._pages_with_key.items() if self._is_most(pages)}
        # A date that did not move between two runs on one day is still a date.
        streaks = {
            place: each
            for place, each in self.history.streaks.items()
            if each.is_volatile and each.is_of_figures
        }
        for place, kinds in self._edited_places.items():
            before = self.history.streaks.get(place, Streak(0, False))
            is_of_figures = all(kinds) or (before.is_volatile and before.is_of_figures)
            streaks[place] = Streak(min(before.runs + 1, RUNS_UNTIL_VOLATILE), is_of_figures)
        return EditHistory(_newest(self.history.alike | alike), _newest(streaks))

    def _is_made_alike(self, edit: Edit, last_seen: float) -> bool:
        """Whether most pages got this edit: in this run, or in one since this page was last seen."""
        return bool(edit.keys) and all(
            self._is_most(self._pages_with_key[key]) or self.history.alike.get(key, 0) > last_seen
            for key in edit.keys
        )

    def _is_most(self, pages: int) -> bool:
        return pages >= FEWEST_PAGES and 2 * pages > self.pages

    def _is_told(self, url: str, edit: Edit) -> bool:
        is_widespread = self._pages_with_place[edit.place] >= min(FEWEST_PAGES, self.pages)
        if edit == NEW_LAYOUT and not is_widespread:
            return True
        # Notices on one page after another are not one place that keeps changing.
        place = edit.place if is_widespread else f"{edit.place} on {url}"
        self._edited_places[place].add(edit.is_of_figures)
        streaks = (self.history.streaks.get(each) for each in (place, edit.place))
        return not any(
            each and each.is_volatile and each.is_of_figures <= edit.is_of_figures for each in streaks
        )

    def _group_key(self, edit: Edit) -> tuple[object, ...]:
        """A timer gives each page other figures, and is one edit all the same."""
        if edit.is_of_figures and self._is_most(self._pages_with_place[edit.place]):
            return edit.place, *map(without_figures, edit.added)
        return tuple(edit.keys)


def _newest(entries: dict[str, Value]) -> dict[str, Value]:
    return dict(list(entries.items())[-_MOST_REMEMBERED:])
