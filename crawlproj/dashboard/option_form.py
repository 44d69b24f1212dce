"""The fields of the options form, which are made from the options' one declaration."""

from collections.abc import Mapping
from typing import NamedTuple

from crawlproj.common.user_input import switch
from crawlproj.dashboard.input_checks import EDITABLE
from crawlproj.sites.options import SITE_OPTIONS, Option

CONTENT, ALERTS, SCOPE, ACCESS = GROUPS = (
    "What counts",
    "Checks and alerts",
    "Which pages are crawled",
    "Browser, login and proxy",
)
_FILTERS = ("select", "ignore", "select_json", "ignore_text")


class Field(NamedTuple):
    """One option in a form."""

    name: str
    option: Option
    value: str
    error: str | None

    @property
    def choices(self) -> dict[str, str]:
        """The words for each value, if it takes only a few."""
        if self.option.parse is switch:
            # The declaration gives the value that is not the default, and says what that does.
            found = {"": "no", self.option.placeholder: "yes"}
        elif "|" in self.option.placeholder and " " not in self.option.placeholder:
            found = {"": "default", **{each: each for each in self.option.placeholder.split("|")}}
        else:
            return {}
        return found if self.value in found else found | {self.value: self.value}

    @property
    def is_password(self) -> bool:
        return self.option.placeholder == "PASSWORD"


def grouped_fields(values: Mapping[str, str], errors: Mapping[str, str]) -> dict[str, list[Field]]:
    groups: dict[str, list[Field]] = {group: [] for group in GROUPS}
    for name, option in EDITABLE.items():
        # A file cannot be named here, so only one that is set is shown.
        if values.get(name) or errors.get(name) or not option.names_file:
            groups[_group_of(name, option)].append(
                Field(name, option, values.get(name, ""), errors.get(name))
            )
    return groups


def options_in(form: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in form.items() if name in EDITABLE or name == "urls"}


def _group_of(name: str, option: Option) -> str:
    if name in _FILTERS:
        return CONTENT
    if name in SITE_OPTIONS and (option.shapes_answers or name == "login_password"):
        return ACCESS
    return SCOPE if option.replans and name != "max_age" else ALERTS
