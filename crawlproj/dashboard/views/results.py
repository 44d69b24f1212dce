"""A spider's results, on screen and as downloads."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import TextIO

import orjson
from starlette.responses import Response, StreamingResponse

from crawlproj.addon.result_reports import flat_fields, result_rows, result_table
from crawlproj.addon.result_tables import count_results, current_results
from crawlproj.changes.log import SPIDER_PREFIX, Change, project_names
from crawlproj.common.file_names import safe_name
from crawlproj.common.files import write_csv, write_json
from crawlproj.dashboard.context import ROWS, RequestContext, found
from crawlproj.dashboard.paging import screen_of
from crawlproj.dashboard.queries import ChangeFilter, count_changes, latest_changes

_RECENT = 10
_MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}


def listing(context: RequestContext) -> Response:
    projects = project_names(context.db)
    if not (projects or context.text("spider")):
        return context.render("results.html", projects=projects)
    db, project = context.db, _project(context, projects)
    screen = screen_of(context, count_results(db, project))
    rows = [(row, flat_fields(row.result)) for row in current_results(db, project, screen.start, ROWS)]
    of_project = ChangeFilter(SPIDER_PREFIX + project)
    change_screen = screen_of(context, count_changes(db, of_project), "older", _RECENT)
    changes = latest_changes(db, _RECENT, of_project, change_screen.start)
    return context.render(
        "results.html",
        projects=projects,
        project=project,
        columns=list(dict.fromkeys(name for _, fields in rows for name in fields)),
        rows=rows,
        screen=screen,
        changes=[(change, *_described(change)) for change in changes],
        change_screen=change_screen,
    )


def _described(change: Change) -> tuple[dict[str, object], dict[str, dict[str, object]]]:
    """The fields that stayed, which tell which result it is; and the old and new values of the others."""
    edits = orjson.loads(change.fields or "{}")
    return {
        name: value for name, value in flat_fields(change.result or "{}").items() if name not in edits
    }, edits


def download(context: RequestContext) -> Response:
    form, project = context.text("form"), _project(context, project_names(context.db))
    media_type = found(_MEDIA_TYPES.get(form))
    # Written first, so that a slow download keeps no transaction open.
    file = TemporaryFile("w+", encoding="utf-8", newline="")  # noqa: SIM115
    if form == "csv":
        write_csv(*result_table(context.db, project), file)
    else:
        write_json(result_rows(context.db, project), file)
    name = safe_name(project.encode("ascii", "replace").decode(), 60)
    headers = {"Content-Disposition": f'attachment; filename="{name}.{form}"'}
    return StreamingResponse(_chunks(file), headers=headers, media_type=media_type)


def _project(context: RequestContext, projects: list[str]) -> str:
    wanted = context.text("spider")
    return found(next((name for name in projects if wanted in ("", name)), None))


def _chunks(file: TextIO) -> Iterator[str]:
    with file:
        file.seek(0)
        while chunk := file.read(1 << 16):
            yield chunk


PAGES = {"/results": listing, "/results.{form}": download}
