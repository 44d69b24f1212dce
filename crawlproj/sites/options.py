"""The `-a` options of a site and of a run.

Each is declared once, as a field of `SiteOptions` or `Job`. Its parsing, help, storage and watch-list column
all follow from that.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from crawlproj.common.file_names import absolute_path
from crawlproj.common.secrets import hidden
from crawlproj.common.text import one_line, short_hash, without_password
from crawlproj.common.times import DAY, parse_duration
from crawlproj.common.urls import Address, parse_address, parse_page_address, with_normal_escapes
from crawlproj.common.user_input import regular_expression, switch, whole_number, worker_count
from crawlproj.content.conditions import Condition, parse_conditions
from crawlproj.content.filters import ContentFilter, css_selector, json_query, text_pattern
from crawlproj.errors import UsageError
from crawlproj.fetching.credentials import (
    Credentials,
    Pairs,
    has_secret_header,
    parse_fields,
    parse_headers,
    parse_proxy,
    shown_field,
    shown_header,
    shown_proxy,
)
from crawlproj.fetching.rendering import Render, render_mode

DEFAULT_MAX_AGE = DAY
_LONGEST_NAME = 100
_SCRAPYD_ARGUMENTS = ("_job", "_version")


@dataclass(frozen=True, slots=True)
class Option:
    """The declaration of one option."""

    parse: Callable[[str], Any]
    """Turns what was typed into a value. Raises ValueError."""
    placeholder: str
    help: str
    not_remembered: bool = False
    """It is not remembered, so `scrapy sites` does not take it."""
    needs_named_site: bool = False
    """It is refused for several sites at once, where a forgotten `url=` would overwrite what each had."""
    per_row: bool = False
    """A watch list may have a column for it."""
    replans: bool = False
    """It decides what is fetched or when, so a new value rebuilds the site's frontier."""
    shapes_answers: bool = False
    """It changes what a server or a browser shows, so sites that differ in it cannot share a page."""
    repeatable: bool = False
    """It may be given several times. Its text has a line for each."""
    mask: Callable[[str], str] | None = None
    """For a secret, which may hold `${NAME}`: turns a value as it was typed into what may be shown."""
    names_file: bool = False
    """It names a file on this machine, and is stored as an absolute path."""

    @property
    def is_secret(self) -> bool:
        return self.mask is not None


def _max_age(text: str) -> float | None:
    try:
        return None if text.strip().lower() == "auto" else parse_duration(text)
    except ValueError as error:
        raise ValueError(f"{error}, or auto") from None


def _name(text: str) -> str:
    return one_line(text, _LONGEST_NAME)


def _prefix(text: str) -> str:
    address = parse_page_address(text)
    if address.login:
        raise ValueError("a password belongs in url=")
    return address.url


def _login_page(text: str) -> str:
    address = parse_address(text)
    if address.login:
        raise ValueError("a password belongs in login_password=")
    return address.url


def _url_patterns(text: str) -> tuple[re.Pattern[str], ...]:
    """A pattern for identities on each line, in which an escape may be spelled as the site spells it."""
    lines = filter(None, re.split(r"\r?\n", text))
    return tuple(regular_expression(with_normal_escapes(line, re.escape)) for line in lines)


_pattern_option = partial(
    Option, _url_patterns, "REGEX", needs_named_site=True, replans=True, repeatable=True
)
_access_option = partial(Option, needs_named_site=True, replans=True, shapes_answers=True)


@dataclass(frozen=True, slots=True, repr=False)
class SiteOptions:
    """A site's remembered options, with the defaults filled in. A `max_age` of None means auto."""

    name: Annotated[
        str | None,
        Option(_name, "TEXT", "what alerts and the dashboard call it", needs_named_site=True, per_row=True),
    ] = None
    max_age: Annotated[
        float | None,
        Option(
            _max_age, "DURATION", "revisit pages after this long (1d), or auto", replans=True, per_row=True
        ),
    ] = DEFAULT_MAX_AGE
    scope: Annotated[
        str | None,
        Option(_prefix, "PREFIX", "crawl the URLs that start with this", needs_named_site=True, replans=True),
    ] = None
    allow: Annotated[tuple[re.Pattern[str], ...], _pattern_option("crawl only the URLs that match")] = ()
    deny: Annotated[tuple[re.Pattern[str], ...], _pattern_option("leave out the URLs that match")] = ()
    max_depth: Annotated[int, Option(whole_number, "N", "follow at most N links in a row", replans=True)] = (
        500
    )
    external: Annotated[bool, Option(switch, "1", "also check links that leave the scope", replans=True)] = (
        False
    )
    assets: Annotated[bool, Option(switch, "1", "also check images, scripts and styles", replans=True)] = (
        False
    )
    all_variants: Annotated[
        bool, Option(switch, "1", "also crawl variants of a path that bring nothing new", replans=True)
    ] = False
    robots_tags: Annotated[
        bool, Option(switch, "0", "disregard noindex, nofollow and canonical", replans=True)
    ] = True
    select: Annotated[
        str | None,
        Option(css_selector, "CSS", "the part of a page that counts", needs_named_site=True, per_row=True),
    ] = None
    ignore: Annotated[
        str | None,
        Option(css_selector, "CSS", "the parts that do not count", needs_named_site=True, per_row=True),
    ] = None
    select_json: Annotated[
        str | None,
        Option(
            json_query,
            "JMESPATH",
            "the part of a JSON answer that counts",
            needs_named_site=True,
            per_row=True,
        ),
    ] = None
    ignore_text: Annotated[
        str | None,
        Option(text_pattern, "REGEX", "text that does not count", needs_named_site=True, per_row=True),
    ] = None
    alert_if: Annotated[
        tuple[Condition, ...],
        Option(
            parse_conditions,
            "CONDITION",
            "send only edits that meet this: added REGEX, removed REGEX, below N, above N or moves N%",
            needs_named_site=True,
            per_row=True,
            repeatable=True,
        ),
    ] = ()
    render: Annotated[
        Render, _access_option(render_mode, "auto|always|never", "which pages to read with a browser")
    ] = Render.AUTO
    wait_for: Annotated[
        str | None, _access_option(css_selector, "CSS", "a rendered page is ready once it holds this")
    ] = None
    header: Annotated[
        Pairs,
        _access_option(
            parse_headers,
            "'NAME: VALUE'",
            "send this header to the site",
            repeatable=True,
            mask=shown_header,
        ),
    ] = ()
    cookies: Annotated[
        Path | None,
        _access_option(Path, "FILE", "a cookies.txt, or a browser's saved state", names_file=True),
    ] = None
    login: Annotated[str | None, _access_option(_login_page, "URL", "log in with this page's form")] = None
    login_user: Annotated[str | None, _access_option(str, "NAME", "the user name for it", mask=str)] = None
    login_password: Annotated[
        str | None, Option(str, "PASSWORD", "the password for it", needs_named_site=True, mask=hidden)
    ] = None
    login_field: Annotated[
        Pairs,
        _access_option(
            parse_fields,
            "NAME=VALUE",
            "a further field of that form",
            repeatable=True,
            mask=shown_field,
        ),
    ] = ()
    proxy: Annotated[
        str | None,
        _access_option(parse_proxy, "URL", "the site's proxy", mask=shown_proxy),
    ] = None

    @property
    def view(self) -> str:
        """A hash of the options that shape answers. It is empty for what any visitor sees."""
        shaping = (each for each in fields(self) if SITE_OPTIONS[each.name].shapes_answers)
        given = {each.name: value for each in shaping if (value := getattr(self, each.name)) != each.default}
        return short_hash(str(sorted((name, str(value)) for name, value in given.items()))) if given else ""

    @property
    def has_session(self) -> bool:
        return bool(self.login or self.cookies or has_secret_header(self.header))

    def credentials(self, home: str, url_login: str | None) -> Credentials | None:
        """Those for the origin of `home`, or None if there are none."""
        given = {name: value for name in CREDENTIAL_OPTIONS if (value := getattr(self, name))}
        return Credentials(home, url_login, **given) if given or url_login else None

    def check_login(self) -> None:
        """Raises UsageError if a part of a form login is missing."""
        if self.login and not self.login_password:
            raise UsageError("login needs login_password, and usually login_user")
        if not self.login and (self.login_user or self.login_password or self.login_field):
            raise UsageError("login_user, login_password and login_field need login=URL, the form's page")

    @property
    def filter(self) -> ContentFilter:
        return ContentFilter(self.select, self.ignore, self.select_json, self.ignore_text)

    @property
    def is_auto(self) -> bool:
        return self.max_age is None

    @classmethod
    def read(cls, remembered: Mapping[str, str], *, is_list: bool) -> Self:
        defaults: dict[str, Any] = {"max_depth": 0} if is_list else {}
        return cls(**defaults | {name: _parse(name, text) for name, text in remembered.items()})


@dataclass(frozen=True, slots=True)
class Job:
    """What one command asks for: which site, which changes to its options, and how to run."""

    url: Annotated[
        Address | None, Option(parse_page_address, "URL", "the start URL", not_remembered=True)
    ] = None
    urls: Annotated[
        Path | None, Option(Path, "FILE", "a watch list", not_remembered=True, names_file=True)
    ] = None
    max_pages: Annotated[
        int | None, Option(whole_number, "N", "fetch at most N URLs", not_remembered=True)
    ] = None
    workers: Annotated[int, Option(worker_count, "N", "crawl with N processes", not_remembered=True)] = 1
    accept: Annotated[
        bool,
        Option(switch, "1", "accept the answers that were held back as a likely outage", not_remembered=True),
    ] = False
    notify: Annotated[
        str | None, Option(str.strip, "APPRISE_URL", "send a digest of changes", mask=hidden, per_row=True)
    ] = field(default=None, repr=False)
    """It is kept with the subscribers, and never shown. Empty ends the digests."""
    edits: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The `SiteOptions` to remember, as they were typed. An empty one is to be forgotten."""
    revisit_all: bool = False
    """`max_age=0`, which holds for one run."""

    @classmethod
    def read(cls, arguments: Mapping[str, object]) -> Self:
        given = {name: str(value) for name, value in own_arguments(arguments).items()}
        values = {name: _parse(name, text) for name, text in given.items()}
        if "url" in values and "urls" in values:
            raise UsageError("url and urls each name a site: give one of them")
        edits = {name: _to_store(name, text) for name, text in given.items() if name in SITE_OPTIONS}
        if revisit_all := values.get("max_age") == 0:
            del edits["max_age"]
        own = {name: value for name, value in values.items() if name not in SITE_OPTIONS and given[name]}
        own |= {"notify": ""} if given.get("notify") == "" else {}
        return cls(**own, edits=edits, revisit_all=revisit_all)

    def applied_to(self, remembered: Mapping[str, str]) -> dict[str, str]:
        return {name: text for name, text in {**remembered, **self.edits}.items() if text}


def _declared_in(kind: type) -> dict[str, Option]:
    hints = kind.__annotations__.items()
    return {name: hint.__metadata__[0] for name, hint in hints if hasattr(hint, "__metadata__")}


SITE_OPTIONS = _declared_in(SiteOptions)
OPTIONS = _declared_in(Job) | SITE_OPTIONS
CREDENTIAL_OPTIONS = [each.name for each in fields(Credentials) if each.name in SITE_OPTIONS]


def shown(name: str, text: str) -> str:
    """An option's text without its secrets."""
    option = OPTIONS[name]
    if option.mask is None:
        return text
    return "\n".join(map(option.mask, text.split("\n") if option.repeatable else [text]))


def help_on(names: Iterable[str]) -> str:
    return "; ".join(f"{name}={OPTIONS[name].placeholder}: {OPTIONS[name].help}" for name in names)


def own_arguments(arguments: Mapping[str, object]) -> dict[str, object]:
    """A spider's arguments without those that scrapyd adds."""
    return {name: value for name, value in arguments.items() if name not in _SCRAPYD_ARGUMENTS}


def split_arguments(arguments: list[str]) -> dict[str, str]:
    """The values of `-a NAME=VALUE` arguments by name. Raises UsageError for a malformed or repeated one."""
    values: dict[str, list[str]] = {}
    for argument in arguments:
        name, _, value = argument.partition("=")
        values.setdefault(name, []).append(value)
        if "=" not in argument:
            raise UsageError(f"bad option {without_password(argument)}: write it as -a NAME=VALUE")
    for name, texts in values.items():
        if (times := len(texts)) > 1 and not (name in OPTIONS and OPTIONS[name].repeatable):
            raise UsageError(f"the option {without_password(name)} is given {times} times")
    return {name: "\n".join(filter(None, texts)) for name, texts in values.items()}


def _to_store(name: str, text: str) -> str:
    return str(absolute_path(text)) if text and OPTIONS[name].names_file else text


def _parse(name: str, text: str) -> Any:
    if name not in OPTIONS:
        guesses = get_close_matches(name.lower(), OPTIONS, n=1)
        hint = f"did you mean {guesses[0]}?" if guesses else "the options are " + ", ".join(OPTIONS)
        raise UsageError(f"unknown option {without_password(name)}: {hint}")
    try:
        # An unset shell variable must not turn "crawl this site" into "crawl every site".
        if not text and name in ("url", "urls"):
            raise ValueError("the value is empty")
        return OPTIONS[name].parse(text) if text else None
    except ValueError as error:
        raise UsageError(f"bad option {name}={without_password(shown(name, text))}: {error}") from None
