"""What a visit came to."""

from enum import StrEnum

NOT_MODIFIED = 304
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
TEMPORARY_REDIRECT_STATUSES = frozenset({302, 303, 307})


class Outcome(StrEnum):
    PAGE = "page"
    CHECKED = "checked"
    """It answered 2xx, and nobody wanted the body."""
    REDIRECT = "redirect"
    DEAD = "dead"
    REFUSED = "refused"
    """Any other definite answer that is no page, such as 403."""
    FAILED = "failed"
    """No answer, or one that says "not now"."""


BROKEN = frozenset({Outcome.DEAD, Outcome.REFUSED, Outcome.FAILED})


def outcome_of(status_code: int | None) -> Outcome:
    if status_code is None or status_code in (408, 429) or status_code >= 500:
        return Outcome.FAILED
    if 200 <= status_code < 300:
        return Outcome.PAGE
    if status_code in REDIRECT_STATUSES:
        return Outcome.REDIRECT
    return Outcome.DEAD if status_code in (404, 410) else Outcome.REFUSED
