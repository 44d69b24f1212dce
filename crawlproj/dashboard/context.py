"""What a view is given for one HTTP request, and how it is called."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from enum import StrEnum
from importlib.resources import files
from typing import Any, TypeVar
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from crawlproj.changes.reader import StoreReader
from crawlproj.common.text import one_line
from crawlproj.dashboard.templating import TEMPLATES
from crawlproj.sites.registry import Site, site_ids_by_name
from crawlproj.store.opening import open_existing

Found = TypeVar("Found")
Choice = TypeVar("Choice", bound=StrEnum)

ROWS = 50
_STATIC = {"style.css": "text/css", "live.js": "text/javascript", "icon.svg": "image/svg+xml"}


class RequestContext:
    """One request's parameters, its snapshot of the store, and the means to render its page."""

    def __init__(self, request: Request, reader: StoreReader) -> None:
        self.request = request
        self.reader = reader
        self.db = reader.db
        self.now = time.time()
        self.site_ids = site_ids_by_name(self.db)

    def text(self, name: str) -> str:
        return one_line({**self.request.query_params, **self.request.path_params}.get(name, ""), 9000)

    def number(self, name: str) -> int | None:
        if not (text := self.text(name)):
            return None
        return int(found(text if text.isascii() and text.isdigit() and len(text) < 16 else None))

    def choice(self, name: str, kind: type[Choice]) -> Choice | None:
        text = self.text(name)
        return found({each.value: each for each in kind}.get(text)) if text else None

    def site(self, name: str = "site") -> Site | None:
        if (site_id := self.number(name)) is None:
            return None
        return self.reader.sites.get(found(site_id if site_id in self.site_ids.values() else None))

    def link_with(self, **changed: object) -> str:
        return f"{self.request.url.path}?{urlencode({**self.request.query_params, **changed})}"

    def paged(
        self, rows: list[Found], parameter: str, key_of: Callable[[Found], object]
    ) -> dict[str, object]:
        """One screen of rows, and a link to the next. Give it one row more than it shows, if there is one."""
        more = self.link_with(**{parameter: key_of(rows[ROWS - 1])}) if rows[ROWS:] else None
        return {"rows": rows[:ROWS], "more": more}

    def render(self, template: str, media_type: str = "text/html", /, **values: Any) -> Response:
        return Response(_filled(template, self.request, {"context": self, **values}), media_type=media_type)


def found(value: Found | None) -> Found:
    if value is None:
        raise HTTPException(404)
    return value


def answering(view: Callable[[RequestContext], Response], location: str) -> Callable[[Request], Response]:
    """Wraps a view as a handler, which Starlette runs in a thread with a connection of its own."""

    def answer(request: Request) -> Response:
        with closing(open_existing(location, to_write=False)) as db, db.snapshot():
            return view(RequestContext(request, StoreReader(db)))

    return answer


def static_file(request: Request) -> Response:
    name = request.path_params["name"]
    media_type = found(_STATIC.get(name))
    return Response((files(__package__) / "static" / name).read_bytes(), media_type=media_type)


def error_page(request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 503
    cause = error.detail if isinstance(error, HTTPException) else str(error)
    return HTMLResponse(_filled("error.html", request, {"status": status, "cause": cause}), status)


def _filled(template: str, request: Request, values: Mapping[str, Any]) -> str:
    return TEMPLATES.get_template(template).render(section=request.url.path.split("/")[1], **values)
