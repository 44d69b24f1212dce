import pytest

from crawlproj.common.text import cause_of, counted, printable, rough_duration, without_password


def test_what_a_terminal_would_obey_is_spelled_out():
    assert printable("é\t\x1b[2J\n\x9b\u202e\udcff") == "é\t" + r"\x1b[2J\n\x9b\u202e\udcff"


@pytest.mark.parametrize("password", ["secret", "", "s@cret", "se:c/r?et", "two words"])
@pytest.mark.parametrize(
    "template",
    [
        "https://ann:{}@a.test/",
        "url=https://ann:{}@a.test/",
        "https://ann@mail.test:{}@a.test/",
        "ann:{}@a.test",
        "ann:{}@a.test/?next=https://b.test/",
    ],
)
def test_passwords_are_masked(template, password):
    assert without_password(template.format(password)) == template.format("***")


@pytest.mark.parametrize("text", ["https://a.test:81/", "https://ann@a.test/", "https://a.test/a:b@c", "a@b"])
def test_text_without_a_password_is_left_alone(text):
    assert without_password(text) == text


def test_a_cause_is_one_short_line():
    assert cause_of(TimeoutError()) == "TimeoutError"
    assert cause_of(ValueError("a\nb")) == r"ValueError: a\nb"
    assert len(cause_of(ValueError("x" * 999))) == 300


def test_counts_and_durations_in_words():
    assert [counted(number, "page") for number in (0, 1, 1200)] == ["0 pages", "1 page", "1,200 pages"]
    assert list(map(rough_duration, (1, 89, 90, 7200, 259200))) == [
        "1 second",
        "89 seconds",
        "2 minutes",
        "2 hours",
        "3 days",
    ]
