"""The rules for which edits are worth an alert: those that meet a condition, and are no further flip."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from crawlproj.changes.alignment import gaps
from crawlproj.common.text import one_line
from crawlproj.common.times import DAY, HOUR
from crawlproj.content.conditions import Condition

FLIPS = "it flips between two versions, and further flips are not sent"
SETTLED = "it has stopped flipping"
NO_NUMBER = "no number is found, so alert_if cannot work; name the number with select"

_VISITS_OF_A_FLIP = 6
_LONGEST_MATCH = 80


def flip_window(max_age: float | None) -> float:
    """How long a version may last, and its end still be a flip. One that lasts longer was a real state."""
    return min(max(_VISITS_OF_A_FLIP * (max_age or DAY), HOUR), 3 * DAY)


@dataclass(slots=True)
class AlertState:
    """What is remembered of one page for one subscriber. Numbers are kept as text, which is exact."""

    has_read_number: bool = False
    number: str | None = None
    reference: str | None = None
    """What `moves` measures from: the number at its last alert, or else the first one."""
    former_content: str | None = None
    """A hash of the content before the last edit."""
    flips_until: float = 0
    has_told_flip: bool = False
    withheld_seq: int | None = None
    """The last edit, if it was not sent for being a flip."""
    withheld_reasons: list[str] = field(default_factory=list)
    shared_matches: list[str] = field(default_factory=list)
    """What edits of the whole site have been found to add or remove, since the page's own last edit."""

    def start_from(self, number: Decimal | None) -> None:
        """Notes the first number, which crosses nothing."""
        if not self.has_read_number:
            self.has_read_number = True
            self.number = self.reference = None if number is None else str(number)

    def reasons_for_number(self, conditions: Sequence[Condition], new: Decimal | None) -> list[str]:
        """Notes the page's next number, and says which conditions that meets."""
        old, reference = (None if each is None else Decimal(each) for each in (self.number, self.reference))
        self.number = None if new is None else str(new)
        if new is None:
            return [] if old is None else [f"{NO_NUMBER} (it was {old:f})"]
        self.reference = self.reference or self.number
        reasons = []
        for condition in conditions:
            before = reference if condition.verb == "moves" else old
            if condition.number is not None and condition.is_met(before, new):
                reasons.append(f"{condition} ({'no number' if before is None else f'{before:f}'} → {new:f})")
                if condition.verb == "moves":
                    self.reference = self.number
        return reasons

    def note_edit(self, old_content: str, new_content: str, time: float, window: float) -> bool:
        """Returns whether the edit is a flip: it soon undoes the one before."""
        is_flip = new_content == self.former_content and time <= self.flips_until
        self.former_content, self.flips_until = old_content, time + window
        self.has_told_flip &= is_flip
        self.withheld_seq, self.withheld_reasons, self.shared_matches = None, [], []
        return is_flip

    def reasons_for_flip(self, seq: int, reasons: list[str]) -> list[str] | None:
        """What to say of a flip that would be sent. None: the subscriber knows of the flipping."""
        if self.has_told_flip:
            self.withheld_seq, self.withheld_reasons = seq, reasons
            return None
        self.has_told_flip = True
        return [*reasons, FLIPS]

    def settle(self) -> list[str]:
        """What to say of the withheld edit, once the page has stayed that way."""
        reasons, self.withheld_seq, self.withheld_reasons = self.withheld_reasons, None, []
        return [*reasons, SETTLED]


def reasons_for_text(conditions: Sequence[Condition], old: list[str], new: list[str]) -> list[str]:
    """Says which of `added` and `removed` an edit of these lines meets. A search may run away."""
    passages = list(_passages(old, new))
    went, came = (Counter(line for each in passages for line in each[side]) for side in (0, 1))
    moved = {line for line in went if went[line] == came[line]}
    reasons = []
    for condition in (each for each in conditions if each.number is None):
        pattern = re.compile(condition.argument, re.I)
        sides = passages if condition.verb == "added" else [(after, before) for before, after in passages]
        if match := next((each for side in sides for each in _new_matches(pattern, *side, moved)), None):
            is_literal = match.casefold() == condition.argument.casefold()
            reasons.append(f"{condition}" + ("" if is_literal else f" ({one_line(match, _LONGEST_MATCH)})"))
    return reasons


def _passages(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Lines with those that replaced them. In pairs, one row's loss cannot hide the next row's gain."""
    for gap in gaps(old, new):
        before, after = old[gap.old_start : gap.old_end], new[gap.new_start : gap.new_end]
        if len(before) == len(after):
            yield from (([one], [other]) for one, other in zip(before, after, strict=True))
        else:
            yield before, after


def _new_matches(
    pattern: re.Pattern[str], before: list[str], after: list[str], moved: set[str]
) -> Iterator[str]:
    def matches(lines: list[str]) -> Iterator[str]:
        # A line that only moved is no news, unless it is a bare label, which now belongs to something else.
        found = ((line, match[0]) for line in lines for match in pattern.finditer(line))
        return (text for line, text in found if text and (line not in moved or text == line))

    known = Counter(map(str.casefold, matches(before)))
    for text in matches(after):
        known[text.casefold()] -= 1
        if known[text.casefold()] < 0:
            yield text
