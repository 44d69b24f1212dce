"""What differs between two visits though nobody edited the page: relative times, tokens and the like."""

import re
from functools import lru_cache
from urllib.parse import unquote

SOME_TIME_AGO = "(some time ago)"

_COUNT = r"(?<![\d,.])\d{1,2}(?:\.\d)?"
_COUNT_IN_WORDS = r"an?|one|two|three|four|five|six|seven|eight|nine|ten|a\ few|a\ couple\ of"
_UNIT = r"(?:sec(?:ond)?|min(?:ute)?|h(?:ou)?r|day|w(?:ee)?k|mo(?:nth)?|y(?:ea)?r|[smhdwy])s?\.?"
_FOREIGN_UNIT = (
    r"(?:se[ckg][ou]nd|minu|stund|tag|woche|monat|jahr|heure|jour|semai?n|mois|an|hora|d[ií]a|mes|año"
    r"|or[ae]|giorn|settiman|uur|dag|we+k|maand|jaar|секунд|минут|час|д[ен]|недел|месяц|год|лет)\w{0,4}"
)
_RELATIVE_TIME = re.compile(
    rf"""\b(?:(?:about|over|almost|less\ than)\ )?(?!\d\d\ ?y)
        (?:(?:{_COUNT}|{_COUNT_IN_WORDS}|(?<![\d,.])\d{{3}}(?=\ ?d))\ ?{_UNIT},?\ (?:and\ )?){{1,3}}ago\b
    | \b(?:just\ now|(?:a\ )?(?:moment|second)s?\ ago|yesterday|last\ (?:week|month|year)|gerade\ eben)\b
    | \btoday(?=,?\ (?:at\ )?\d\d?:\d\d)
    | \b(?:vor|il\ y\ a|hace|há)\ (?:{_COUNT}|eine[mr]|une?|una|uma?)\ {_FOREIGN_UNIT}\b
    | {_COUNT}\ {_FOREIGN_UNIT}\ (?:fa|geleden|назад|atrás)\b
    | (?<![月于]){_COUNT}\ ?(?:秒|分钟?|小时|時間|天|日|周|週間|个月|[かヶ]月|年)前""",
    re.I | re.X,
)
# It is for case-folded text, as a pattern that ignores case is several times slower.
_MAY_BE_RELATIVE = re.compile(
    r"ago|just now|rday|today|last |vor |eben|il y a|hace|há| fa|geleden|назад|atrás|前"
)
# These say the same in a `time` element, but in plain text may be what somebody wrote.
_AGE_ALONE = re.compile(
    rf"now|today|yesterday|tomorrow|(?:last|this|next) {_UNIT}|(?:in )?(?:{_COUNT}|an?) ?{_UNIT}", re.I
)

MONTH_OR_DAY = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
)
_FIGURE = rf"\b(?:\w*\d\w*|{MONTH_OR_DAY}|[ap]\.?m)\b"
_FIGURES = re.compile(rf"{_FIGURE}(?:\W{{0,3}}{_FIGURE})*", re.I)
_DATE_OR_TIME = re.compile(
    rf"\d\W{{1,2}}(?:{MONTH_OR_DAY})\b|\b(?:{MONTH_OR_DAY})\W{{1,2}}\d|\d[-/.]\d\d?[-/.]\d|\d:\d\d", re.I
)

_TOKEN_PARAMETER = re.compile(
    r""".*(?:token|signature|nonce|csrf|xsrf|sessid|expires|timestamp|cachebust|clid).*
    | utm_.* | x-(?:amz|goog)-.* | _ | _g[al] | sig | ts | cb | exp | hmac | key-pair-id | itok
    | rand(?:om)? | rnd | nocache | auth(?:_?key)?""",
    re.I | re.X,
)
# These also name a conference's talk or a shop's terms, and then have a short value.
_SESSION_PARAMETER = re.compile(r".*session.*|sid|policy", re.I)
_SHORTEST_SESSION = 12
NAMING_PARAMETER = re.compile(
    r".*(?:id|name|file|doc|path|slug|commit)|p|q|page|item|sku|list|title|isbn|order|video|image|img|src",
    re.I,
)
_VERSION_PARAMETER = re.compile(r"v|ver|version|t|r|rev|build|h|hash|s[tepv]", re.I)
_HASH = r"(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}"
_TOKEN_VALUE = re.compile(
    rf"""(?!.*\.[a-z]{{3,4}}$)(?:(?i:{_HASH}|[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{4}}[0-9a-f]{{8}})
    | (?:1[6-9]|2[01])\d{{8}}(?:\d{{3,4}}|\.\d+)? | 0\.\d{{8,}} | \d{{4}}-\d\d-\d\dT\d\d:.*
    | (?=.*\d)(?=.*[a-z])(?=.*[A-Z])(?=.*[^\W_]{{12}})[\w+/=.~-]{{16,}})""",
    re.X,
)
_STATIC_FILE = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|avif|ico|css|m?js|mp[34]|webm)$", re.I)
# Eight letters of both cases, which spell no words.
_SHORT_HASH = r"(?=\w{0,7}[a-z])(?=\w{0,6}[a-z\d][A-Z])(?![A-Z]?[a-z]{3}|(?:[A-Z]?[a-z]{2,})+\d*\.)\w{8}"
_HASH_IN_NAME = re.compile(rf"(?<=\w)[._-](?:{_HASH}|{_SHORT_HASH}(?:_\w{{5,7}})?)(?=\.\w+$)")
_HASH_AS_FOLDER = re.compile(
    rf"(?<=/)(?:(?:static|assets|build|dist|cache)/{_HASH}|v(?:ersion)?\d{{10}})(?=/)"
)

_FEED_HEAD = re.compile(r"<(?:rss|feed)\b.*?(?=<item\b|<entry\b|$)", re.S)
_FEED_DATE = re.compile(r"<(lastBuildDate|pubDate|updated)>[^<]*</\1>")


def without_feed_date(xml: str) -> str:
    """A feed without its own date, which many servers set to now. Its entries keep theirs."""
    return _FEED_HEAD.sub(lambda head: _FEED_DATE.sub("", head[0]), xml, count=1)


def without_relative_times(text: str) -> str:
    return _RELATIVE_TIME.sub(SOME_TIME_AGO, text) if _MAY_BE_RELATIVE.search(text.casefold()) else text


def is_relative_time(text: str) -> bool:
    """Whether the text of a `time` element is relative to now."""
    return bool(_AGE_ALONE.fullmatch(text) or _RELATIVE_TIME.search(text))


def without_figures(text: str) -> str:
    """The text with each number, date or time as `#`."""
    return _FIGURES.sub("#", text)


def figures_in(text: str) -> list[str]:
    """The numbers, dates and times that `without_figures` takes out."""
    return _FIGURES.findall(text)


def has_date(text: str) -> bool:
    return bool(_DATE_OR_TIME.search(text))


@lru_cache(maxsize=4096)
def without_tokens(url: str) -> str:
    """An address without tokens, signatures, timestamps and build hashes. What names a thing stays."""
    path, _, query = url.partition("?")
    is_static = bool(_STATIC_FILE.search(path))
    parameters = (each.partition("=") for each in query.split("&") if each)
    kept = sorted(
        name + equals + _without_build_hash(value)
        for name, equals, value in parameters
        if not _is_token(name if equals else "v", unquote(value if equals else name), is_static=is_static)
    )
    return _without_build_hash(path) + "?" * bool(kept) + "&".join(kept)


def _is_token(name: str, value: str, *, is_static: bool) -> bool:
    if _TOKEN_PARAMETER.fullmatch(name) or (is_static and _VERSION_PARAMETER.fullmatch(name)):
        return True
    if _SESSION_PARAMETER.fullmatch(name):
        return len(value) >= _SHORTEST_SESSION
    return bool(_TOKEN_VALUE.fullmatch(value) and not NAMING_PARAMETER.fullmatch(name))


def _without_build_hash(path: str) -> str:
    return _HASH_IN_NAME.sub("", _HASH_AS_FOLDER.sub("*", path)) if _STATIC_FILE.search(path) else path
