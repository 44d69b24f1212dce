"""Which lines or words two texts share. `difflib` takes minutes over long ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

# The exact method keeps a bit for each pair of items; the other takes a step for 64 pairs in its band.
_MOST_PAIRS_EXACTLY = 400_000_000
_MOST_PAIRS_IN_BAND = 20_000_000_000


class Gap(NamedTuple):
    """A difference: `old[old_start:old_end]` was replaced by `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def gaps(old: Sequence[str], new: Sequence[str]) -> list[Gap]:
    found, next_old, next_new = [], 0, 0
    for at_old, at_new in [*_shared(old, new), (len(old), len(new))]:
        if (at_old, at_new) != (next_old, next_new):
            found.append(Gap(next_old, at_old, next_new, at_new))
        next_old, next_new = at_old + 1, at_new + 1
    return found


def _shared(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The positions that match. Leaving out the items that only one side has makes most diffs trivial."""
    codes = {item: code for code, item in enumerate(set(old) & set(new))}
    old_places = [place for place, item in enumerate(old) if item in codes]
    new_places = [place for place, item in enumerate(new) if item in codes]
    old_codes, new_codes = [codes[old[at]] for at in old_places], [codes[new[at]] for at in new_places]
    for old_start, new_start, length in _matching_blocks(old_codes, new_codes):
        yield from zip(
            old_places[old_start : old_start + length],
            new_places[new_start : new_start + length],
            strict=True,
        )


def _matching_blocks(old: list[int], new: list[int]) -> list[tuple[int, int, int]]:
    from rapidfuzz.distance import Indel, Levenshtein  # Every command imports this module.

    if len(old) * len(new) <= _MOST_PAIRS_EXACTLY:
        edits = Indel.editops(old, new)
    else:
        most_edits = _MOST_PAIRS_IN_BAND // max(len(old), len(new))
        distance = Levenshtein.distance(old, new, score_cutoff=most_edits, score_hint=100)
        if distance > most_edits:
            return []
        edits = Levenshtein.editops(old, new, score_hint=distance)
    return [(block.a, block.b, block.size) for block in edits.as_matching_blocks()]
