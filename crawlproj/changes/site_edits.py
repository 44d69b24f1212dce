"""The rules for edits that are the site's and no page's: which they are, and when they are no longer told."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from crawlproj.changes.edits import Edit
from crawlproj.content.noise import figures_in, has_date
from crawlproj.content.template_learning import FEWEST_PAGES
from crawlproj.sites.templates import RUNS_UNTIL_VOLATILE, EditHistory, Streak

Value = TypeVar("Value")

_MOST_REMEMBERED = 1000
_MOST_SHOWN = 500
_MOST_KEYS = 20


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
class _Differences:
    """How a place has differed in this run."""

    keys: set[str] = field(default_factory=set)
    figures: set[int] = field(default_factory=set)


class SiteEdits:
    """One run's edits on one origin. Show it all findings with `count`, and then again with `note`."""

    def __init__(self, history: EditHistory) -> None:
        self.history = history
        self.pages = 0
        """How many the origin has."""
        self.told_pages: set[int] = set()
        self._pages_with: Counter[str] = Counter()
        """By key, and by place."""
        self._counted: set[tuple[str, str]] = set()
        self._groups: dict[tuple[str, ...], _Group] = {}
        self._differences: defaultdict[str, _Differences] = defaultdict(_Differences)
        self._unshown = 0

    def count(
        self, url: str, content: Sequence[Edit], frame: Sequence[Edit], *, has_other_findings: bool
    ) -> None:
        names = {key for edit in content for key in edit.keys} | {edit.place for edit in (*content, *frame)}
        if has_other_findings:
            names = {name for name in names if (url, name) not in self._counted}
            self._counted |= {(url, name) for name in names}
        self._pages_with.update(names)

    def note(self, url: str, content: Sequence[Edit], frame: Sequence[Edit], last_seen: float) -> list[Edit]:
        """Takes the site's share of a page's edits, and returns those that are the page's own."""
        own = [edit for edit in content if not self._is_made_alike(edit, last_seen)]
        frame = [edit for edit in frame if not (own and self._marks_a_revision(edit))]
        told = [edit for edit in frame if not self._is_volatile(url, edit, may_be_words=True)]
        alike = (edit for edit in content if edit not in own)
        told += [
            edit
            for edit in alike
            if not (_is_of_dates(edit) and self._is_volatile(url, edit, may_be_words=False))
        ]
        if told:
            self.told_pages.add(hash(url))
        for key, edit in {self._group_key(edit): edit for edit in told}.items():
            if key in self._groups or len(self._groups) < _MOST_SHOWN:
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
        alike = {key: started_at for key, pages in self._pages_with.items() if self._is_most(pages)}
        # A date that did not move between two runs on one day is still a date.
        streaks = {
            name: each for name, each in self.history.streaks.items() if each.is_volatile and each.figures
        }
        for name, found in self._differences.items():
            before = self.history.streaks.get(name, Streak(0, [], []))
            # Runs that each reach some pages meet one edit again and again.
            runs = min(before.runs + (not found.keys <= set(before.keys)), RUNS_UNTIL_VOLATILE)
            streaks[name] = Streak(runs, sorted(found.figures.union(before.figures)), sorted(found.keys))
        return EditHistory(_newest(self.history.alike | alike), _newest(streaks))

    def _is_made_alike(self, edit: Edit, last_seen: float) -> bool:
        """Whether most pages got this edit: in this run, or in one since this page was last seen."""
        return bool(edit.keys) and all(
            self._is_most(self._pages_with[key]) or self.history.alike.get(key, 0) > last_seen
            for key in edit.keys
        )

    def _marks_a_revision(self, edit: Edit) -> bool:
        """Whether only figures differ, and not on most pages, as in an edited page's permanent link."""
        return bool(edit.figures) and not self._is_most(self._pages_with[edit.place])

    def _is_most(self, pages: int) -> bool:
        return pages >= FEWEST_PAGES and 2 * pages > self.pages

    def _is_volatile(self, url: str, edit: Edit, *, may_be_words: bool) -> bool:
        """Notes an edit, and says whether its like is no longer told.

        Figures are followed line by line, so that a date does not hide the phone number beside it. Words are
        followed by their place, and only on many pages: notices on single ones are no ticker.
        """
        is_widespread = self._pages_with[edit.place] >= min(FEWEST_PAGES, self.pages)
        line = f"{edit.place}: {edit.shape}"
        names = [line if is_widespread else f"{line} on {url}"]
        names += [edit.place] if edit.figures is None and is_widespread and may_be_words else []
        for found in map(self._differences.__getitem__, names):
            found.keys.update(edit.keys[: max(0, _MOST_KEYS - len(found.keys))])
            found.figures.update(edit.figures or ())
        if edit.figures is None:
            streak = self.history.streaks.get(edit.place)
            return bool(streak and streak.is_volatile and is_widespread)
        streaks = filter(None, map(self.history.streaks.get, (line, names[0])))
        return any(each.is_volatile and set(edit.figures) <= set(each.figures) for each in streaks)

    def _group_key(self, edit: Edit) -> tuple[str, ...]:
        """A timer gives each page other figures, and is one edit all the same."""
        is_timer = edit.figures and edit.place and self._is_most(self._pages_with[edit.place])
        return (edit.place, edit.shape) if is_timer else tuple(edit.keys)


def _is_of_dates(edit: Edit) -> bool:
    """Whether only dates differ. In the content, nothing else may go untold."""
    figures = figures_in(" ".join(edit.added))
    return bool(edit.figures) and all(
        at < len(figures) and has_date(figures[at]) for at in edit.figures or ()
    )


def _newest(entries: dict[str, Value]) -> dict[str, Value]:
    return dict(list(entries.items())[-_MOST_REMEMBERED:])
