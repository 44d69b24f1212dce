"""How many requests a host gets at once."""

from dataclasses import dataclass

# Answers quicker than this burden nobody, however they compare with the host's best.
_NOTICEABLE_SECONDS = 0.5
_SLOWDOWN = 2.0


@dataclass(slots=True)
class Window:
    """Shrinks quickly when a host slows down or fails, and grows back slowly."""

    largest: int
    _size: float = float("inf")
    _recent: float | None = None
    _best: float = float("inf")

    @property
    def size(self) -> int:
        return int(min(self._size, self.largest))

    def answered(self, latency: float) -> None:
        self._recent = latency if self._recent is None else 0.7 * self._recent + 0.3 * latency
        # The best drifts upward, so that a host which stays slow at any load gets its window back.
        self._best = min(self._best * 1.01, self._recent)
        if self._recent > max(_NOTICEABLE_SECONDS, _SLOWDOWN * self._best):
            self.strained()
        else:
            self._size = min(self.largest, self._size + 1 / self._size)

    def strained(self) -> None:
        self._size = max(1.0, 0.7 * min(self._size, self.largest))


def seats_of_connections(first: int, connections: int, workers: int, *, is_paced: bool) -> list[int]:
    """Which worker has each of a host's connections. A delay is kept by one worker, which has them all."""
    return [(first + (0 if is_paced else number)) % workers for number in range(connections)]
