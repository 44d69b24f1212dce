"""Recognises a price or a stock line, which is content wherever it stands."""

import re

_LONGEST = 80
_CODES = "usd|eur|gbp|chf|cad|aud|sek|nok|dkk|pln|czk|jpy|inr|kr|zł|kč"
CURRENCY = rf"(?:[$€£¥₹₽₩₺円元]|(?<![^\W\d_])(?:{_CODES})(?![^\W\d_])\.?|\b(?:rs|ft|lei)\b\.?)"
_PRICE = re.compile(rf"{CURRENCY}\s?\d|\d\s?{CURRENCY}", re.I)
_STOCK = re.compile(
    r"\b(?:(?:in|out of|en|low) stock|sold out|(?:un)?available|\d+ left|add to (?:cart|basket|bag)|buy now"
    r"|auf lager|lieferbar|ausverkauft|épuisé|agotado|disponible)\b",
    re.I,
)
_WORDS_BESIDE_A_PRICE = 3


def is_offer(text: str) -> bool:
    """A price within a sentence, such as "Free shipping over $50", is not the page's."""
    if len(text) > _LONGEST:
        return False
    is_price = _PRICE.search(text) and len(re.findall(r"[^\W\d]{2,}", text)) < _WORDS_BESIDE_A_PRICE
    return bool(is_price or _STOCK.search(text))
