"""A feed's credentials, which are given and stored as a site's options are."""

import json
from collections.abc import Mapping
from dataclasses import replace

from crawlproj.common.text import without_password
from crawlproj.common.urls import Address
from crawlproj.errors import UsageError
from crawlproj.fetching.credentials import Credentials, literal_login, url_login_has_reference
from crawlproj.sites.options import CREDENTIAL_OPTIONS, Job, SiteOptions, split_arguments

# The column `login` is never resolved, as OPML files and the gateway's users fill it too.
_URL_LOGIN = "url_login"


def read_options(arguments: list[str]) -> dict[str, str]:
    """The values of `-a` arguments. An empty one is to be forgotten. Raises UsageError."""
    given = split_arguments(arguments)
    if others := [name for name in given if name not in CREDENTIAL_OPTIONS]:
        known = ", ".join(CREDENTIAL_OPTIONS)
        raise UsageError(f"unknown option {without_password(others[0])}: a feed takes {known}")
    return dict(Job.read(given).edits)


def with_reference_as_option(address: Address, options: Mapping[str, str]) -> tuple[Address, dict[str, str]]:
    """Moves a URL's password to the options, if the user typed a `${NAME}` in it."""
    if address.login and url_login_has_reference(address.login):
        return replace(address, login=None), {**options, _URL_LOGIN: address.login}
    return address, {**options, _URL_LOGIN: ""} if address.login else dict(options)


def edited(stored: str | None, edits: Mapping[str, str]) -> str | None:
    """The column `options` after these edits. Raises UsageError."""
    options = {name: text for name, text in {**json.loads(stored or "{}"), **edits}.items() if text}
    _site_options(options).check_login()
    return json.dumps(options, sort_keys=True) if options else None


def credentials_of(url: str, login: str | None, stored: str | None) -> Credentials | None:
    options = json.loads(stored or "{}")
    return _site_options(options).credentials(url, options.get(_URL_LOGIN) or literal_login(login))


def for_another_origin(stored: str | None) -> str | None:
    """What remains of the options when a feed moves: its proxy."""
    return edited(None, {"proxy": json.loads(stored or "{}").get("proxy", "")})


def _site_options(options: Mapping[str, str]) -> SiteOptions:
    return SiteOptions.read(
        {name: options[name] for name in CREDENTIAL_OPTIONS if name in options}, is_list=False
    )
