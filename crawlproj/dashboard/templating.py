"""The templates, and the few ways in which they spell a value."""

import time

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crawlproj.rules.moments import iso_time, shown_time
from crawlproj.rules.urls import identity
from crawlproj.text import counted, printable, program, rough_duration, rough_size, without_password


def _as_text(value: object) -> object:
    """Escaping leaves the marks that reorder a line, and control codes, which XML forbids."""
    if value is None:
        return ""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _relative(moment: float) -> str:
    ahead = moment - time.time()
    if abs(ahead) < 10:
        return "just now" if ahead < 0 else "now"
    return f"in {rough_duration(ahead)}" if ahead > 0 else f"{rough_duration(-ahead)} ago"


def _shown_url(url: str) -> str:
    """A row that a person inserted may hold a password."""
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
    "counted": counted,
    "duration": rough_duration,
    "iso": iso_time,
    "number": "{:,}".format,
    "relative": _relative,
    "shown_time": shown_time,
    "shown_url": _shown_url,
    "size": rough_size,
    "web_url": identity,
}
TEMPLATES.globals["program"] = program
