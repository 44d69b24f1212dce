"""Regular expressions, and the templates that name their groups."""

import re

from crawlproj.chain.spelling import suggestion
from crawlproj.rules.options import regular_expression

_REFERENCE = re.compile(r"\$(?:\$|([0-9]+)|\{(\w+)\})")


def compile_pattern(text: str) -> re.Pattern[str]:
    """Raises ValueError."""
    if not text:
        raise ValueError("it is empty")
    return regular_expression(text)


class Template:
    """Text in which `$1` and `${name}` stand for groups, and `$$` for a dollar sign. Raises ValueError."""

    def __init__(self, text: str, pattern: re.Pattern[str]) -> None:
        self._text = text
        groups = [*map(str, range(pattern.groups + 1)), *pattern.groupindex]
        for number, name in _REFERENCE.findall(text):
            if (group := number or name) and group not in groups:
                raise ValueError(f"the pattern has no group {group}{suggestion(group, groups)}")

    def filled(self, match: re.Match[str]) -> str:
        def text_of(reference: re.Match[str]) -> str:
            group = reference[1] or reference[2]
            return (match[int(group) if group.isdigit() else group] or "") if group else "$"

        return _REFERENCE.sub(text_of, self._text)
