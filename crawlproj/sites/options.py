"""The options of `scrapy crawl site`: one table says how each is read and whether it is remembered."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from crawlproj.common.text import without_password
from crawlproj.common.times import DAY, parse_duration
from crawlproj.common.urls import Address, parse_address
from crawlproj.common.user_input import regular_expression, switch, whole_number, worker_count
from crawlproj.content.filters import css_selector
from crawlproj.errors import UsageError

DEFAULT_MAX_AGE = DAY
DEFAULT_MAX_DEPTH = 500


def _max_age(text: str) -> float | None:
    try:
        return None if text.strip().lower() == "auto" else parse_duration(text)
    except ValueError as error:
        raise ValueError(f"{error}, or auto") from None


def _prefix(text: str) -> str:
    address = parse_address(text)
    if address.login:
        raise ValueError("a password belongs in url=")
    return address.url


REMEMBERED: dict[str, Callable[[str], Any]] = {
    "max_age": _max_age,
    "scope": _prefix,
    "allow": regular_expression,
    "deny": regular_expression,
    "max_depth": whole_number,
    "external": switch,
    "assets": switch,
    "select": css_selector,
    "ignore": css_selector,
}
OPTIONS: dict[str, Callable[[str], Any]] = {
    "url": parse_address,
    "urls": Path,
    "max_pages": whole_number,
    "workers": worker_count,
    "notify": str.strip,
    **REMEMBERED,
}


@dataclass(frozen=True, slots=True)
class SiteOptions:
    """A site's remembered options, with the defaults filled in."""

    max_age: float | None = DEFAULT_MAX_AGE
    """None: auto."""
    scope: str | None = None
    allow: re.Pattern[str] | None = None
    deny: re.Pattern[str] | None = None
    max_depth: int = DEFAULT_MAX_DEPTH
    external: bool = False
    assets: bool = False
    select: str | None = None
    ignore: str | None = None

    @property
    def is_auto(self) -> bool:
        return self.max_age is None

    @classmethod
    def read(cls, remembered: Mapping[str, str], *, is_list: bool) -> Self:
        defaults: dict[str, Any] = {"max_depth": 0} if is_list else {}
        return cls(**defaults | {name: _read(name, text) for name, text in remembered.items()})


@dataclass(frozen=True, slots=True)
class Job:
    """What one command asks for."""

    start: Address | None
    watch_list: Path | None
    edits: Mapping[str, str]
    """Options to remember, as they were typed; an empty one is to be forgotten."""
    max_pages: int | None
    revisit_all: bool
    workers: int
    notify: str | None = field(default=None, repr=False)
    """An Apprise URL; empty to end the digests."""

    @classmethod
    def read(cls, arguments: Mapping[str, object]) -> Self:
        given = {name: str(value) for name, value in arguments.items()}
        values = {name: _read(name, text) for name, text in given.items() if text or name not in REMEMBERED}
        if "url" in values and "urls" in values:
            raise UsageError("url and urls each name a site: give one of them")
        edits = {name: text for name, text in given.items() if name in REMEMBERED}
        revisit_all = values.get("max_age") == 0
        if revisit_all:
            del edits["max_age"]
        return cls(
            values.get("url"),
            values.get("urls"),
            edits,
            values.get("max_pages"),
            revisit_all,
            values.get("workers") or 1,
            (values["notify"] or "") if "notify" in values else None,
        )

    def applied_to(self, remembered: Mapping[str, str]) -> dict[str, str]:
        return {name: text for name, text in {**remembered, **self.edits}.items() if text}


def _read(name: str, text: str) -> Any:
    if name not in OPTIONS:
        guesses = get_close_matches(name.lower(), OPTIONS, n=1)
        hint = f"did you mean {guesses[0]}?" if guesses else "the options are " + ", ".join(OPTIONS)
        raise UsageError(f"unknown option {without_password(name)}: {hint}")
    if not text and name in ("max_pages", "workers", "notify"):
        return None
    try:
        # An unset shell variable must not turn "crawl this site" into "crawl every site".
        if not text:
            raise ValueError("the value is empty")
        return OPTIONS[name](text)
    except ValueError as error:
        raise UsageError(f"bad option {name}={without_password(text)}: {error}") from None
