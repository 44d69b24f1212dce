"""The templates, and the few ways in which they spell a value."""

import re
import time
from urllib.parse import quote, unquote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from crawlproj.changes.doubts import is_held
from crawlproj.common.text import (
    counted,
    one_line,
    printable,
    program,
    rough_duration,
    rough_size,
    without_password,
)
from crawlproj.common.times import DAY, iso_time, shown_time
from crawlproj.common.urls import identity

_LETTERS = re.compile(r"(?:%[89a-f][0-9a-f])+", re.I)
_LONGEST_LISTED_URL = 160


def _as_text(value: object) -> object:
    """Spells out what escaping leaves: marks that reorder a line, and control codes that XML forbids."""
    if value is None:
        return ""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _relative(moment: float) -> str:
    ahead = moment - time.time()
    if abs(ahead) < 10:
        return "just now" if ahead < 0 else "now"
    return f"in {rough_duration(ahead)}" if ahead > 0 else f"{rough_duration(-ahead)} ago"


def _is_a_moment(value: float | None) -> bool:
    """Whether a time can be shown. A person may have set one to infinity."""
    return value is not None and abs(value - time.time()) < 1000 * 365 * DAY


def readable(url: str) -> str:
    """A URL with the letters and signs of all scripts unescaped. What cannot be seen stays escaped."""
    return _LETTERS.sub(lambda run: _decoded(run[0]), shown_url(url))


def _decoded(escaped: str) -> str:
    try:
        text = unquote(escaped, errors="strict")
    except UnicodeError:
        return escaped
    return "".join(each if each.isprintable() else quote(each) for each in text)


def shown_url(url: str) -> str:
    """A URL without its password, which a row that a person inserted may hold."""
    return without_password(url) if "@" in "".join(url.split("/")[:3]) else url


TEMPLATES = Environment(
    loader=PackageLoader("crawlproj.dashboard"),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    # In a field, line breaks and tabs must come back as they went.
    "as_typed": escape,
    "counted": counted,
    "duration": rough_duration,
    "iso": iso_time,
    "number": "{:,}".format,
    "readable": readable,
    "short_url": lambda url: one_line(readable(url), _LONGEST_LISTED_URL),
    "relative": _relative,
    "shown_time": shown_time,
    "size": rough_size,
    "web_url": identity,
}
TEMPLATES.globals |= {"is_held": is_held, "program": program}
TEMPLATES.tests["a_moment"] = _is_a_moment
