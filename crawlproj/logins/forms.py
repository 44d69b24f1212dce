"""Finds a page's login form, fills it in as a browser would, and reads why a login was refused."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlencode, urljoin

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawlproj.common.text import decode, one_line
from crawlproj.content.html import parse_html
from crawlproj.fetching.credentials import Pairs

_USER_FIELD = re.compile(r"user|login|e-?mail|name|account|^log$", re.I)
_SIGN_UP = re.compile(r"regist|sign.?up|create|new-password", re.I)
_TEXT_TYPES = ("text", "email", "tel")
_MESSAGES = (
    "[role=alert], [class*=error], [id*=error], [class*=danger], [class*=negative], [class*=invalid-feedback]"
)
_LONGEST_MESSAGE = 200


class FormError(ValueError):
    """The form cannot be filled in."""


class Submission(NamedTuple):
    """Where a form is posted, and what."""

    url: str
    body: bytes


class LoginPage:
    """A page that may have a login form."""

    def __init__(self, url: str, content_type: str | None, body: bytes) -> None:
        self._url = url
        self._encoding = decode(body, content_type)[0]
        self._tree: LexborHTMLParser = parse_html(url, content_type, body).tree
        forms = [form for form in self._tree.css("form") if len(self._password_fields(form)) == 1]
        self._form = min(forms, key=self._is_for_signing_up, default=None)

    @property
    def has_form(self) -> bool:
        return self._form is not None

    @property
    def messages(self) -> list[str]:
        """The texts that are marked as errors."""
        texts = (" ".join(node.text(separator=" ").split()) for node in self._tree.css(_MESSAGES))
        return [one_line(text, _LONGEST_MESSAGE) for text in texts if 0 < len(text) <= 2 * _LONGEST_MESSAGE]

    def fill(self, user: str | None, password: str, further: Pairs) -> Submission:
        """Raises FormError."""
        if (form := self._form) is None:
            raise FormError("it has no form with a password field; for one that scripts make, use cookies=")
        controls, given = self._controls(form), dict(further)
        (password_field,) = self._password_fields(form)
        typed = {_name(password_field): password}
        if user:
            typed[_name(_user_field(controls, password_field, given))] = user
        buttons = [each for each in controls if _type(each) in ("submit", "image")]
        button = next((each for each in buttons if _name(each) in given), next(iter(buttons), None))
        own = button.attributes if button else {}
        if (own.get("formmethod") or form.attributes.get("method") or "").lower() != "post":
            raise FormError("its form is not posted, so scripts may send it; use cookies=")
        typed |= given
        kept = [pair for each in controls for pair in _values(each, button) if pair[0] not in typed]
        body = urlencode([*kept, *typed.items()], encoding=self._encoding, errors="xmlcharrefreplace")
        return Submission(self._target(own.get("formaction") or form.attributes.get("action")), body.encode())

    def _target(self, action: str | None) -> str:
        base = self._tree.css_first("base[href]")
        try:
            base_url = urljoin(self._url, base.attributes["href"]) if base and action else self._url
            return urljoin(base_url, (action or "").strip())
        except ValueError:
            raise FormError("its form has a malformed address") from None

    def _controls(self, form: LexborNode) -> list[LexborNode]:
        form_id = form.attributes.get("id")
        outside = [
            each for each in self._tree.css("[form]") if form_id and each.attributes["form"] == form_id
        ]
        found = {each.mem_id: each for each in (*form.css("input, button, select, textarea"), *outside)}
        return [
            each for each in found.values() if "disabled" not in each.attributes or _type(each) == "submit"
        ]

    def _password_fields(self, form: LexborNode) -> list[LexborNode]:
        return [each for each in self._controls(form) if _type(each) == "password" and _name(each)]

    def _is_for_signing_up(self, form: LexborNode) -> bool:
        words = [*form.attributes.values(), *self._password_fields(form)[0].attributes.values()]
        return any(_SIGN_UP.search(word or "") for word in words)


def _user_field(controls: list[LexborNode], password: LexborNode, given: dict[str, str]) -> LexborNode:
    place = [each.mem_id for each in controls].index(password.mem_id)
    nearest_first = [*reversed(controls[:place]), *controls[place:]]
    fields = [
        each for each in nearest_first if _type(each) in _TEXT_TYPES and _name(each) not in ("", *given)
    ]
    if not fields:
        raise FormError("its form has no field for login_user; name one with login_field=NAME=VALUE")
    return max(fields, key=_likeness_to_a_user_field)


def _likeness_to_a_user_field(field: LexborNode) -> tuple[bool, bool, bool]:
    attributes = field.attributes
    is_hidden = "hidden" in attributes or re.search(r"display:\s*none", attributes.get("style") or "")
    return (
        not is_hidden,
        "username" in (attributes.get("autocomplete") or ""),
        bool(_USER_FIELD.search(_name(field))),
    )


def _values(control: LexborNode, pressed: LexborNode | None) -> Iterator[tuple[str, str]]:
    name, kind, attributes = _name(control), _type(control), control.attributes
    if not name or kind in ("button", "reset", "file"):
        return
    if kind in ("submit", "image"):
        if pressed and control.mem_id == pressed.mem_id:
            yield from (
                [(name, attributes.get("value") or "")]
                if kind == "submit"
                else [(f"{name}.x", "0"), (f"{name}.y", "0")]
            )
    elif kind in ("checkbox", "radio"):
        if "checked" in attributes:
            yield name, attributes.get("value") or "on"
    elif kind == "select":
        for option in control.css("option[selected]") or control.css("option")[:1]:
            yield name, option.attributes.get("value", option.text().strip()) or ""
    else:
        yield name, control.text() if kind == "textarea" else attributes.get("value") or ""


def _name(control: LexborNode) -> str:
    return control.attributes.get("name") or ""


def _type(control: LexborNode) -> str:
    usual = {"input": "text", "button": "submit"}.get(control.tag or "")
    return (control.attributes.get("type") or usual).lower() if usual else control.tag or ""
