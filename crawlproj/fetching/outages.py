"""Whether an origin is down, judged by every attempt at one of its pages."""

from dataclasses import dataclass, field

from crawlproj.fetching.pacing import LONGEST_WAIT

_MANY_URLS = 8
_A_FEW_URLS = 3


@dataclass(slots=True)
class OutageDetector:
    has_answered: bool = False
    last_failure: str | None = None
    is_stalled: bool = False
    """A few URLs have been failing for long: each further try costs a timeout or a pause."""
    _failing: set[str] = field(default_factory=set)
    _failing_since: float = 0.0
    _outlasts_a_retry: bool = False

    @property
    def is_suspected(self) -> bool:
        return self.is_stalled or (self._outlasts_a_retry and len(self._failing) >= _MANY_URLS)

    def answered(self) -> None:
        self.has_answered = True
        self.is_stalled = self._outlasts_a_retry = False
        self._failing.clear()

    def failed(self, url: str, cause: str, *, sent_at: float, now: float) -> None:
        if not self._failing:
            self._failing_since = sent_at
        self._outlasts_a_retry |= url in self._failing
        self._failing.add(url)
        self.last_failure = cause
        self.is_stalled = len(self._failing) >= _A_FEW_URLS and now - self._failing_since >= LONGEST_WAIT
