"""Reading numbers, conditions, and the rules for thresholds and flips."""

import random
from decimal import Decimal
from itertools import pairwise

import pytest

from crawlproj.changes.alert_rules import FLIPS, AlertState, flip_window, reasons_for_text
from crawlproj.common.times import DAY
from crawlproj.content.amounts import amounts_in, number_of, parse_amount
from crawlproj.content.conditions import parse_conditions
from crawlproj.content.document import Source
from crawlproj.content.extraction import extract
from crawlproj.content.filters import ContentFilter
from crawlproj.errors import UsageError
from crawlproj.sites.options import Job
from crawlproj.sites.url_lists import read_url_list


def number(body, content_type="text/html; charset=utf-8", **chosen):
    document = extract(Source("http://shop.test/", content_type, body.encode(), ContentFilter(**chosen)))
    found = number_of(document, list(range(len(document.blocks))), is_selected=bool(chosen))
    return found if found is None else float(found)


def test_numbers_as_shops_write_them():
    typed = {
        1299: ["1.299,00 €", "$1,299", "1 299,00", "1\u202f299 zł", "CHF 1'299.\u2013", "1.299,-", "EUR1299"],
        129999: ["₹1,29,999", "Rs. 1,29,999.00", "￥１２９,９９９"],
        4.99: ["4,99", "4€99", "4⁹⁹"],
        -3.5: ["-3.5", "\u2212$3.50", "$-3.50", "-3,5 €"],
        0.125: ["0.125", "0,125", "$.125"],
    }
    for value, texts in typed.items():
        for text in texts:
            assert (text, float(parse_amount(text)), number(f"<p>{text}", select="p")) == (text, value, value)
    marked_up = [
        "4<sup>99</sup>",
        "<sup>$</sup>4<sup>.99</sup>",
        "4,<sup>99</sup> €",
        "4<sup>99 €</sup>",
        "<b>$</b><b>4<i>.</i></b><b>99</b>",
        "<b>4</b><b>99</b> €",
        "$4.99<sup>1</sup>",
        "<del>$9.99</del> $4.99",
        "<del><s>9</s></del><del>8</del><ins>4.99</ins>",
        "<del><p>$9.99</p></del><p>$4.99</p>",
        "Was $9.99, now $4.99",
        "-50% 4,99",
        "2 for $4.99",
        "Tea - 4,99 €",
        "<b>4.99</b><b>19.99</b>",
    ]
    assert [each for each in marked_up if number(f"<div>{each}</div>", select="div") != 4.99] == []
    assert number("<html lang=de><p>1,799 €", select="p") == 1.799
    assert number("<html lang=en><p>1.799 €", select="p") == 1799


def test_any_amount_is_read_back_in_any_style():
    chance = random.Random(1)
    for _ in range(500):
        value = Decimal(chance.randrange(-(10 ** chance.randint(1, 10)), 10 ** chance.randint(1, 10))) / 100
        marks = chance.choice([",.", ".,", " ,", "'.", "\xa0,"])
        text = chance.choice(["{} €", "USD {}", "{}"]).format(
            f"{value:,.2f}".translate(str.maketrans(",.", marks))
        )
        assert [parse_amount(text), *(each.value for each in amounts_in(f"Now {text}."))] == [value, value]


def test_which_number_a_page_is_about():
    top = (
        "<title>Top 10</title><header><p>0,00 €</p></header><p>Free shipping over $50</p><h1>Kettle 3000</h1>"
    )
    assert number(f"{top}<p>Holds 2 l</p><p><s>$59</s> $45</p><h2>Others</h2><p>$9</p>") == 45
    assert number(f"{top}<p>Holds 2 l</p><p>Sold out</p>") is None
    assert number("<p>There are 17 seats left.</p>") == 17
    body = '{"id": 7, "item2": {"old_price": 9, "price": 1.085, "text": "1.299,00 €"}, "rate": 1e-7}'
    assert number(body, "application/json") == 1.085
    picked = [number(body, "application/json", select_json=each) for each in ("item2.text", "rate", "[id]")]
    assert picked == [1299, 1e-7, 7]


@pytest.mark.parametrize(
    "text", ["cheap", "below", "below 4 or 5", "below 5k", "below 1.299", "moves 5", "moves 0%", "added ("]
)
def test_a_malformed_condition_is_refused(text):
    with pytest.raises(UsageError, match="bad option alert_if="):
        Job.read({"alert_if": text})


def test_thresholds_alert_at_each_crossing_and_no_drift_passes():
    chance, conditions = random.Random(2), parse_conditions("below 100\nABOVE 100\nmoves 5%")
    for _ in range(50):
        values = [Decimal(100)]
        for _ in range(60):
            values.append(values[-1] + chance.randint(-1, 1))
        state, told = AlertState(), values[0]
        state.start_from(values[0])
        for old, new in pairwise(values):
            verbs = {each.split()[0] for each in state.reasons_for_number(conditions, new)}
            assert ("below" in verbs, "above" in verbs) == (new < 100 <= old, old <= 100 < new)
            assert ("moves" in verbs) == (abs(new / told - 1) >= Decimal("0.05"))
            told = new if "moves" in verbs else told


def test_added_and_removed_are_what_the_edit_did():
    def met(old, new):
        return reasons_for_text(
            parse_conditions("added in stock\nremoved sale \\d+"), old.split("/"), new.split("/")
        )

    assert met("Tea 4, in stock, sale 1", "Tea 5, in stock, sale 1") == []
    assert met("Out of stock/Sale 20", "In stock") == ["added in stock", "removed sale \\d+ (Sale 20)"]
    assert met("Tea in stock/Pot sold", "Tea sold/Pot in stock") == ["added in stock"]
    assert met("Tea in stock/a/b", "a/b/Tea in stock") == []


def test_a_flip_is_told_once_and_any_other_edit_always():
    chance, window = random.Random(3), flip_window(DAY)
    state, seen, time, was_flip = AlertState(), ["", "a"], 0, False
    for seq in range(1, 1000):
        new, gap = (
            chance.choice([each for each in "aaabbbc" if each != seen[-1]]),
            chance.choice([1, 1, 1, 14]),
        )
        time += gap * DAY
        is_flip = state.note_edit(seen[-1], new, time, window)
        assert is_flip == (new == seen[-2] and gap == 1)
        if is_flip:
            assert state.reasons_for_flip(seq, []) == (None if was_flip else [FLIPS])
        seen, was_flip = [seen[-1], new], is_flip


def test_the_columns_of_a_list(tmp_path):
    def options(text):
        (path := tmp_path / "list.csv").write_text(text)
        return read_url_list(path).addresses[0].options

    found = options("URL;Max age;Alert if;ALERT_IF\na.test;1h;Below 1.299,00;added x\n")
    assert found == {"max_age": "1h", "alert_if": "Below 1.299,00\nadded x"}
    for cells, cause in (
        ("0,", "bad max_age"),
        (",below 1,299", "cut at a comma"),
        (",cheap", "expected added"),
    ):
        with pytest.raises(UsageError, match=f"line 2: .*{cause}"):
            options(f"url,max_age,alert_if\na.test,{cells}\n")
