"""What a view is given for one HTTP request, and how it is called."""

import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing
from enum import StrEnum
from importlib.resources import files
from pathlib import PurePath
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from crawlproj.changes.reader import StoreReader
from crawlproj.common.text import one_line
from crawlproj.dashboard.templating import TEMPLATES
from crawlproj.dashboard.tokens import FEED_PATH
from crawlproj.errors import CrawlError, UsageError
from crawlproj.sites.registry import Site, site_ids_by_name
from crawlproj.store.opening import open_existing

Found = TypeVar("Found")
Choice = TypeVar("Choice", bound=StrEnum)

ROWS = 50
LARGEST_BODY = 2 * 1024 * 1024
_MOST_FIELDS = 1000
_STATIC = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

Form = ImmutableMultiDict[str, str]
View = Callable[["RequestContext"], Response]


class RequestContext:
    """One request's parameters, its snapshot of the store, and the means to render its page."""

    def __init__(self, request: Request, reader: StoreReader, form: Form | None = None) -> None:
        self.request = request
        self.form = form or Form()
        """What was posted. `getlist` gives a repeated field."""
        self.may_write: bool = request.app.state.may_write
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

    def feed_address(self, **filters: object) -> str:
        """The path and query of the Atom feed with these filters, and a key that reads nothing else."""
        query = {name: str(value) for name, value in filters.items() if value not in (None, "")}
        return (
            f"{FEED_PATH}?{urlencode({**query, 'key': self.request.app.state.token.feed_key(query.items())})}"
        )

    def redirect(self, path: str) -> Response:
        """The answer to a form that has done its work."""
        return RedirectResponse(path, 303)

    def render(self, template: str, media_type: str = "text/html", /, **values: Any) -> Response:
        return Response(_filled(template, self.request, {"context": self, **values}), media_type=media_type)

    def render_form(self, template: str, errors: Mapping[str, str], /, **values: Any) -> Response:
        """A page with the errors of its form, by field."""
        page = self.render(template, errors=errors, **values)
        page.status_code = 400 if errors else 200
        return page


def found(value: Found | None) -> Found:
    if value is None:
        raise HTTPException(404)
    return value


def answering(view: View, location: str) -> Callable[[Request], Response]:
    """Wraps a view as a handler, which Starlette runs in a thread with a connection of its own."""

    def answer(request: Request) -> Response:
        with closing(open_existing(location, to_write=False)) as db, db.snapshot():
            return view(RequestContext(request, StoreReader(db)))

    return answer


def writing(view: View, location: str) -> Callable[[Request], Awaitable[Response]]:
    """Wraps a view that takes `context.form`, and makes its own transactions."""

    async def answer(request: Request) -> Response:
        return await run_writing(view, location, request, await read_form(request))

    return answer


async def run_writing(view: View, location: str, request: Request, form: Form | None = None) -> Response:
    def run() -> Response:
        with closing(open_existing(location, to_write=True)) as db:
            db.longest_wait = 30  # Somebody is waiting for the answer.
            return view(RequestContext(request, StoreReader(db), form))

    return await run_in_threadpool(run)


async def read_body(request: Request, media_type: str, limit: int = LARGEST_BODY) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise HTTPException(413, f"the request is larger than {limit >> 10:,} KiB")
    except ClientDisconnect:
        raise HTTPException(400, "the request was cut short") from None
    if body and request.headers.get("content-type", "").partition(";")[0].strip().lower() != media_type:
        raise HTTPException(415, f"send it with `Content-Type: {media_type}`")
    return bytes(body)


async def read_form(request: Request, limit: int = LARGEST_BODY) -> Form:
    text = (await read_body(request, "application/x-www-form-urlencoded", limit)).decode(errors="replace")
    try:
        return Form(parse_qsl(text, keep_blank_values=True, max_num_fields=_MOST_FIELDS))
    except ValueError:
        raise HTTPException(413, f"the form has more than {_MOST_FIELDS:,} fields") from None


def static_file(request: Request) -> Response:
    name = request.path_params["name"]
    file = found({each.name: each for each in (files(__package__) / "static").iterdir()}.get(name))
    return Response(file.read_bytes(), media_type=found(_STATIC.get(PurePath(name).suffix)))


def is_for_programs(request: Request) -> bool:
    return request.scope["path"].split("/")[1:2] in (["api"], ["metrics"])


def error_page(request: Request, error: Exception) -> Response:
    """The answer to a failure: a page for people, and JSON for programs."""
    if isinstance(error, HTTPException):
        status, cause, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, CrawlError):
        status, cause, headers = 400 if isinstance(error, UsageError) else 503, str(error), None
    else:
        status, cause, headers = 500, "the program went wrong; the server's log has the details", None
    if is_for_programs(request):
        return JSONResponse({"error": cause, "field": getattr(error, "field", None)}, status, headers)
    return plain_page("error.html", request, status, cause=cause)


def plain_page(template: str, request: Request, status: int, **values: Any) -> Response:
    """A page that needs no store, and so has no `context`."""
    return HTMLResponse(_filled(template, request, {"status": status, **values}), status)


def _filled(template: str, request: Request, values: Mapping[str, Any]) -> str:
    section = request.scope["path"].removeprefix("/").partition("/")[0]
    shared = {"section": section, "may_write": request.app.state.may_write}
    return TEMPLATES.get_template(template).render({**shared, **values})
