"""Sizes as people write them."""

import re

_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]+)?)\s*(?:([kmgt])(i?))?b?", re.I)


def parse_size(text: str) -> int:
    """Bytes in `20GB`, `1.5 GiB`, `500M` or a plain number. Raises ValueError."""
    if not (size := _SIZE.fullmatch(text.strip())):
        raise ValueError("expected a size such as 500MB or 20GB")
    power = " kmgt".index((size[2] or " ").lower())
    return int(float(size[1]) * (1024 if size[3] else 1000) ** power)
