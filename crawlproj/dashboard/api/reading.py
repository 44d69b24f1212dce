"""The endpoints that read. Their rows come from the functions behind the commands' `--json`."""

from contextlib import closing
from itertools import islice

from crawlproj.addon.result_reports import result_json
from crawlproj.addon.result_tables import CurrentResult
from crawlproj.changes.diffs import change_json, diff_of_change, diff_since, last_diff
from crawlproj.changes.ignoring import key_of, pieces_of
from crawlproj.changes.kinds import Kind as ChangeKind
from crawlproj.changes.log import Change, project_names
from crawlproj.common.text import program
from crawlproj.common.times import iso_time
from crawlproj.common.user_input import whole_number
from crawlproj.corpus.search import search
from crawlproj.corpus.search_index import index_state
from crawlproj.dashboard.api import schemas
from crawlproj.dashboard.api.endpoints import (
    LIMIT,
    MOMENT,
    SITE,
    SWITCH,
    TEXT,
    Call,
    Endpoint,
    Field,
    Json,
    Kind,
    Refusal,
    number,
    one_of,
)
from crawlproj.dashboard.api.queries import SiteRun, latest_runs, results_after
from crawlproj.dashboard.api.schemas import list_of
from crawlproj.dashboard.indexing import indexer_of
from crawlproj.dashboard.link_lists import Which, links_of
from crawlproj.dashboard.queries import (
    ChangeFilter,
    PageRow,
    PageState,
    change_with_seq,
    earliest_changes,
    find_pages,
    latest_changes,
)
from crawlproj.dashboard.templating import shown_url
from crawlproj.errors import StoreError, UsageError
from crawlproj.feeds.status import FeedReport, feed_reports
from crawlproj.links.report import LinkRow, completed
from crawlproj.notify.targets import without_keys
from crawlproj.sites.ignored_parts import IgnoredPart
from crawlproj.sites.registry import id_of
from crawlproj.sites.status import site_report, status_rows
from crawlproj.store.opening import open_existing

_SECONDS_FOR_INDEXING = 20


def list_sites(call: Call) -> Json:
    """List the sites, with their health and options."""
    ids = [each for each in call.context.site_ids.values() if each > (call["after"] or 0)]
    return call.listed(_sites_json(call, ids[: call.limit + 1]), dict, "after", lambda row: row["id"])


def get_site(call: Call) -> Json:
    """Get one site."""
    return site_json(call, call.site_in_path().site_id)


def site_json(call: Call, site_id: int) -> Json:
    return _sites_json(call, [site_id])[0]


def _sites_json(call: Call, ids: list[int]) -> list[Json]:
    reports = (site_report(call.db, call.reader.sites.get(each), call.context.now) for each in ids)
    return [{"id": each, **row} for each, row in zip(ids, status_rows(call.db, reports), strict=True)]


def list_runs(call: Call) -> Json:
    """List the runs, newest first. A run of several sites has an item for each."""
    runs = latest_runs(call.db, call.limit + 1, id_of(call.chosen_site()), call["before"] or (2**62, 0))
    return call.listed(runs, _run_json, "before", lambda run: f"{run.run_id}-{run.site_id}")


def _run_json(run: SiteRun) -> Json:
    row = run._asdict()
    times = {name: row[name] and iso_time(row[name]) for name in ("started_at", "finished_at")}
    return {"id": row.pop("run_id"), "site": row.pop("name"), **row, **times}


def _run_key(text: str) -> tuple[int, int]:
    run_id, _, site_id = text.partition("-")
    return whole_number(run_id), whole_number(site_id or "0")


def list_changes(call: Call) -> Json:
    """List the changes, newest first; or with `after`, oldest first."""
    site = call.chosen_site()
    chosen = ChangeFilter(
        site=site.name if site else None,
        kind=call["kind"],
        search=call["q"] or "",
        since=call["since"],
        run_id=call["run"],
        after=call["after"] or 0,
        before=call["before"],
    )
    changes = (latest_changes if call["after"] is None else earliest_changes)(call.db, call.limit + 1, chosen)
    return call.listed(
        changes,
        lambda change: _without_login(change_json(call.reader, change, with_diff=bool(call["diff"]))),
        "before" if call["after"] is None else "after",
        lambda change: change.seq,
    )


def get_change(call: Call) -> Json:
    """Get one change by its `seq`, with its diff and the passages that can be ignored."""
    change = change_in_path(call)
    diff = diff_of_change(call.reader, change)
    passages = [
        {"key": key_of(piece), "removed": piece.removed, "added": piece.added}
        for hunk in (diff.hunks if diff else [])
        for passage in hunk.passages
        for piece in pieces_of(passage)
    ]
    row = change_json(call.reader, change, with_diff=False)
    return _without_login(row | {"diff": diff and diff.text, "passages": passages})


def change_in_path(call: Call) -> Change:
    if not (change := change_with_seq(call.db, call["id"])):
        raise Refusal("id", "there is no such change", 404)
    return change


def list_ignored_parts(call: Call) -> Json:
    """List the parts of a site that were ignored from a diff."""
    parts = sorted(part for parts in call.site_in_path().ignored_parts.values() for part in parts)
    later = [part for part in parts if part.part_id > (call["after"] or 0)]
    return call.listed(later, part_json, "after", lambda part: part.part_id)


def part_json(part: IgnoredPart) -> Json:
    row = part._asdict() | {"is_site_wide": bool(part.is_site_wide)}
    return {"id": row.pop("part_id"), **row}


def get_diff(call: Call) -> Json:
    """Get the diff of a page's last change, or of all since a time."""
    site, since = call.chosen_site(), call["since"]
    try:
        url, _ = call.reader.page_meant_by(call["url"])
    except UsageError as error:
        raise Refusal("url", str(error), 404) from None
    diff = last_diff(call.reader, url, site) if since is None else diff_since(call.reader, url, site, since)
    return {"url": url, "diff": diff and diff.text}


def search_pages(call: Call) -> Json:
    """Search the pages' text, best first."""
    site_id, skip = id_of(call.chosen_site()), call["skip"] or 0
    location = call.context.request.app.state.location
    indexer = indexer_of(location)
    # An update would shift the ranks under a client that is reading on.
    if call.context.may_write and not skip and not index_state(call.db).is_current:
        indexer.catch_up(_SECONDS_FOR_INDEXING)
    # The request's own snapshot is from before that update.
    with closing(open_existing(location, to_write=False)) as db, db.snapshot():
        if not (index := index_state(db)).exists:
            raise StoreError(
                indexer.error or f"there is no search index yet: `{program()} search WORD` builds it"
            )
        hits = search(db, call["q"], site_id, limit=call.limit + 1, offset=skip)
    call.headers["Search-Index"] = "current" if index.is_current else "behind"
    return call.listed(hits, lambda hit: dict(hit.as_json()), "skip", lambda _: skip + call.limit)


def list_feeds(call: Call) -> Json:
    """List the feeds."""
    reports = feed_reports(call.db, call.context.now)
    later = [each for each in reports if each.feed.feed_id > (call["after"] or 0)]
    return call.listed(later, feed_json, "after", lambda report: report.feed.feed_id)


def feed_json(report: FeedReport) -> Json:
    feed = report.feed
    masked = {"url": report.shown_url, "error": feed.error and without_keys(feed.error)}
    return {"id": feed.feed_id, **report.as_json(), **masked}


def list_pages(call: Call) -> Json:
    """List the URLs that sites visit."""
    chosen = id_of(call.chosen_site()), call["state"], call["q"] or ""
    pages = find_pages(call.db, *chosen, limit=call.limit + 1, after_id=call["after"] or 0)
    return call.listed(pages, _page_json, "after", lambda page: page.url_id)


def _page_json(page: PageRow) -> Json:
    names = ("url", "title", "status_code", "error", "content_type", "size")
    return _without_login({"id": page.url_id, **{name: getattr(page, name) for name in names}})


def _without_login(row: Json) -> Json:
    return row | {"url": shown_url(row["url"])}


def list_links(call: Call) -> Json:
    """List the broken, unverified or redirecting links, with their referrers."""
    site_id = id_of(call.chosen_site())
    links = links_of(call.context, site_id, call["kind"])
    later = completed(call.db, site_id, (link for link in links if link.url > (call["after"] or "")))
    return call.listed(list(islice(later, call.limit + 1)), LinkRow._asdict, "after", lambda link: link.url)


def list_results(call: Call) -> Json:
    """List the current results of a spider or a chain."""
    if call["spider"] not in project_names(call.db):
        raise Refusal("spider", "no such spider has run", 404)
    rows = results_after(call.db, call.limit + 1, call["spider"], call["after"] or 0)
    return call.listed(
        rows, lambda row: result_json(CurrentResult(*row[1:])), "after", lambda row: row.result_id
    )


_SET_BY_NEXT = "Where to go on from. `next` sets it."
_AFTER = Field("after", number(), _SET_BY_NEXT)
_SINCE = Field("since", MOMENT, "A duration ago, such as `7d`, or an ISO time.")
_IN_URL = Field("q", TEXT, "Words in the URL, the title or a change's excerpt.")
_OF_CHANGES = [
    SITE,
    Field("kind", one_of(ChangeKind), "Only this kind."),
    _IN_URL,
    _SINCE,
    Field("run", number(), "Only those of the run with this id."),
    Field("diff", SWITCH, "Add each change's diff."),
    Field("after", number(), "Only those after this `seq`, oldest first. 0 gives all."),
    Field("before", number(1), "Only those before this `seq`."),
    LIMIT,
]
_OF_RUNS = [SITE, Field("before", Kind(TEXT.schema, _run_key), _SET_BY_NEXT), LIMIT]
_OF_DIFF = [Field("url", TEXT, "The page.", is_required=True), _SINCE, SITE]
_OF_SEARCH = [
    Field("q", TEXT, "The words. A phrase goes in quotes.", is_required=True),
    SITE,
    Field("skip", number(0, 1_000_000), _SET_BY_NEXT),
    LIMIT,
]
_OF_PAGES = [SITE, Field("state", one_of(PageState), "Only in this state."), _IN_URL, _AFTER, LIMIT]
_OF_LINKS = [
    SITE,
    Field("kind", one_of(Which), "`broken` by default."),
    Field("after", TEXT, _SET_BY_NEXT),
    LIMIT,
]
_OF_RESULTS = [
    Field("spider", TEXT, "A spider's name, or a chain's project.", is_required=True),
    _AFTER,
    LIMIT,
]

ENDPOINTS = [
    Endpoint("GET", "/api/sites", list_sites, list_of(schemas.SITE), [_AFTER, LIMIT]),
    Endpoint("GET", "/api/sites/{id}", get_site, schemas.SITE),
    Endpoint(
        "GET", "/api/sites/{id}/ignored", list_ignored_parts, list_of(schemas.IGNORED_PART), [_AFTER, LIMIT]
    ),
    Endpoint("GET", "/api/runs", list_runs, list_of(schemas.RUN), _OF_RUNS),
    Endpoint("GET", "/api/changes", list_changes, list_of(schemas.CHANGE), _OF_CHANGES),
    Endpoint("GET", "/api/changes/{id}", get_change, schemas.CHANGE),
    Endpoint("GET", "/api/diff", get_diff, schemas.DIFF, _OF_DIFF),
    Endpoint("GET", "/api/search", search_pages, list_of(schemas.HIT), _OF_SEARCH),
    Endpoint("GET", "/api/feeds", list_feeds, list_of(schemas.FEED), [_AFTER, LIMIT]),
    Endpoint("GET", "/api/pages", list_pages, list_of(schemas.PAGE), _OF_PAGES),
    Endpoint("GET", "/api/links", list_links, list_of(schemas.LINK), _OF_LINKS),
    Endpoint("GET", "/api/results", list_results, list_of(schemas.RESULT), _OF_RESULTS),
]
