"""Spells a line of Markdown, so that text from the web stays text.

A line is gathered as one string in which each piece of markup lies between two NULs, which parsed HTML never
holds. All else is escaped at the end, as text that looks like markup may span several nodes.
"""

import re
from collections.abc import Iterator
from string import punctuation
from unicodedata import category

from crawlproj.content.notation import SIGNS

EDGE = "\0"
BREAK = "\ufdd0"
"""A line break within a paragraph."""

_CONTROLS = re.compile("[\x01-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\ufeff]")
_MARKUP = re.compile(
    r"[<`*_(:\\~&](?:(?<=[<`])|(?<=\*)(?:(?<! \*)|(?! ))|(?<=_)(?:(?<![^\W_]_)|(?![^\W_]))"
    r"|(?<=\][(:])|(?<=\\)(?![\w ])|(?<=\\)(?=_)|(?<=~)(?:(?=[~\0])|(?<=\0~))|(?<=&)(?=#?\w+;))"
)
_BLOCK_START = re.compile(r"\d{1,9}(?=[.)](?: |$))|(?=#{1,6}(?: |$)|[-+*](?: |$)|[>|]|[-=:| ]+$)")
_PAIRED_BRACKETS = re.compile(r"[^][]*(?:\[[^][]*\][^][]*)*")
_REOPENED = re.compile(r"\0(\*\*?|~~)\0\0\1\0")
_EMPHASIS_TAGS = {"**": "strong", "*": "em", "~~": "del"}
_AS_PLAIN_TEXT = {"\\[": "[", "\\]": "]", **{f"<{tag}>": sign for tag, sign in SIGNS.items()}}
_BACKTICKS = re.compile("`+")
_ENDS_A_TARGET = re.compile(r"[\s<>()\\`|\"\x00-\x1f\x7f-\x9f\ufdd0&](?<!&(?!#?\w+;))")


def markup(text: str) -> str:
    return f"{EDGE}{text}{EDGE}"


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)


def wrapped(line: str, before: str, after: str) -> str:
    """The line between two pieces of markup, which must touch its text."""
    if not (core := line.strip(f" \t\r\n\xa0{BREAK}")):
        return line
    start = line.index(core)
    return f"{line[:start]}{EDGE}{before}{EDGE}{core}{EDGE}{after}{EDGE}{line[start + len(core) :]}"


def code_span(text: str) -> str:
    if not (code := " ".join(without_controls(text).replace(BREAK, " ").split())):
        return " " * bool(text)
    ticks, space = (_fence(code, 1), " ") if "`" in code else ("`", "")
    return (
        f"{' ' * text[0].isspace()}{EDGE}{ticks}{space}{code}{space}{ticks}{EDGE}{' ' * text[-1].isspace()}"
    )


def formula(tex: str) -> str:
    return f"${code_span(tex.strip())}$" if tex.strip() else ""


def code_block(text: str, language: str = "") -> str:
    code = without_controls(text).replace(EDGE, "").strip("\n").rstrip()
    fence = _fence(code, 3)
    return f"{fence}{language}\n{code}\n{fence}" if code else ""


def link(label: str, target: str, opening: str = "[") -> str:
    if "[" in label or "]" in label:
        pieces = label.split(EDGE)
        if not _PAIRED_BRACKETS.fullmatch("".join(pieces[::2])):
            pieces[::2] = (re.sub(r"[][]", markup(r"\\\g<0>"), text) for text in pieces[::2])
            label = EDGE.join(pieces)
    return wrapped(label, opening, f"]({_ENDS_A_TARGET.sub(_target_escape, target)})")


def spelled(line: str) -> str:
    """The Markdown of a gathered line."""
    line = " ".join(line.split())
    if not line.isprintable():
        line = without_controls(line)
    if BREAK in line:
        return "  \n".join(filter(None, map(spelled, line.split(BREAK))))
    if EDGE in line:
        # Neighbours must not fuse into other markup: two emphases, two code spans, or "!" and a link.
        line = _REOPENED.sub("", line)
        pieces = line.replace("`\0\0`", "`\0 \0`").replace("!\0[", "\0\\![").split(EDGE)
        pieces[::2] = _MARKUP.sub(_escape, EDGE.join(pieces[::2])).split(EDGE)
        if ("\0*" in line or "\0~" in line) and not _shows_emphasis(pieces):
            _emphasize_with_tags(pieces)
        return as_paragraph("".join(pieces).strip())
    return as_paragraph(_MARKUP.sub(_escape, line).strip())


def as_paragraph(markdown: str) -> str:
    """Escapes a start that would make a heading, a list or the like of a line."""
    start = _BLOCK_START.match(markdown) if markdown and not markdown[0].isalpha() else None
    return f"{start[0]}\\{markdown[start.end() :]}" if start else markdown


def plain(line: str) -> str:
    """The plain text of a gathered line."""
    pieces = line.replace(BREAK, " ").split(EDGE)
    pieces[1::2] = (
        each.strip("`") if each.startswith("`") else _AS_PLAIN_TEXT.get(each, "") for each in pieces[1::2]
    )
    return without_controls(" ".join("".join(pieces).split()))


def _emphasis_marks(pieces: list[str]) -> Iterator[tuple[int, bool]]:
    """The index of each mark of emphasis, and whether it opens."""
    open_marks: set[str] = set()
    for index in range(1, len(pieces), 2):
        if pieces[index] in _EMPHASIS_TAGS:
            open_marks ^= {pieces[index]}
            yield index, pieces[index] in open_marks


def _shows_emphasis(pieces: list[str]) -> bool:
    """Markdown takes no mark for emphasis that has punctuation inside it and a letter outside."""
    for index, opens in _emphasis_marks(pieces):
        if (pieces[index + 1][:1] if opens else pieces[index - 1][-1:]).isalnum():
            continue
        inside, outside = (_neighbour(pieces, index, step) for step in ((1, -1) if opens else (-1, 1)))
        is_apart = outside == " " or outside in punctuation or category(outside)[0] == "P"
        if inside == " " or not (is_apart or inside.isalnum()):
            return False
    return True


def _neighbour(pieces: list[str], index: int, step: int) -> str:
    """The character before or after the run of marks that a piece belongs to."""
    sign = pieces[index][0]
    while 0 <= (index := index + step) < len(pieces):
        if (piece := pieces[index]) and not (index % 2 and piece[0] == sign):
            return piece[0 if step > 0 else -1]
    return " "


def _emphasize_with_tags(pieces: list[str]) -> None:
    for index, opens in _emphasis_marks(pieces):
        pieces[index] = f"<{'' if opens else '/'}{_EMPHASIS_TAGS[pieces[index]]}>"


def _fence(code: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in _BACKTICKS.findall(code))])


def _escape(mark: re.Match[str]) -> str:
    return "&lt;" if mark[0] == "<" else f"\\{mark[0]}"


def _target_escape(mark: re.Match[str]) -> str:
    return f"\\{mark[0]}" if mark[0] in "()&" else "".join(f"%{byte:02X}" for byte in mark[0].encode())
