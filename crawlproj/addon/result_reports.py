"""A spider's current results, as rows."""

from collections.abc import Callable, Iterator
from typing import Any

import orjson

from crawlproj.addon.result_rules import fields_of
from crawlproj.addon.result_tables import CurrentResult, current_results
from crawlproj.changes.log import Change
from crawlproj.common.times import iso_time
from crawlproj.store.database import Database

_OWN_COLUMNS = ("project", "taskid", "url", "updatetime")


def result_rows(db: Database, project: str) -> Iterator[dict[str, Any]]:
    return map(result_json, current_results(db, project))


def result_json(row: CurrentResult) -> dict[str, Any]:
    return row._asdict() | {"result": orjson.loads(row.result), "updatetime": iso_time(row.updatetime)}


def result_table(db: Database, project: str) -> tuple[list[str], Iterator[dict[str, object]]]:
    """The columns, with one for each field of any result, and the rows."""
    found = (_column_of(name) for row in current_results(db, project) for name in flat_fields(row.result))
    blank: dict[str, object] = dict.fromkeys(_OWN_COLUMNS) | dict.fromkeys(found)
    return list(blank), (blank | _cells(row) for row in current_results(db, project))


def flat_fields(result: str) -> dict[str, object]:
    """A result's fields as table cells. Nested values stay JSON."""
    fields = fields_of(orjson.loads(result)).items()
    return {name: _json(value) if isinstance(value, list | dict) else value for name, value in fields}


def summary_of(change: Change, shown: Callable[[str], str] = str) -> str:
    """The fields that differ, or else the whole result. `shown` may shorten each value."""
    edits = (
        f"{name}: {shown(_json(edit['old']))} -> {shown(_json(edit['new']))}"
        for name, edit in orjson.loads(change.fields or "{}").items()
    )
    return ", ".join(edits) or shown(change.result or "")


def _cells(row: CurrentResult) -> dict[str, object]:
    own = {name: getattr(row, name) for name in _OWN_COLUMNS} | {"updatetime": iso_time(row.updatetime)}
    return own | {_column_of(name): value for name, value in flat_fields(row.result).items()}


def _column_of(field: str) -> str:
    return f"result.{field}" if field in _OWN_COLUMNS or field.startswith("result.") else field


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
