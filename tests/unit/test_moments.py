import pytest

from crawlproj.common.times import iso_time, parse_span


@pytest.mark.parametrize(
    ("text", "first", "length"),
    [
        ("2d", "1970-01-09T00:00:00.000Z", 0),
        ("2026-03-01", "2026-03-01T00:00:00.000Z", 86400),
        ("2026-03-01 09:30", "2026-03-01T09:30:00.000Z", 60),
        ("2026-03-01T09:30:05+02:00", "2026-03-01T07:30:05.000Z", 1),
        ("2026-03-01T09:30:05.250Z", "2026-03-01T09:30:05.250Z", 0.001),
    ],
)
def test_a_time_stands_for_all_that_it_could_have_been_cut_from(text, first, length):
    start, end = parse_span(text, now=10 * 86400)
    assert (iso_time(start), round(end - start, 3)) == (first, length)


@pytest.mark.parametrize("text", ["", "yesterday", "01/03/2026", "2026-13-01", "-1d", "20260301"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="expected a duration"):
        parse_span(text, now=0)
