"""The endpoints that write. They call the same actions as the pages' forms, with the same limits."""

from collections.abc import Iterator
from contextlib import contextmanager

from crawlproj.dashboard import actions
from crawlproj.dashboard.api import schemas
from crawlproj.dashboard.api.endpoints import SWITCH, TEXT, Call, Endpoint, Field, Json, Kind, Refusal, number
from crawlproj.dashboard.api.reading import change_in_path, feed_json, part_json, site_json
from crawlproj.dashboard.input_checks import ADDRESS, EDITABLE, FieldError
from crawlproj.feeds.registry import FeedRow
from crawlproj.feeds.status import FeedReport, feed_reports
from crawlproj.sites.ignored_parts import IgnoredPart, part_with_id


def add_site(call: Call) -> Json:
    """Add a site or one page by its `url`, or a watch list by its `list`."""
    reader, options = call.reader, call["options"] or {}
    if (call["url"] is None) == (call["list"] is None):
        raise Refusal("url", "give either url or list")
    if call["list"] is not None:
        with _address_is("list"):
            site = actions.add_list(reader, call["list"], options, name=call["name"] or "")
    elif call["name"]:
        raise Refusal("name", "only a list has one")
    else:
        with _address_is("url"):
            site = actions.add_site(reader, call["url"], options, is_one_page=bool(call["one_page"]))
    return site_json(call, site.site_id)


def edit_site(call: Call) -> Json:
    """Change the given options of a site, or the rows of a list."""
    with _address_is("list"):
        site = actions.edit_site(call.reader, call.site_in_path(), call["options"] or {}, rows=call["list"])
    return site_json(call, site.site_id)


def remove_site(call: Call) -> None:
    """Remove a site, with its history."""
    actions.remove_site(call.reader, call.site_in_path())


def check_site(call: Call) -> None:
    """Have all of a site checked soon."""
    actions.check_now(call.reader, call.site_in_path())


def accept_run(call: Call) -> None:
    """Have a site checked soon, and the answers that were held back believed."""
    actions.accept(call.reader, call.site_in_path())


def pause_site(call: Call) -> Json:
    """Pause a site."""
    actions.pause(call.reader, call.site_in_path())
    return site_json(call, call["id"])


def resume_site(call: Call) -> Json:
    """End a site's pause."""
    actions.resume(call.reader, call.site_in_path())
    return site_json(call, call["id"])


def notify_for_site(call: Call) -> Json:
    """Send a test notification to a site's targets."""
    return {"message": actions.send_test(call.reader, call.site_in_path())}


def ignore_passage(call: Call) -> Json:
    """Ignore one of a change's `passages` from now on."""
    return part_json(actions.ignore(call.reader, change_in_path(call), call["key"]))


def ignore_on_every_page(call: Call) -> Json:
    """Ignore a part on every page of its site."""
    actions.ignore_on_every_page(call.reader, _part(call))
    return part_json(_part(call))


def undo_ignore(call: Call) -> None:
    """Let an ignored part count again."""
    actions.undo_ignore(call.reader, _part(call))


def add_feed(call: Call) -> Json:
    """Add a feed, or a page that advertises one."""
    with _address_is("url"):
        feed = actions.add_feed(call.reader, call["url"], call["options"] or {})
    return feed_json(_report(call, feed.feed_id))


def edit_feed(call: Call) -> Json:
    """Set a feed's interval or title, or add a subscriber."""
    actions.edit_feed(call.reader, _feed(call), call["options"])
    return feed_json(_report(call, call["id"]))


def remove_feed(call: Call) -> None:
    """Remove a feed."""
    actions.remove_feed(call.reader, _feed(call))


def check_feed(call: Call) -> None:
    """Have a feed polled soon."""
    actions.check_feed_now(call.reader, _feed(call))


def notify_for_feed(call: Call) -> Json:
    """Send a test notification to a feed's subscribers."""
    return {"message": actions.send_feed_test(call.reader, _feed(call))}


def unsubscribe(call: Call) -> Json:
    """Remove one of a feed's subscribers."""
    report = _report(call, call["id"])
    if call["subscriber"] not in (each.subscriber_id for each in report.subscribers):
        raise Refusal("subscriber", "the feed has no such subscriber", 404)
    actions.unsubscribe(call.reader, report.feed, call["subscriber"])
    return feed_json(_report(call, call["id"]))


def _feed(call: Call) -> FeedRow:
    return _report(call, call["id"]).feed


def _report(call: Call, feed_id: int) -> FeedReport:
    if not (reports := feed_reports(call.db, call.context.now, feed_id=feed_id)):
        raise Refusal("id", "there is no such feed", 404)
    return reports[0]


def _part(call: Call) -> IgnoredPart:
    if not (part := part_with_id(call.db, call["id"])):
        raise Refusal("id", "there is no such ignored part", 404)
    return part


@contextmanager
def _address_is(field: str) -> Iterator[None]:
    """The form has one field for a URL or a list, where the API has two."""
    try:
        yield
    except FieldError as error:
        renamed = {field if name == ADDRESS else name: text for name, text in error.problems.items()}
        raise FieldError(renamed) from None


def _options(given: object) -> dict[str, str]:
    if not isinstance(given, dict):
        raise ValueError("expected an object")
    return {name: _as_typed(name, value) for name, value in given.items()}


def _as_typed(name: str, value: object) -> str:
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    if isinstance(value, list | dict):
        raise Refusal(name, "expected text, a number, true, false, null or a list of lines")
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def _options_named(meanings: dict[str, str]) -> Kind:
    value = {"type": ["string", "number", "boolean", "array", "null"], "items": {"type": "string"}}
    members = {name: value | {"description": meaning} for name, meaning in meanings.items()}
    return Kind({"type": "object", "properties": members, "additionalProperties": value}, _options)


_SITE_OPTIONS = Field(
    "options",
    _options_named({name: option.help for name, option in EDITABLE.items() if not option.names_file}),
    "Options as the command line takes them. Null forgets one.",
)
_FEED_OPTIONS = _options_named({"every": "poll this often", "notify": "an Apprise URL to send entries to"})
_LIST = Field("list", TEXT, "A watch list: one URL a line, or CSV.")
_NEW_SITE = [
    Field("url", TEXT, "The start URL."),
    Field("one_page", SWITCH, "Watch only the page at `url`."),
    _LIST,
    Field("name", TEXT, "The list's name."),
    _SITE_OPTIONS,
]
_NEW_FEED = [
    Field("url", TEXT, "The feed's address.", is_required=True),
    Field("options", _FEED_OPTIONS, "`every`, `notify` and credentials."),
]
_FEED_EDITS = [Field("options", _FEED_OPTIONS, "`every`, `notify` and `title`.", is_required=True)]
_KEY = [Field("key", TEXT, "The passage's key.", is_required=True)]
_SUBSCRIBER = [Field("subscriber", number(), "The number after the # in `subscribers`.", is_required=True)]

ENDPOINTS = [
    Endpoint("POST", "/api/sites", add_site, schemas.SITE, _NEW_SITE, status=201),
    Endpoint("PATCH", "/api/sites/{id}", edit_site, schemas.SITE, [_SITE_OPTIONS, _LIST]),
    Endpoint("DELETE", "/api/sites/{id}", remove_site, None, status=204),
    Endpoint("POST", "/api/sites/{id}/check", check_site, None, status=202),
    Endpoint("POST", "/api/sites/{id}/accept", accept_run, None, status=202),
    Endpoint("POST", "/api/sites/{id}/pause", pause_site, schemas.SITE),
    Endpoint("POST", "/api/sites/{id}/resume", resume_site, schemas.SITE),
    Endpoint("POST", "/api/sites/{id}/test-notification", notify_for_site, schemas.MESSAGE),
    Endpoint("POST", "/api/changes/{id}/ignore", ignore_passage, schemas.IGNORED_PART, _KEY, status=201),
    Endpoint("POST", "/api/ignored/{id}/every-page", ignore_on_every_page, schemas.IGNORED_PART),
    Endpoint("DELETE", "/api/ignored/{id}", undo_ignore, None, status=204),
    Endpoint("POST", "/api/feeds", add_feed, schemas.FEED, _NEW_FEED, status=201),
    Endpoint("PATCH", "/api/feeds/{id}", edit_feed, schemas.FEED, _FEED_EDITS),
    Endpoint("DELETE", "/api/feeds/{id}", remove_feed, None, status=204),
    Endpoint("POST", "/api/feeds/{id}/check", check_feed, None, status=202),
    Endpoint("POST", "/api/feeds/{id}/test-notification", notify_for_feed, schemas.MESSAGE),
    Endpoint("POST", "/api/feeds/{id}/unsubscribe", unsubscribe, schemas.FEED, _SUBSCRIBER),
]
