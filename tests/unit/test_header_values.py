import random

import pytest

from crawlproj.common.http import header_text, media_type, parse_date, parse_length

BILLENNIUM = 1_000_000_000


@pytest.mark.parametrize(
    "header",
    [
        "Sun, 09 Sep 2001 01:46:40 GMT",
        "Sunday, 09-Sep-01 01:46:40 GMT",
        "Sun Sep  9 01:46:40 2001",
        "Sun, 09 Sep 2001 03:46:40 +0200",
    ],
)
def test_date_formats(header):
    assert parse_date(header) == BILLENNIUM


@pytest.mark.parametrize("header", [None, "", " ", "0", "Sat, 31 Feb 2001 01:46:40 GMT"])
def test_malformed_dates(header):
    assert parse_date(header) is None


def test_scrambled_dates_raise_nothing():
    words = [
        "Sun,",
        ",",
        "09",
        "Sep",
        "2001",
        "01:46:40",
        "1.2.3",
        "GMT",
        "+9999",
        "-",
        ":",
        "9" * 30,
        "-Sep-",
    ]
    chance = random.Random(3)
    for _ in range(5000):
        moment = parse_date(" ".join(chance.choices(words, k=chance.randrange(8))))
        assert moment is None or isinstance(moment, float)


@pytest.mark.parametrize(
    ("header", "length"),
    [(" 12 ", 12), *((header, None) for header in (None, "0", "-1", "1.5", "1_0", "١٢", "9" * 19))],
)
def test_lengths(header, length):
    assert parse_length(header) == length


def test_media_type():
    assert media_type(" Text/HTML ; charset=x") == "text/html"
    assert media_type(None) == ""


def test_header_text_keeps_every_byte_but_nul():
    assert header_text(bytes(range(256))).encode("latin-1") == b" " + bytes(range(1, 256))
    assert header_text(12) == "12"
