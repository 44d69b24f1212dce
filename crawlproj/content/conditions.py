"""The conditions of `alert_if`: how they are written, and when an edit meets one."""

from decimal import Decimal
from typing import NamedTuple

from crawlproj.content.amounts import parse_amount
from crawlproj.content.filters import text_pattern

_FORMS = "added REGEX, removed REGEX, below N, above N or moves N%"


class Condition(NamedTuple):
    """One line of `alert_if`."""

    verb: str
    argument: str
    number: Decimal | None = None
    """None: the argument is a regular expression."""

    def __str__(self) -> str:
        return f"{self.verb} {self.argument}"

    def is_met(self, old: Decimal | None, new: Decimal) -> bool:
        """Whether a number has crossed the threshold, or moved far enough. None lies beyond no threshold."""
        assert self.number is not None
        if self.verb == "moves":
            return old is not None and old != new and 100 * abs(new - old) >= self.number * abs(old)
        if self.verb == "below":
            return new < self.number and (old is None or old >= self.number)
        return new > self.number and (old is None or old <= self.number)


def parse_conditions(text: str) -> tuple[Condition, ...]:
    """The condition on each line. Raises ValueError."""
    return tuple(_condition(line) for line in text.splitlines() if line.strip())


def _condition(line: str) -> Condition:
    verb, *rest = line.split(maxsplit=1)
    verb, argument = verb.lower(), "".join(rest).strip()
    if argument and verb in ("added", "removed"):
        return Condition(verb, text_pattern(argument))
    if argument and verb in ("below", "above"):
        return Condition(verb, argument, parse_amount(argument))
    if argument and verb == "moves":
        if not argument.endswith("%") or (share := parse_amount(argument[:-1])) <= 0:
            raise ValueError("moves takes a percentage above 0, such as moves 5%")
        return Condition(verb, argument, share)
    raise ValueError(f"expected {_FORMS}")
