"""The kinds of change, and the rules for when a URL is gone, moved, broken or back."""

from enum import StrEnum

from crawlproj.common.http import Outcome

_FAILURES_UNTIL_BROKEN = 3


class Kind(StrEnum):
    """What happened to a page or a result."""

    NEW = "new"
    CHANGED = "changed"
    GONE = "gone"
    MOVED = "moved"
    BROKEN = "broken"
    BACK = "back"
    UNMATCHED = "unmatched"
    TEMPLATE = "template"


SAYS_NOINDEX = "it says noindex"
"""The detail of `gone` for a document that is still there."""
WITH_DIFFS = (Kind.CHANGED, Kind.TEMPLATE)


def trouble_after(trouble: Kind | None, outcome: Outcome, *, had_page: bool, failures: int) -> Kind | None:
    """Whether the URL now counts as gone, moved or broken. `failures` includes this visit."""
    if outcome is Outcome.PAGE:
        return None
    if outcome is Outcome.REDIRECT:
        return Kind.MOVED if had_page else None
    if outcome is Outcome.DEAD and had_page:
        return Kind.GONE
    is_dead_link = not had_page and outcome is not Outcome.FAILED
    # An outage says nothing new about a page that is known to be gone.
    if is_dead_link or (failures >= _FAILURES_UNTIL_BROKEN and trouble is not Kind.GONE):
        return Kind.BROKEN
    return trouble


def news(before: Kind | None, after: Kind | None, outcome: Outcome) -> Kind | None:
    """The change to log when a URL's trouble goes from `before` to `after`."""
    if after is before:
        return None
    return after or (Kind.BACK if outcome is Outcome.PAGE else None)


def leads_elsewhere(old_target: str | None, new_target: str) -> bool:
    """Whether a redirect has a new target. The query does not count: a signed one differs on every visit."""
    return old_target is not None and old_target.partition("?")[0] != new_target.partition("?")[0]
