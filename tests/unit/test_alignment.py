import random

import pytest

from crawlproj.changes.alignment import Gap, gaps
from crawlproj.changes.diffs import Diff, hunks


def patched(old, diff_lines):
    """Applies a unified diff as `patch` would, and checks each line and count on the way."""
    new, position = [], 0
    for line in diff_lines:
        if line.startswith("@@"):
            (old_at, old_count), (new_at, new_count) = (
                map(int, part[1:].split(",")) for part in line.split()[1:3]
            )
            start = old_at - (old_count > 0)
            new, position = new + old[position:start], start
            assert len(new) == new_at - (new_count > 0)
            continue
        if line[0] != "+":
            assert old[position] == line[1:]
            position += 1
        if line[0] != "-":
            new.append(line[1:])
    return new + old[position:]


@pytest.mark.parametrize("seed", range(20))
def test_a_diff_turns_the_old_text_into_the_new(seed):
    chance = random.Random(seed)
    for _ in range(20):
        old = chance.choices("abcdefgh", k=chance.randint(0, 40))
        new = [each for line in old for each in chance.choice([[line]] * 9 + [[], ["x"], [line, "a"]])] or [
            "y"
        ]
        assert patched(old, list(Diff("", "", hunks(old, new)).lines())[2:]) == new


def test_a_line_that_stays_is_not_shown_as_changed():
    assert gaps(list("abxa"), list("bcxa")) == [Gap(0, 1, 0, 0), Gap(2, 2, 1, 2)]


def test_long_texts_of_repeated_lines_show_only_their_edits():
    old = [str(number % 1000) for number in range(60_000)]
    new = [*old[:10], *old[11:50_000], "7", *old[50_000:]]
    assert gaps(old, new) == [Gap(10, 11, 10, 10), Gap(50_000, 50_000, 49_999, 50_000)]
