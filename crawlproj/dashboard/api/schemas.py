"""The JSON Schemas of the API's answers. The tests hold real answers against them."""

from crawlproj.changes.kinds import Kind
from crawlproj.dashboard.api.endpoints import Json
from crawlproj.feeds.schedule import Status
from crawlproj.links.report import RowKind
from crawlproj.sites.status import Health

_TEXT, _WHOLE, _NUMBER, _SWITCH = ({"type": name} for name in ("string", "integer", "number", "boolean"))
_TIME = {"type": "string", "format": "date-time"}


def _maybe(schema: Json) -> Json:
    return schema | {"type": [schema["type"], "null"]}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}


def _object(title: str, /, *, optional: Json | None = None, **properties: Json) -> Json:
    members = properties | (optional or {})
    return {"title": title, "type": "object", "properties": members, "required": list(properties)}


def list_of(item: Json) -> Json:
    link = _maybe(_TEXT) | {"description": "The path and query of the next items, or null at the end."}
    return _object(f"{item['title']}List", items=_array(item), next=link)


ERROR = _object("Error", error=_TEXT, field=_maybe(_TEXT))
SITE = _object(
    "Site",
    id=_WHOLE,
    site=_TEXT,
    health=_TEXT | {"enum": list(Health)},
    problem=_maybe(_TEXT),
    options={"type": "object", "additionalProperties": _TEXT},
    known=_WHOLE,
    due=_WHOLE,
    failing=_WHOLE,
    workers=_WHOLE,
    last_run=_maybe(_TIME),
    next_run=_maybe(_TIME),
    template=_array(_TEXT),
    volatile=_array(_TEXT),
    changes_a_day=_maybe(_NUMBER),
    requests_a_day=_maybe(_NUMBER),
    sitemap_urls=_WHOLE,
    sitemap_trust=_maybe(_NUMBER),
    sitemap_heeded=_maybe(_SWITCH),
    store_size=_WHOLE,
)
RUN = _object(
    "Run",
    id=_WHOLE,
    site=_TEXT,
    site_id=_WHOLE,
    started_at=_TIME,
    finished_at=_maybe(_TIME),
    checked=_maybe(_WHOLE),
    changes=_maybe(_WHOLE),
    problem=_maybe(_TEXT),
)
CHANGE = _object(
    "Change",
    seq=_WHOLE,
    time=_TIME,
    kind=_TEXT | {"enum": list(Kind)},
    url=_TEXT,
    site=_TEXT,
    status_code=_maybe(_WHOLE),
    detail=_maybe(_TEXT),
    excerpt=_maybe(_TEXT),
    optional={
        "diff": _maybe(_TEXT),
        "passages": _array(_object("Passage", key=_TEXT, removed=_array(_TEXT), added=_array(_TEXT))),
    },
)
IGNORED_PART = _object(
    "IgnoredPart",
    id=_WHOLE,
    site_id=_WHOLE,
    url=_TEXT,
    is_site_wide=_SWITCH,
    selector=_maybe(_TEXT),
    pattern=_maybe(_TEXT),
    sample=_TEXT,
)
MESSAGE = _object("Message", message=_TEXT)
DIFF = _object("Diff", url=_TEXT, diff=_maybe(_TEXT))
HIT = _object(
    "Hit",
    url=_TEXT,
    page=_TEXT,
    anchor=_maybe(_TEXT),
    title=_maybe(_TEXT),
    headings=_array(_TEXT),
    excerpt=_TEXT,
    marks=_array(_array(_WHOLE)),
)
FEED = _object(
    "Feed",
    id=_WHOLE,
    url=_TEXT,
    name=_TEXT,
    title=_maybe(_TEXT),
    description=_maybe(_TEXT),
    interval=_NUMBER,
    subscribers=_array(_TEXT),
    unsent=_WHOLE,
    set_aside=_WHOLE,
    last_poll=_maybe(_TIME),
    new_in_hour=_WHOLE,
    new_in_day=_WHOLE,
    status=_TEXT | {"enum": list(Status)},
    error=_maybe(_TEXT),
)
PAGE = _object(
    "Page",
    id=_WHOLE,
    url=_TEXT,
    title=_maybe(_TEXT),
    status_code=_maybe(_WHOLE),
    error=_maybe(_TEXT),
    content_type=_maybe(_TEXT),
    size=_maybe(_WHOLE),
)
LINK = _object(
    "Link",
    url=_TEXT,
    status_code=_maybe(_WHOLE),
    referrers=_array(_TEXT),
    target=_maybe(_TEXT),
    error=_maybe(_TEXT),
    unverified=_SWITCH,
    kind=_TEXT | {"enum": list(RowKind)},
)
RESULT = _object("Result", project=_TEXT, taskid=_TEXT, url=_TEXT, result={}, updatetime=_TIME)
