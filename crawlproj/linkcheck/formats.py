"""The forms in which findings are printed. In each, text from a page stays text."""

import re
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import NamedTuple
from xml.etree import ElementTree

from crawlproj.common.text import counted, printable

_NOT_IN_XML = re.compile("[\ufffe\uffff]")
# The runner also obeys this older form of a command, anywhere in a line.
_OLD_COMMAND = "##["


class Place(NamedTuple):
    """A page that holds a link."""

    page: str
    line: int | None = None
    """Only a file has one."""

    def __str__(self) -> str:
        return f"{self.page}:{self.line}" if self.line else self.page


class Finding(NamedTuple):
    """A broken or unverified link, as it is shown."""

    url: str
    cause: str
    text: str
    pages: int
    """How many hold it."""
    places: list[Place]
    """The first few."""
    unverified: bool = False
    is_known: bool = False
    """It was broken at the last run too, and only new ones count."""

    @property
    def fails(self) -> bool:
        return not (self.unverified or self.is_known)

    @property
    def verdict(self) -> str:
        return "unverified" if self.unverified else "still broken" if self.is_known else "broken"

    def where(self, spell: Callable[[str], str] = str) -> str:
        places = ", ".join(spell(str(place)) for place in self.places)
        if self.pages <= 1:
            return f"in {places}" if places else ""
        more = f" and {self.pages - len(self.places):,} more" if self.pages > len(self.places) else ""
        return f"in {counted(self.pages, 'page')}: {places}{more}"

    @property
    def quoted_text(self) -> str:
        return f'"{self.text}" ' if self.text else ""


def cause_in_words(status_code: int | None, error: str | None, target: str | None) -> str:
    phrases = {status.value: status.phrase for status in HTTPStatus}
    cause = error or (f"{status_code} {phrases.get(status_code, '')}".strip() if status_code else "no answer")
    return f"redirects to {target}: {cause}" if target else cause


def text_lines(findings: list[Finding], paint: Callable[[Finding], str] | None = None) -> Iterator[str]:
    """`paint` gives a finding's verdict in colour."""
    for each in findings:
        yield f"{paint(each) if paint else each.verdict} {_log_line(f'{each.url} ({each.cause})')}"
        if each.places:
            yield _log_line(f"  {each.quoted_text}{each.where()}")


def github_lines(findings: list[Finding]) -> Iterator[str]:
    """One annotation for each link, at the first place that holds it."""
    for each in findings:
        properties: dict[str, object] = {"title": f"{each.verdict.capitalize()} link"}
        if each.places and "://" not in (first := each.places[0]).page:
            properties = {"file": first.page, "line": first.line or 1} | properties
        listed = ",".join(f"{name}={_github_property(str(value))}" for name, value in properties.items())
        message = f"{each.url} ({each.cause}) {each.quoted_text}{each.where()}".strip()
        yield f"::{'error' if each.fails else 'warning'} {listed}::{_github_text(message)}"


def junit_lines(findings: list[Finding]) -> Iterator[str]:
    failures = sum(each.fails for each in findings)
    counts = {
        "tests": len(findings) or 1,
        "failures": failures,
        "errors": 0,
        "skipped": len(findings) - failures,
    }
    attributes = {"name": "linkcheck"} | {name: str(count) for name, count in counts.items()}
    root = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(root, "testsuite", attributes)
    for each in findings:
        case = ElementTree.SubElement(suite, "testcase", classname="linkcheck", name=_xml_text(each.url))
        if each.places and (first := each.places[0]).line:
            case.attrib |= {"file": _xml_text(first.page), "line": str(first.line)}
        message = _xml_text(f"{each.verdict}: {each.cause}")
        outcome = ElementTree.SubElement(case, "failure" if each.fails else "skipped", message=message)
        outcome.text = _xml_text(each.quoted_text + each.where())
    if not findings:
        # Some CI servers take a report without tests for a failure.
        ElementTree.SubElement(suite, "testcase", classname="linkcheck", name="no broken links")
    ElementTree.indent(root)
    yield '<?xml version="1.0" encoding="utf-8"?>'
    yield ElementTree.tostring(root, encoding="unicode")


def markdown_lines(findings: list[Finding]) -> Iterator[str]:
    if not findings:
        yield "No broken links."
        return
    yield "| Result | Link | Cause | Text | Where |"
    yield "| --- | --- | --- | --- | --- |"
    for each in findings:
        cells = (each.verdict, *map(_code, (each.url, each.cause, each.text)), each.where(_code))
        yield f"| {' | '.join(cells)} |"


FORMATS: dict[str, Callable[[list[Finding]], Iterator[str]]] = {
    "text": text_lines,
    "github": github_lines,
    "junit": junit_lines,
    "markdown": markdown_lines,
}


def _log_line(text: str) -> str:
    return printable(text).replace(_OLD_COMMAND, "## [")


def _github_text(text: str) -> str:
    return _log_line(text).replace("%", "%25")


def _github_property(text: str) -> str:
    return _github_text(text).replace(":", "%3A").replace(",", "%2C")


def _xml_text(text: str) -> str:
    return _NOT_IN_XML.sub("", printable(text))


def _code(text: str) -> str:
    """A code span for a table's cell. Only in code does GitHub make no link of a URL or an @name."""
    if not text:
        return ""
    # With an even number of backslashes before it, some parsers would end the cell at an escaped bar.
    text = re.sub(r"(\\*)\|", lambda bar: bar[1] + " " * bool(bar[1]) + r"\|", printable(text))
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
