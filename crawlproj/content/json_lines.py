"""Reads JSON as one line for each value, so that it is compared and diffed by key."""

import json
import re
from collections.abc import Iterator
from typing import Any

_PLAIN_KEY = re.compile(r"[^\W\d]\w*")


def selected(value: Any, query: str) -> Any:
    """What a JMESPath expression picks. None: nothing, or it does not fit the value."""
    import jmespath

    try:
        return jmespath.search(query, value)
    except jmespath.exceptions.JMESPathError:
        return None


def lines_of(value: Any, path: str = "") -> Iterator[str]:
    """Lines such as `teas[0].price: 4`, in the order of the keys."""
    if value and isinstance(value, dict):
        for key in sorted(value):
            name = key if _PLAIN_KEY.fullmatch(key) else json.dumps(key, ensure_ascii=False)
            yield from lines_of(value[key], f"{path}.{name}" if path else name)
    elif value and isinstance(value, list):
        for index, item in enumerate(value):
            yield from lines_of(item, f"{path}[{index}]")
    else:
        yield f"{path}: " * bool(path) + json.dumps(value, ensure_ascii=False)
