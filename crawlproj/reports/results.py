"""A spider's current results, as rows."""

from collections.abc import Iterator
from typing import Any

import orjson

from crawlproj.rules.moments import iso_time
from crawlproj.rules.results import fields_of
from crawlproj.store.database import Database
from crawlproj.store.results import current_results

_OWN_COLUMNS = ("project", "taskid", "url", "updatetime")


def result_rows(db: Database, project: str) -> Iterator[dict[str, Any]]:
    for row in current_results(db, project):
        yield row._asdict() | {"result": orjson.loads(row.result), "updatetime": iso_time(row.updatetime)}


def result_table(db: Database, project: str) -> tuple[list[str], Iterator[dict[str, object]]]:
    """The columns, with one for each field of any result, and the rows."""
    found = (_column_of(name) for row in result_rows(db, project) for name in fields_of(row["result"]))
    blank: dict[str, object] = dict.fromkeys(_OWN_COLUMNS) | dict.fromkeys(found)
    return list(blank), (blank | _flat(row) for row in result_rows(db, project))


def _flat(row: dict[str, Any]) -> dict[str, object]:
    fields = fields_of(row.pop("result")).items()
    return row | {
        _column_of(name): orjson.dumps(value).decode() if isinstance(value, list | dict) else value
        for name, value in fields
    }


def _column_of(field: str) -> str:
    return f"result.{field}" if field in _OWN_COLUMNS or field.startswith("result.") else field
