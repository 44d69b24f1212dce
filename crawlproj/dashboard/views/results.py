"""A spider's results, on screen and as downloads."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import TextIO

from starlette.responses import Response, StreamingResponse

from crawlproj.addon.result_reports import flat_fields, result_rows, result_table, summary_of
from crawlproj.addon.result_tables import count_results, current_results
from crawlproj.changes.log import SPIDER_PREFIX, project_names
from crawlproj.common.file_names import safe_name
from crawlproj.common.files import write_csv, write_json
from crawlproj.dashboard.context import ROWS, RequestContext, found
from crawlproj.dashboard.queries import latest_changes

_MOST_COLUMNS = 12
_RECENT = 10
_MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}


def listing(context: RequestContext) -> Response:
    projects = project_names(context.db)
    if not (projects or context.text("spider")):
        return context.render("results.html", projects=projects)
    project, skip = _project(context, projects), context.number("skip") or 0
    total = count_results(context.db, project)
    rows = [(row, flat_fields(row.result)) for row in current_results(context.db, project, skip, ROWS)]
    changes = latest_changes(context.db, _RECENT, site=SPIDER_PREFIX + project)
    return context.render(
        "results.html",
        projects=projects,
        project=project,
        total=total,
        columns=list(dict.fromkeys(name for _, fields in rows for name in fields))[:_MOST_COLUMNS],
        rows=rows,
        changes=[(change, summary_of(change)) for change in changes],
        more=context.link_with(skip=skip + ROWS) if skip + ROWS < total else None,
    )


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
