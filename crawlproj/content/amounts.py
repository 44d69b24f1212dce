"""Reads numbers as shops write them, and picks the one that a page is about.

price-parser would not do: it drops minus signs, reads 0.125 as 125, and takes the 2 of "2 for $5".
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from crawlproj.content.blocks import EXACT, JOINT, Block, note, text_of
from crawlproj.content.document import Document, Hint
from crawlproj.content.offers import CURRENCY, is_offer

_NUMBER = re.compile(
    r"""(?<![\d^])(?:
        (?P<grouped>[1-9]\d{0,2}(?P<mark>[.,'\u2019 ])\d{3}(?:(?P=mark)\d{3}){0,5}
            | [1-9]\d?(?:,\d\d){1,6},\d{3})
        | (?P<plain>\d{1,30}) | (?<![\w.,])(?=\.\d)
    )(?!\d)
    (?:[.,](?P<fraction>\d{1,30}) | (?:\ ?\^|\||€\^?)(?P<cents>\d\d)(?![.,]?\d))?""",
    re.X,
)
_CURRENCY_BEFORE = re.compile(rf"{CURRENCY} ?[-\u2212]?$", re.I)
_CURRENCY_AFTER = re.compile(rf"[.,][-\u2013\u2014]| ?(?:{CURRENCY}|euros?\b)(?!\d)", re.I)
_MINUS = re.compile(rf"(?<![\w.,%-])[-\u2212\u2013](?:{CURRENCY} ?)?$", re.I)
_OTHER_BEFORE = re.compile(
    r"\b(?:was|before|(?:list|old|regular|original) price|rrp|msrp|m\.?r\.?p|uvp|statt|avant|antes|save"
    r"|sparen|shipping|delivery|versand|over|cart|basket|warenkorb)\b[^\w|]{0,5}(?:[a-z]{3} ?)?$",
    re.I,
)
_OTHER_AFTER = re.compile(r" ?(?:%|\S{0,3} ?(?:off|shipping|delivery|versand)\b)", re.I)
_AROUND = 30
_RAISED_DIGITS = re.compile("[⁰¹²³⁴-⁹]+")
_RAISED_GROUP = re.compile(r"\^\(([^()]{0,20})\)")
_NEEDLESS_MARK = re.compile(r"(?<=\d[.,])[|^]+|\|(?=[\^.,])|\^(?!\d)|(?<!\d)\||\|(?!\d)")
_STRUCK = re.compile(f"((?:{re.escape(note('~~'))})+)")
_JSON_LINE = re.compile(r'(?:(?P<key>(?:[^":]|"(?:[^"\\]|\\.)*")+): )?(?P<value>"(?:[^"\\]|\\.)*"|[^\s"]+)')
_PROGRAMS_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?(?:e[-+]?\d{1,3})?")
_DECIMAL_COMMA = re.compile(r"(?:cs|da|de|fi|fr|hu|it|nb|nl|no|pl|pt|ro|ru|sv|tr|uk)\b", re.I)
_AROUND_THE_CONTENT = (Hint.NAVIGATION, Hint.HEADER_OR_FOOTER, Hint.SIDEBAR)


class Amount(NamedTuple):
    """A number in a text."""

    value: Decimal
    is_price: bool
    is_aside: bool = False
    """It is a former price, a saving, a percentage or the like."""


def parse_amount(text: str) -> Decimal:
    """The number that a user typed, perhaps with its currency. Raises ValueError."""
    text = _plain(text).strip()
    if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError(f"{text} can be read in two ways: write {text.replace('.', '')} or {text}0")
    rest = re.sub(rf"{CURRENCY}|[.,][-\u2013\u2014]$", "", text, flags=re.I).strip()
    found = list(amounts_in(text))
    if len(found) != 1 or not _NUMBER.fullmatch(rest.lstrip("-+\u2212\u2013 ")):
        raise ValueError("expected a number such as 4.50, $1,299 or 1.299,00")
    return found[0].value


def amounts_in(text: str, language: str = "") -> Iterator[Amount]:
    text = _plain(text)
    for found in _NUMBER.finditer(text):
        before = text[max(0, found.start() - _AROUND) : found.start()]
        after = text[found.end() : found.end() + _AROUND]
        ends_in_currency = bool(_CURRENCY_AFTER.match(after)) or "€" in found[0]
        value = _value_of(found, language, ends_in_currency=ends_in_currency)
        yield Amount(
            value.copy_negate() if _MINUS.search(before) else value,
            ends_in_currency or bool(_CURRENCY_BEFORE.search(before) or found["cents"]),
            bool(_OTHER_BEFORE.search(before) or _OTHER_AFTER.match(after)),
        )


def number_of(document: Document, content: list[int], *, is_selected: bool) -> Decimal | None:
    """The number that a page is about, among the blocks at `content`. None: it has none, or it is unclear.

    In what the user has selected, any number will do. Elsewhere it must be a price, or the only number.
    """
    lines = list(_without_struck_text(document.blocks or []))
    language = document.language or ""
    found = [(at, each) for at in content for each in _amounts_of_line(document, at, lines[at], language)]
    if is_selected:
        ranked = sorted((each for _, each in found), key=lambda each: (each.is_aside, not each.is_price))
        return ranked[0].value if ranked else None
    heading = next((each.first for each in document.elements if each.tag == "h1"), 0)
    around = {
        at
        for each in document.elements
        if each.tag == "title" or each.hint in _AROUND_THE_CONTENT
        for at in each.blocks
    }
    # A box beside the content may hold the price, but also an empty cart or an advertisement.
    prices = [
        ((at in around, bool(document.elements) and not is_offer(lines[at]), at < heading, at), each.value)
        for at, each in found
        if each.is_price and not each.is_aside and (at not in around or (each.value and is_offer(lines[at])))
    ]
    if prices:
        return min(prices, key=lambda price: price[0])[1]
    values = {each.value for at, each in found if at not in around and not (each.is_price and each.is_aside)}
    return values.pop() if len(values) == 1 else None


def _plain(text: str) -> str:
    """The text with ordinary digits and spaces. `^` starts raised digits, and `|` another element's."""
    text = _RAISED_DIGITS.sub(r"^\g<0>", text).replace("|", " ; ").replace(JOINT, "|")
    return _NEEDLESS_MARK.sub("", _RAISED_GROUP.sub(r"^\1", unicodedata.normalize("NFKC", text)))


def _value_of(found: re.Match[str], language: str, *, ends_in_currency: bool) -> Decimal:
    whole, fraction = found["grouped"] or found["plain"] or "0", found["fraction"] or found["cents"]
    # 1,799 is a price of fuel in Germany, and 1.085 a rate in England. Many shops wrongly declare English.
    is_english = language.lower().startswith("en") and not ends_in_currency
    decimal_mark = "," if _DECIMAL_COMMA.match(language) else "." if is_english else ""
    if not fraction and found["mark"] == decimal_mark and whole.count(decimal_mark) == 1:
        whole, fraction = whole.split(decimal_mark)
    return Decimal(re.sub(r"\D", "", whole) + (f".{fraction}" if fraction else ""))


def _without_struck_text(blocks: list[Block]) -> Iterator[str]:
    """Each block's text. What is struck out may span several, and its marks may be nested."""
    depth = 0
    for block in blocks:
        kept = []
        for at, piece in enumerate(_STRUCK.split(block)):
            if at % 2:
                marks = piece.count("~~")
                depth = abs(depth - marks)
            elif not depth:
                kept.append(JOINT.join(map(_text_with_spacing, piece.split(JOINT))))
        yield " ; ".join(filter(str.strip, kept)).strip()


def _text_with_spacing(piece: str) -> str:
    return text_of(f"x{piece}x")[1:-1]


def _amounts_of_line(document: Document, at: int, line: str, language: str) -> list[Amount]:
    """In JSON and plain text, a lone number is written as programs do. A key may say that it is a price."""
    is_exact = bool(document.blocks and document.blocks[at].startswith(EXACT))
    if not (found := is_exact and _JSON_LINE.fullmatch(line)):
        return list(amounts_in(line, language))
    try:
        text = json.loads(found["value"]) if found["value"].startswith('"') else found["value"]
    except ValueError:
        text = found["value"]
    key = (found["key"] or "").rpartition(".")[2].lower()
    amounts = [Amount(Decimal(text), False)] if _PROGRAMS_NUMBER.fullmatch(text) else amounts_in(text)
    is_aside = bool(re.search("(?<![a-z])(?:old|list(?!ing)|regular|original|compare|shipping)", key))
    return [
        Amount(each.value, each.is_price or "price" in key, each.is_aside or is_aside) for each in amounts
    ]
