"""Reads what users type into messages and data forms (XEP-0004), and builds such forms."""

import re
import time
from xml.etree.ElementTree import Element

from slixmpp.plugins.xep_0004.stanza import Form
from slixmpp.xmlstream import ElementBase

from crawlproj.common.text import one_line
from crawlproj.common.times import parse_span
from crawlproj.errors import UsageError
from crawlproj.feeds.schedule import parse_interval, parse_name


def new_form(query: ElementBase, title: str, instructions: str = "", kind: str = "form") -> Form:
    form: Form = query["form"]
    form["type"], form["title"], form["instructions"] = kind, title, instructions
    form.add_field("FORM_TYPE", "hidden", value=query.namespace)
    return form


def answers_in(query: ElementBase) -> dict[str, str]:
    """A form's answers, each as one line. Old clients send plain elements in place of fields."""
    fields = query.xml.findall("{*}x/{*}field")
    named = [(each.get("var", ""), each) for each in fields] or [
        (each.tag.rpartition("}")[2], each) for each in query.xml
    ]
    return {name: _text_of(each) for name, each in named if name != "FORM_TYPE"}


def _text_of(field: Element) -> str:
    values = field.findall("{*}value") or [field]
    return one_line(" ".join(each.text or "" for each in values), 10_000)


def read_interval(text: str) -> float:
    """Reads a poll interval, in which a plain number means minutes. Raises UsageError."""
    try:
        return parse_interval(f"{text}m" if re.fullmatch(r"[0-9.]+", text) else text[:100])
    except ValueError:
        raise UsageError("expected the minutes between polls, such as 15, or a duration such as 2h") from None


def read_name(text: str) -> str:
    try:
        return parse_name(text)
    except ValueError as error:
        raise UsageError(f"bad name: {error}") from None


def read_moment(text: str) -> float:
    try:
        return parse_span(text[:100], time.time())[0]
    except ValueError as error:
        raise UsageError(str(error)) from None
