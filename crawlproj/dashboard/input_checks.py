"""Checks what comes from a form or the API, which may neither name a local file nor read the environment."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import unquote

from crawlproj.common.extras import MissingExtraError
from crawlproj.common.secrets import has_reference
from crawlproj.common.text import with_plain_line_ends
from crawlproj.common.urls import Address, origin_of, parse_page_address, route_in
from crawlproj.errors import UsageError
from crawlproj.feeds.adding import read_address
from crawlproj.fetching.credentials import is_secret_header, url_login_has_reference
from crawlproj.notify.apprise_channel import check_target, file_parameter
from crawlproj.notify.subscribers import site_subscribers
from crawlproj.notify.targets import key_of, masked
from crawlproj.sites.options import CREDENTIAL_OPTIONS, OPTIONS, Job, shown
from crawlproj.sites.registry import Site, typed_options
from crawlproj.sites.url_lists import parse_url_list
from crawlproj.store.database import Database

EDITABLE = {name: option for name, option in OPTIONS.items() if not option.not_remembered}
ADDRESS = "address"
"""The field that holds a URL or a list."""

_STARS = "***"
_NO_REFERENCE = "${...} would read the service's environment, so only the command line takes it"
# These show a message on the service's own machine, or need a key file there.
_LOCAL_SCHEMES = frozenset(
    ["blink1", "dbus", "gio", "glib", "gnome", "kde", "macosx", "qt", "syslog", "vapid", "windows"]
)


class FieldError(UsageError):
    """What is wrong, by the name of each field. `field` is the first of them."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        self.problems = dict(problems)
        self.field = next(iter(problems))
        super().__init__("; ".join(f"{name}: {problem}" for name, problem in problems.items()))


class _Row(NamedTuple):
    url: str
    login: str | None
    options: str | None


@contextmanager
def in_field(name: str) -> Iterator[None]:
    """Turns an error into that of one field."""
    try:
        yield
    except (ValueError, UsageError, MissingExtraError) as error:
        raise FieldError({name: str(error)}) from None


def problems_of(error: UsageError) -> dict[str, str]:
    """An error by field. One that belongs to none has the empty name."""
    return error.problems if isinstance(error, FieldError) else {"": str(error)}


def stored_options(db: Database, site: Site) -> dict[str, str]:
    """A site's options as they were typed, with `notify`."""
    own = site_subscribers(db, [site.site_id])
    return typed_options(db, site.site_id) | ({"notify": own[0].target} if own else {})


def shown_in_form(name: str, text: str) -> str:
    return masked(text) if name == "notify" and text else shown(name, text)


def checked_edits(given: Mapping[str, str], stored: Mapping[str, str]) -> dict[str, str]:
    """Those of the given options that differ from what the form showed. Raises FieldError."""
    edits, problems = {}, {}
    for name, text in given.items():
        try:
            if (value := _checked(name, text, stored.get(name, ""))) != stored.get(name, ""):
                edits[name] = value
        except (ValueError, UsageError, MissingExtraError) as error:
            problems[name] = str(error)
    if problems:
        raise FieldError(problems)
    return edits


def checked_address(text: str) -> Address:
    with in_field(ADDRESS):
        if not text.strip():
            raise ValueError("paste an address, such as https://example.org/")
        _refuse_references(text)
        address = _without_reference(read_address(text))
        return replace(address, url=address.url + route_in(text))


def checked_list(text: str, stored: list[Address]) -> list[Address]:
    """A pasted list's rows. Those that are stored keep the secrets that the form did not show."""
    with in_field(ADDRESS):
        found = parse_url_list(with_plain_line_ends(text), parse_page_address)
        if found.complaints or not found.addresses:
            raise ValueError("; ".join(found.complaints[:5]) or "the list holds no URL")
        known: dict[str, list[Address]] = {}
        for row in stored:
            known.setdefault(row.url, []).append(row)
        return [_checked_row(row, known.get(row.url, [])) for row in found.addresses]


def checked_target(target: str) -> str:
    """Checks an Apprise URL that leads to another machine and reads nothing here. Raises UsageError."""
    from apprise.plugins import url_to_dict

    _refuse_references(target)
    if target.isprintable() and (parts := url_to_dict(target, secure_logging=True)):
        scheme = parts["schema"]
        if scheme in _LOCAL_SCHEMES:
            raise UsageError(f"{scheme}:// uses the service's own machine, so only the command line takes it")
        if name := file_parameter(target):
            raise UsageError(f"{name}= names a local file, so only the command line takes it")
    return check_target(target)


def refuse_moved_secrets(
    site: Site, stored: Mapping[str, str], given: Mapping[str, str], starts: list[Address] | None
) -> None:
    """Raises FieldError if a stored secret that was not typed again would be sent to a new place."""
    edits = checked_edits(given, stored)
    kept = {name: _kept_secrets(name, stored.get(name, ""), given.get(name)) for name in CREDENTIAL_OPTIONS}
    of_login = [name for name, lines in kept.items() if lines and name.startswith("login_")]
    of_site = [name for name, lines in kept.items() if lines and name != "proxy"]
    url_password = ["the password in its address"] * bool(site.scope.logins)
    has_new_origin = any(origin_of(each.url) not in site.homes for each in starts or [])
    has_new_host = _hosts_in(edits.get("header", "")) - _hosts_in(stored.get("header", ""))
    references = ["header"] * any(map(has_reference, kept["header"]))
    exposed = {
        "login": of_login if edits.get("login") else [],
        "proxy": of_site + url_password if edits.get("proxy") else [],
        "header": of_site + url_password if has_new_host else [],
        "scope": references if edits.get("scope") else [],
        ADDRESS: of_site if has_new_origin else [],
    }
    advice = "type it again or clear it here, or make this edit on the command line"
    if problems := {
        name: f"this would send a stored secret ({', '.join(secrets)}) to a new place: {advice}"
        for name, secrets in exposed.items()
        if secrets
    }:
        raise FieldError(problems)


def stored_rows(db: Database, site: Site) -> list[Address]:
    rows = db.rows(
        _Row,
        """SELECT url, login, options FROM starts JOIN urls USING (url_id)
        WHERE site_id = :site AND start_id = url_id ORDER BY url_id""",
        site=site.site_id,
    )
    # A stored row holds only the key of its target.
    targets = {
        key_of(each.target): each.target for each in site_subscribers(db, [site.site_id], with_rows=True)
    }
    return [
        Address(
            row.url,
            row.login,
            each | ({"notify": targets.get(each["notify"], "")} if "notify" in each else {}),
        )
        for row in rows
        for each in json.loads(row.options or "[{}]")
    ]


def list_as_text(rows: list[Address]) -> str:
    """A list to edit, without its secrets. It is CSV if its rows have options, or its URLs separators."""
    names = list(dict.fromkeys(name for row in rows for name in row.options))
    if not names and not any(mark in row.url for row in rows for mark in ",;|"):
        return "\n".join(row.url for row in rows)
    text, names = io.StringIO(), names or ["select"]
    cells = ([row.url, *(shown_in_form(name, row.options.get(name, "")) for name in names)] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([["url", *names], *cells])
    return text.getvalue()


def _checked(name: str, typed: str, stored: str) -> str:
    """The text to store for one field, in which what the form showed stands for what is stored."""
    if name not in EDITABLE:
        raise ValueError(f"no such option can be set here; there is {', '.join(EDITABLE)}")
    option, text = EDITABLE[name], with_plain_line_ends(typed)
    # A browser drops the line breaks from a field of one line.
    if text in (shown_in_form(name, stored), shown_in_form(name, stored).replace("\n", "")):
        return stored
    if option.names_file and text:
        raise ValueError("it names a local file, so only the command line takes it")
    if "\0" in text:
        raise ValueError("it holds a NUL character")
    old = {shown_in_form(name, line): line for line in _lines_of(name, stored)}
    lines = [line for line in _lines_of(name, text) if line.strip()]
    for line in (line for line in lines if line not in old):
        _refuse_references(line)
        if option.is_secret and _STARS in line:
            raise ValueError(f"{_STARS} stands for a secret that is not shown: type all of it again")
    text = "\n".join(old.get(line, line) for line in lines)
    if text and name == "notify":
        return checked_target(text.strip())
    if text:
        option.parse(text)
    if name == "max_age" and text and Job.read({name: text}).revisit_all:
        raise ValueError("0 holds for one run: use Check now")
    return text


def _checked_row(row: Address, stored: list[Address]) -> Address:
    _refuse_references(row.url)
    options = {}
    for name, text in row.options.items():
        known = (each.options.get(name, "") for each in stored)
        old = next((each for each in known if shown_in_form(name, each) == text), "")
        options[name] = _checked(name, text, old)
    login = _without_reference(row).login or next((each.login for each in stored), None)
    return replace(row, login=login, options=options)


def _kept_secrets(name: str, stored: str, given: str | None) -> list[str]:
    """The secret lines of an option that stay, although the user has not typed them."""
    option = OPTIONS[name]
    left = None if given is None else with_plain_line_ends(given).split("\n")
    return [
        line
        for line in filter(None, _lines_of(name, stored))
        if (left is None or shown(name, line) in left)
        and (option.names_file or has_reference(line) or _is_hidden(name, line))
    ]


def _lines_of(name: str, text: str) -> list[str]:
    return text.split("\n") if OPTIONS[name].repeatable else [text]


def _is_hidden(name: str, line: str) -> bool:
    return is_secret_header(line.partition(":")[0]) if name == "header" else _STARS in shown(name, line)


def _hosts_in(headers: str) -> set[str]:
    return {line for line in headers.split("\n") if line.partition(":")[0].strip().lower() == "host"}


def _refuse_references(text: str) -> None:
    if "${" in unquote(text):
        raise UsageError(_NO_REFERENCE)


def _without_reference(address: Address) -> Address:
    if address.login and url_login_has_reference(address.login):
        raise UsageError(_NO_REFERENCE)
    return address
