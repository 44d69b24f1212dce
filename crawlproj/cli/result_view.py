"""Changes to a spider's results, as a table or JSON Lines."""

import sys
from collections.abc import Iterator
from typing import Any

import orjson

from crawlproj.cli.output import KIND_COLOURS, is_terminal, print_table
from crawlproj.reports.formats import write_json
from crawlproj.reports.results import in_short
from crawlproj.rules.moments import iso_time, shown_time
from crawlproj.store.changes import SPIDER_PREFIX, Change
from crawlproj.text import one_line

_WIDEST_VALUE = 60


def print_result_changes(found: Iterator[Change], *, as_json: bool) -> int:
    if as_json:
        return write_json(map(_as_json, found), sys.stdout)
    rows = ((shown_time(each.time), each.kind, each.url, in_short(each, _shortened)) for each in found)
    return print_table(("time", "kind", "url", "result"), rows, KIND_COLOURS)


def _as_json(change: Change) -> dict[str, Any]:
    return {
        "seq": change.seq,
        "time": iso_time(change.time),
        "kind": change.kind,
        "url": change.url,
        "spider": change.site.removeprefix(SPIDER_PREFIX),
        "taskid": change.taskid,
        "result": orjson.loads(change.result or "null"),
        "fields": orjson.loads(change.fields or "{}"),
    }


def _shortened(text: str) -> str:
    return one_line(text, _WIDEST_VALUE) if is_terminal() else text
