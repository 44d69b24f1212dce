"""Puts each `allow` and `deny` of the first format on one line, as a line is now a pattern of its own."""

import json
import re
from typing import NamedTuple

from crawlproj.store.database import Database

_VERBOSE = re.compile(r"\(\?[a-z]*x[a-z-]*[:)]")
_PART = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]])*\]|\(\?#[^)]*\)|(?P<ignored>#[^\n]*|\n)", re.S)


class _Site(NamedTuple):
    site_id: int
    options: str


def join_pattern_lines(db: Database) -> None:
    for site_id, stored in db.rows(_Site, "SELECT site_id, options FROM sites"):
        options = json.loads(stored)
        if joined := {
            name: on_one_line(options[name]) for name in ("allow", "deny") if "\n" in options.get(name, "")
        }:
            update = "UPDATE sites SET options = :options WHERE site_id = :site"
            db.run(update, options=json.dumps(options | joined, sort_keys=True), site=site_id)


def on_one_line(pattern: str) -> str:
    """The same regular expression without line breaks. A verbose one loses its comments."""
    if _VERBOSE.search(pattern):
        pattern = _PART.sub(lambda part: " " if part["ignored"] else part[0], pattern)
    return re.sub(r"\\?\n|(\\.)", lambda found: found[1] or r"\n", pattern)
