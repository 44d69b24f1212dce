"""Rules for the links that a logged-in crawler must not follow, because they log out or change something."""

import re
from urllib.parse import parse_qsl, unquote

from crawlproj.common.urls import path_and_query

BLANK_TOKEN = "0" * 28 + "feed"
"""What stands for a token in a stored page. It has a session id's form, so identities drop it as one."""
TOKEN_NAME = (
    r"[\w-]{0,30}(?:csrf|xsrf)[\w-]{0,30}|(?:_wp|_ajax_|_)?nonce|sesskey|sectok|form_?key"
    r"|(?:_|(?:authenticity|atl|form|security|session|logout|watch|patrol|wpedit|__requestverification)[_-]?)?token"
)
TOKEN_VALUE = r"(?=[\w+/=%.:-]{0,200}?(?:\d|(?-i:[a-z][A-Z])))[\w+/=%.:-]{8,}"

_TOKEN = re.compile(rf"[?&;](?:{TOKEN_NAME})={TOKEN_VALUE}", re.I)
_LOGOUT = re.compile(
    r"(?:do|user|account)?[_-]?(?:user)?(?:log|sign)[_-]?(?:out|off)"
    r"|abmelden|ausloggen|(?:se[_-])?d[ée]conne(?:xion|cter)|uitloggen|afmelden|cerrar[_-]?sesi[óo]n"
    r"|salida_del_usuario|wyloguj|logga[_-]?ut",
    re.I,
)
# These save a choice in the account or the session, and so change the pages that are fetched after them.
_PREFERENCE = re.compile(
    r"(?:style|diff|view)=(?:split|unified|parallel)|whitespace=(?:show|ignore)-.*|show-outdated=.*"
    r"|(?:set|switch|change)[_-]?(?:lang(?:uage)?|locale|theme|skin|style)=.*|mobileaction=toggle.*",
    re.I,
)
# These act wherever they end a path. The others are also the names of ordinary pages.
_DESTRUCTIVE = (
    "delete|destroy|remove|unsubscribe|unwatch|unfollow|unstar|revoke|add[_-]?to[_-]?(?:cart|basket|bag)"
)
_VERBS = (
    f"{_DESTRUCTIVE}|del|trash|untrash|purge|rollback|revert|restore|watch|subscribe|follow|star|like|unlike|vote"
    "|upvote|downvote|approve|reject|accept|cancel|close|reopen|lock|unlock|publish|unpublish|enable|disable"
    "|activate|deactivate|toggle|mark|markread|markpatrolled|add|buy|clear|empty|reset|join|leave"
)
_VERB = re.compile(rf"(?:{_VERBS})(?:[_-][a-z_-]+|[A-Z]\w*)?")
_BARE_VERB = re.compile(rf"(?:{_VERBS})(?:_[a-z_]+|[A-Z]\w*)?")
_DESTRUCTIVE_VERB = re.compile(_DESTRUCTIVE)
_VERB_PARAMETER = re.compile(rf"(?:{_DESTRUCTIVE}|del|watch|subscribe|vote|mark)(?:[_-]\w+)?", re.I)
_COMMAND_PARAMETER = re.compile(r"action|act|do|op|cmd|command|task|mode|func|method", re.I)
_SEARCH_PARAMETER = re.compile(r"q|s|query|search|term|tag|keywords?|title|id|page|topic|name", re.I)
_SCRIPT = re.compile(r"\.(?:php|aspx?|jspa?|do|action|cgi|pl)$", re.I)
_ID = re.compile(r"\d+|[0-9a-f-]{24,}", re.I)
_VERSIONED = {"doc", "docs", "documentation", "manual", "reference", "blog", "src", "blob", "tree"}
_ACTING_FOLDER = re.compile(r"cart|basket|bag|wishlist|actions?|account|sessions?", re.I)
_DOCUMENT_FOLDER = re.compile(
    r"docs?|documentation|wiki|help|manual|handbook|guides?|tutorials?|reference|ref|api|commands?|cli|functions?"
    r"|methods?|kb|faq|blog|tags?|glossary|display|src|blob|tree|raw",
    re.I,
)


def acts(url: str) -> bool:
    """Whether asking for this identity may log out, or change something."""
    path, _, query = path_and_query(url).partition("?")
    parameters = parse_qsl(query.replace(";", "&"), keep_blank_values=True)
    return (
        BLANK_TOKEN in url
        or bool(_TOKEN.search(url))
        or logs_out(url)
        or any(_parameter_acts(name, value) for name, value in parameters)
        or _path_acts(_segments(path), has_id=any(_names_a_thing(*each) for each in parameters))
    )


def logs_out(url: str) -> bool:
    path, _, query = path_and_query(url).partition("?")
    segments = _segments(path)
    for name, value in parse_qsl(query.replace(";", "&"), keep_blank_values=True):
        is_a_title = _SEARCH_PARAMETER.fullmatch(name) and ":" not in value and not value.islower()
        if _LOGOUT.fullmatch(name) or (_is_logout(re.split("[/.]", value)[-1]) and not is_a_title):
            return True
    if segments[:1] == ["api"] and not path.endswith(".html"):
        # At the root this is a program's interface, and not the manual for one.
        segments = segments[1:]
    return any(
        _is_logout(name.removesuffix(".html")) and (":" in name or not _is_among_documents(segments[:at]))
        for at, name in enumerate(segments)
    ) or any(map(_LOGOUT.fullmatch, _SCRIPT.split(path.rpartition("/")[2])[:-1]))


def is_page(url: str, page: str) -> bool:
    """Whether a URL is this page, perhaps with further parameters such as where to return."""
    (address, _, query), (own_address, _, own_query) = url.partition("?"), page.partition("?")
    own = {(name, value) for name, value in parse_qsl(own_query) if not re.search("next|re(turn|dir)", name)}
    return unquote(address) == unquote(own_address) and own <= set(parse_qsl(query))


def _is_logout(word: str) -> bool:
    # MediaWiki translates the name of its namespace.
    name = re.sub(r"^(?:e?sp[eé][cz][ij]\w+:|\w+:(?=userlogout))", "", word, flags=re.I)
    return bool(_LOGOUT.fullmatch(name))


def _segments(path: str) -> list[str]:
    return [_SCRIPT.sub("", unquote(name)) for name in path.split("/") if name]


def _is_among_documents(folders: list[str]) -> bool:
    return any(map(_DOCUMENT_FOLDER.fullmatch, folders))


def _names_a_thing(name: str, value: str) -> bool:
    return bool(_ID.fullmatch(value)) and name.lower() not in ("page", "p", "v", "offset", "limit")


def _parameter_acts(name: str, value: str) -> bool:
    if _COMMAND_PARAMETER.fullmatch(name):
        return bool(_VERB.fullmatch(value) or _VERB.fullmatch(value.lower()))
    return bool(_VERB_PARAMETER.fullmatch(name) or _PREFERENCE.fullmatch(f"{name}={value}"))


def _path_acts(segments: list[str], *, has_id: bool) -> bool:
    """A verb acts at the end of a path, or before an id. Capitalised, or among documents, it is a title."""
    if any(name.startswith("_") and _DESTRUCTIVE_VERB.fullmatch(name[1:]) for name in segments):
        return True
    if ends_in_id := bool(segments and _ID.fullmatch(segments[-1])):
        segments = segments[:-1]
    if not segments:
        return False
    *folders, last = segments
    follows_id = bool(folders and _ID.fullmatch(folders[-1]))
    if _is_among_documents(folders) and not (has_id or (follows_id and not _VERSIONED.intersection(folders))):
        return False
    if has_id or ends_in_id or follows_id or (folders and _ACTING_FOLDER.fullmatch(folders[-1])):
        is_a_video = last == "watch" and not folders
        word = last[0].lower() + last[1:]
        return bool(_BARE_VERB.fullmatch(word) or _DESTRUCTIVE_VERB.fullmatch(word)) and not is_a_video
    return bool(_DESTRUCTIVE_VERB.fullmatch(last))
