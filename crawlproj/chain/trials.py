"""What a `Retry` remembers of its attempts at one input."""

from collections import Counter


class Trial:
    def __init__(self, outer: "Trial | None") -> None:
        self._outer = outer
        self._given_before: Counter[int] = Counter()
        self._given_now: Counter[int] = Counter()
        self._claimed_before: set[int] = set()
        self._claimed_now: set[int] = set()

    def begin_again(self) -> None:
        self._given_before |= self._given_now
        self._claimed_before |= self._claimed_now
        self._given_now, self._claimed_now = Counter(), set()

    def repeats(self, output: int) -> bool:
        """Outputs are counted, so that equal ones of a single attempt all pass."""
        self._given_now[output] += 1
        return self._given_now[output] <= self._given_before[output]

    def repeats_at_any_level(self, output: int) -> bool:
        return self.repeats(output) or bool(self._outer and self._outer.repeats_at_any_level(output))

    def claim(self, work: int) -> None:
        """Work that is done once a run belongs to this trial from now on."""
        self._claimed_now.add(work)
        if self._outer:
            self._outer.claim(work)

    def must_redo(self, work: int) -> bool:
        if work in self._claimed_now:
            return False
        return work in self._claimed_before or bool(self._outer and self._outer.must_redo(work))
