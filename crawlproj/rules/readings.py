"""Which pages one run has heard out, so that a result which none of them gave is gone."""


class Readings:
    """A page is a request's fingerprint: an API gives many under one URL."""

    def __init__(self) -> None:
        self._heard_out: set[bytes] = set()
        self._in_doubt: set[bytes] = set()
        self._unanswered: dict[bytes, bytes | None] = {}
        self._moves: dict[bytes, bytes] = {}

    def heard_out(self, page: bytes) -> None:
        """Its callback ran to the end, or the page is gone."""
        self._heard_out.add(page)

    def moved(self, page: bytes, target: bytes) -> None:
        self._moves[page] = target

    def answered(self, page: bytes) -> None:
        self._unanswered.pop(page, None)

    def unanswered(self, page: bytes, previous: bytes | None) -> None:
        """Results of the `previous` page of a series may have slipped onto this one."""
        self._unanswered[page] = previous

    def doubt(self, *pages: bytes | None) -> None:
        self._in_doubt.update(filter(None, pages))

    def conclusive(self) -> set[bytes]:
        doubtful = self._in_doubt.union(self._unanswered, filter(None, self._unanswered.values()))
        pages = self._heard_out - doubtful
        while followed := {page for page, to in self._moves.items() if to in pages} - pages - doubtful:
            pages |= followed
        return pages
