"""How an endpoint is declared, and how a request becomes the checked values that it is called with."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import orjson
from starlette.exceptions import HTTPException

from crawlproj.common.text import one_line
from crawlproj.common.times import iso_time, parse_span
from crawlproj.common.user_input import suggestion, switch, whole_number
from crawlproj.dashboard.context import ROWS, RequestContext
from crawlproj.errors import UsageError
from crawlproj.sites.registry import Site

Row = TypeVar("Row")
Json = dict[str, Any]

_MOST_ROWS = 1000


class Refusal(HTTPException):
    """An error that one field is the cause of."""

    def __init__(self, field: str, cause: str, status: int = 400) -> None:
        super().__init__(status, f"{field}: {cause}")
        self.field = field


class Kind(NamedTuple):
    """A type of value: its JSON Schema, and its parser, which raises ValueError."""

    schema: Json
    parse: Callable[[Any], Any]


class Field(NamedTuple):
    """A parameter of the path or the query, or a member of the body."""

    name: str
    kind: Kind
    meaning: str
    is_required: bool = False


def _text(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("expected text")
    return value


def number(least: int = 0, most: int | None = None) -> Kind:
    schema = {"type": "integer", "minimum": least} | ({"maximum": most} if most else {})
    return Kind(schema, lambda value: whole_number(str(value), least, most))


def one_of(choices: type[StrEnum]) -> Kind:
    def parse(value: object) -> StrEnum:
        with suppress(ValueError):
            return choices(_text(value))
        raise ValueError(f"expected one of {', '.join(choices)}")

    return Kind({"type": "string", "enum": list(choices)}, parse)


TEXT = Kind({"type": "string"}, _text)
SWITCH = Kind({"type": "boolean"}, lambda value: switch(str(value)))
MOMENT = Kind({"type": "string"}, lambda value: parse_span(_text(value), time.time())[0])
ID = Field("id", number(), "Its id.", is_required=True)
SITE = Field("site", TEXT, "Only this site: its id, or its start URL.")
LIMIT = Field("limit", number(1, _MOST_ROWS), f"The most items in one answer: {ROWS}.")


class Call:
    """One request to an endpoint, with its checked values. One that was not given is None."""

    def __init__(self, context: RequestContext, values: Mapping[str, Any]) -> None:
        self.context, self.reader, self.db = context, context.reader, context.db
        self.limit: int = values.get("limit") or ROWS
        self.headers: dict[str, str] = {}
        """Further headers of the answer."""
        self._values = values

    def __getitem__(self, name: str) -> Any:
        return self._values.get(name)

    def site_in_path(self) -> Site:
        if self["id"] not in self.context.site_ids.values():
            raise Refusal("id", "there is no such site", 404)
        return self.reader.sites.get(self["id"])

    def chosen_site(self) -> Site | None:
        if (typed := self["site"]) is None:
            return None
        if site_id := next((each for each in self.context.site_ids.values() if str(each) == typed), None):
            return self.reader.sites.get(site_id)
        with suppress(UsageError):
            return self.reader.site_meant_by(typed)
        raise Refusal("site", "there is no such site", 404)

    def listed(
        self,
        rows: Sequence[Row],
        as_json: Callable[[Row], Json],
        parameter: str,
        key_of: Callable[[Row], object],
    ) -> Json:
        """A list's answer, from one row more than the limit. The next goes on from the last item's key."""
        shown, link = rows[: self.limit], None
        if rows[self.limit :]:
            request = self.context.request
            query = {**request.query_params, parameter: key_of(shown[-1])}
            if self["since"] is not None:
                # "An hour ago" must not move on while a client reads.
                query["since"] = iso_time(self["since"])
            link = f"{request.scope['path']}?{urlencode(query)}"
        return {"items": list(map(as_json, shown)), "next": link}


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One operation. Its function's name is its id, and its docstring is its summary."""

    method: str
    path: str
    work: Callable[[Call], Json | None]
    answer: Json | None
    """The JSON Schema of what it returns."""
    fields: Sequence[Field] = ()
    """Of the query for GET, and otherwise of the body."""
    status: int = 200

    @property
    def writes(self) -> bool:
        return self.method != "GET"

    @property
    def path_fields(self) -> list[Field]:
        return [ID] if "{id}" in self.path else []

    def values_of(self, path: Mapping[str, str], query: Iterable[tuple[str, str]], body: bytes) -> Json:
        in_query = {name: text for name, text in query if text}
        try:
            values = _checked(self.path_fields, path)
        except Refusal as error:
            error.status_code = 404
            raise
        if self.writes:
            return values | _checked([], in_query) | _checked(self.fields, _object_in(body))
        return values | _checked(self.fields, in_query)


def _object_in(body: bytes) -> Json:
    with suppress(orjson.JSONDecodeError):
        if isinstance(given := orjson.loads(body.removeprefix(b"\xef\xbb\xbf") or b"{}"), dict):
            return given
    raise HTTPException(400, "the body must be a JSON object")


def _checked(fields: Sequence[Field], given: Mapping[str, object]) -> Json:
    """A mistyped filter is refused, as it would otherwise quietly match everything."""
    names = [field.name for field in fields]
    if unknown := [one_line(name, 60) for name in given if name not in names]:
        raise Refusal(unknown[0], f"it is not known here{suggestion(unknown[0], names)}")
    return {field.name: _parsed(field, given.get(field.name)) for field in fields}


def _parsed(field: Field, value: object) -> Any:
    if value is None and field.is_required:
        raise Refusal(field.name, "it is required")
    try:
        return None if value is None else field.kind.parse(value)
    except ValueError as error:
        raise Refusal(field.name, str(error)) from None
