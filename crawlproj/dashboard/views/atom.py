"""The Atom feed of changes. Each change of the last month has an entry, or is counted in one."""

from collections import Counter
from typing import NamedTuple
from urllib.parse import urlencode

from starlette.responses import Response

from crawlproj.changes.digests import short_diff
from crawlproj.changes.kinds import WITH_DIFFS
from crawlproj.changes.log import Change, last_seq
from crawlproj.common.text import short_hash
from crawlproj.common.times import DAY
from crawlproj.dashboard.change_lists import listed
from crawlproj.dashboard.context import ROWS, RequestContext
from crawlproj.dashboard.queries import (
    ChangeFilter,
    count_changes,
    feed_changes,
    latest_changes,
    page_at,
)
from crawlproj.dashboard.views.changes import chosen_filter, filter_parameters, filter_words

_DAYS = 30
_MOST_OF_A_RUN = 200
_MOST_ENTRIES = 1000
# A feed reader asks often, and must not make the server compare megabytes each time.
_LARGEST_DIFFED = 100_000
_MOST_DIFFED = 20


class Remainder(NamedTuple):
    """An entry for changes that have none of their own."""

    key: str
    number: int
    which: str
    time: float
    query: str
    """The parameters with which the dashboard lists them."""


def feed(context: RequestContext) -> Response:
    db, parameters = context.db, filter_parameters(context)
    headers = {"ETag": f'W/"{last_seq(db)}"'}
    if context.request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    changes, remainders = _entries(context, _of_last_month(context), parameters)
    edits = [change for change in changes if change.kind in WITH_DIFFS][:_MOST_DIFFED]
    response = context.render(
        "changes.atom",
        "application/atom+xml",
        rows=listed(context, changes),
        remainders=remainders,
        diffs={each.seq: short_diff(context.reader, each) for each in edits if _is_small(context, each.url)},
        query=urlencode(parameters),
        filter_words=filter_words(context),
    )
    response.headers.update(headers)
    return response


def _of_last_month(context: RequestContext) -> ChangeFilter:
    """The request's filter, for the month up to its newest change, or the last screen if that is more."""
    chosen = chosen_filter(context)
    times = [change.time for change in latest_changes(context.db, ROWS, chosen)] or [0]
    return chosen._replace(since=min(*times, times[0] - _DAYS * DAY))


def _entries(
    context: RequestContext, chosen: ChangeFilter, parameters: dict[str, str]
) -> tuple[list[Change], list[Remainder]]:
    rows = feed_changes(context.db, chosen, _MOST_OF_A_RUN, _MOST_ENTRIES)
    shown, newest_of_runs = Counter(row.run_id for row in rows), {row.run_id: row for row in rows[::-1]}
    of_filter = short_hash(urlencode(parameters))
    remainders = [
        Remainder(
            f"{of_filter}:run:{run_id}:{row.in_run}",
            row.in_run - shown[run_id],
            "in this run",
            row.change.time,
            urlencode(parameters | {"run": run_id}),
        )
        for run_id, row in newest_of_runs.items()
        if row.in_run > shown[run_id]
    ]
    if len(rows) == _MOST_ENTRIES:
        earlier = count_changes(context.db, chosen) - sum(row.in_run for row in newest_of_runs.values())
        key = f"{of_filter}:earlier:{int(rows[0].change.time // DAY)}"
        if earlier:
            remainders.append(
                Remainder(key, earlier, "before these", rows[-1].change.time, urlencode(parameters))
            )
    return [row.change for row in rows], remainders


def _is_small(context: RequestContext, url: str) -> bool:
    page = page_at(context.db, url)
    return bool(page and (page.size or 0) <= _LARGEST_DIFFED)


PAGES = {"/changes.atom": feed}
