from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.addon.replay_rules import variant_of
from crawlproj.addon.result_rules import PageCoverage, ResultIdentity

seeded = settings(derandomize=True, max_examples=60, database=None, deadline=None)
values = st.none() | st.booleans() | st.integers(0, 2) | st.sets(st.sampled_from("xyz"))
results = st.dictionaries(st.sampled_from(["id", "seen", "price", "tags"]), values)
SHAPE = ResultIdentity(("id",), ("seen",))


@seeded
@given(results, results)
def test_digests_differ_exactly_when_some_field_does(old, new):
    assert (SHAPE.hashes_of(old).digest != SHAPE.hashes_of(new).digest) == bool(SHAPE.differences(old, new))


@seeded
@given(results)
def test_neither_order_nor_ignored_fields_count(result):
    assert SHAPE.hashes_of(dict(reversed(result.items())) | {"seen": "now"}) == SHAPE.hashes_of(result)


def test_items_without_the_key_are_told_apart_by_content():
    assert SHAPE.hashes_of({"id": 0, "a": 1}).identity == SHAPE.hashes_of({"id": 0, "a": 2}).identity
    assert SHAPE.hashes_of({"id": None, "a": 1}).identity != SHAPE.hashes_of({"a": 2}).identity


@seeded
@given(st.sampled_from([b"Cookie", b"Authorization", b"X-Token", b"Accept", b"Referer"]), st.booleans())
def test_only_an_incidental_header_or_a_cookie_that_does_not_vary_is_left_out(name, varies):
    answered = {b"Vary": [b"accept-encoding, " + name.lower()]} if varies else {}
    one, other = (variant_of(b"url", {name: [value]}, answered) for value in (b"1", b"2"))
    # Under other cookies, a stored answer is found but never replayed.
    assert (one == other) == (name in (b"Referer", b"Cookie") and not varies)


def test_a_move_is_as_conclusive_as_where_it_ends():
    readings = PageCoverage()
    for page, target in ("ab", "bc", "xy", "pq", "qp"):
        readings.moved(page, target)
    readings.completed("c")
    readings.unanswered("y", None)
    assert readings.conclusive() == set("abc")
