import random
from email.utils import formatdate

import pytest

from crawlproj.common.http import Outcome
from crawlproj.common.times import DAY, HOUR, MINUTE, parse_duration
from crawlproj.fetching.pacing import LONGEST_PAUSE, LONGEST_WAIT, growing_delay, retry_after, retry_delay
from crawlproj.fetching.validators import Validators
from crawlproj.sites.due import AT_ONCE, due_at
from crawlproj.store.visits import LastVisit

NOW = 1_700_000_000.0


def http_date(moment):
    return formatdate(moment, usegmt=True)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("45", 45), ("90s", 90), ("15m", 900), ("1h30m", 5400), (" 2  Days ", 172800), ("1.5h", 5400)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "soon", "-5", "nan", "inf", "1,5h", "1:30", "1..5s", ".s", "9" * 30, "1d" + " " * 200 + "x"]
)
def test_unclear_durations_are_refused(text):
    with pytest.raises(ValueError, match="expected a duration"):
        parse_duration(text)


def test_delay_doubles_up_to_its_cap():
    assert [growing_delay(failures, first=60, longest=300) for failures in range(6)] == [
        60,
        60,
        120,
        240,
        300,
        300,
    ]


def test_delay_never_shrinks_and_never_passes_its_cap():
    chance = random.Random(1)
    for _ in range(200):
        first, longest = chance.uniform(0.1, HOUR), chance.uniform(0, 30 * DAY)
        delays = [growing_delay(failures, first=first, longest=longest) for failures in (*range(70), 10**6)]
        assert delays == sorted(delays)
        assert delays[-1] == longest


def test_jitter_takes_off_at_most_half():
    assert (retry_delay(3, 0.0), retry_delay(3, 1.0)) == (2, 4)
    assert retry_delay(1000, 1.0) == LONGEST_WAIT


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (" 120 ", 120),
        ("1.5", 1.5),
        ("9" * 400, LONGEST_PAUSE),
        (http_date(NOW + 30), 30),
        (http_date(NOW - 30), 0),
        *((header, None) for header in (None, "", "-1", "nan", "²", "tomorrow")),
    ],
)
def test_retry_after(header, seconds):
    assert retry_after(header, None, NOW) == seconds


def test_retry_after_date_is_read_by_the_servers_clock():
    assert retry_after(http_date(NOW - HOUR + 30), http_date(NOW - HOUR), NOW) == 30


@pytest.mark.parametrize(
    ("outcome", "failures", "wait"),
    [
        (Outcome.PAGE, 0, 0.9 * DAY),
        (Outcome.REDIRECT, 0, 0.9 * DAY),
        (None, 0, 0.9 * DAY),
        (Outcome.FAILED, 1, MINUTE),
        (Outcome.FAILED, 3, 4 * MINUTE),
        (Outcome.FAILED, 50, 0.9 * DAY),
        (Outcome.DEAD, 2, 2 * HOUR),
        (Outcome.REFUSED, 1, HOUR),
    ],
)
def test_due_time(outcome, failures, wait):
    assert due_at(LastVisit(NOW, outcome, failures), DAY) == NOW + wait


def test_a_page_never_read_is_due_at_once():
    checked = LastVisit(NOW, Outcome.CHECKED)
    assert due_at(LastVisit(None, Outcome.DEAD, 9), DAY) == AT_ONCE
    assert due_at(checked, DAY) == AT_ONCE
    assert due_at(checked, DAY, wants_body=False) == NOW + 0.9 * DAY


def test_max_age_is_a_promise_and_a_shorter_one_never_postpones():
    chance = random.Random(2)
    for _ in range(1000):
        last = LastVisit(NOW, chance.choice(list(Outcome)), chance.randrange(30))
        short, long = sorted(chance.uniform(0, 10) ** 7 for _ in range(2))
        assert due_at(last, short) <= due_at(last, long) <= NOW + long


def test_only_a_past_last_modified_is_used():
    assert Validators.of({"Last-Modified": http_date(NOW)}, NOW).last_modified == http_date(NOW)
    assert Validators.of({"Last-Modified": http_date(NOW + 1)}, NOW).last_modified is None
    assert Validators.of({"Last-Modified": "yesterday"}, NOW).last_modified is None


def test_validators_expire_over_the_last_days_of_a_month():
    known = Validators("tag", None, NOW)

    def trusted_after(days):
        return sum(bool(known.headers(f"https://a.test/{page}", NOW + days * DAY)) for page in range(1000))

    assert trusted_after(24) == 1000
    assert 400 < trusted_after(27) < 600
    assert trusted_after(30) == 0
