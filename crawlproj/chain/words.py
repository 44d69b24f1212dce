"""Splits a chain into words, and points at one of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crawlproj.common.text import printable, without_password
from crawlproj.errors import UsageError

_OPTION = re.compile(r"(\w[\w.-]*)=")
_PLAIN = re.compile(r"[()!]|[^\s()!]+")
_NOT_SPACE = re.compile(r"\S+")
_SPACE = re.compile(r"(?:\s|\\\n)*")
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|([^\s'"()!]+)""", re.S)
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[[^]]*\]")
_QUERIES = ("css", "xpath", "re", "jmespath")
_CONTEXT = 45


@dataclass(frozen=True, eq=False)
class Word:
    """One word of a chain: an element's name, a mark such as `!`, or an option with its value."""

    text: str
    option: str | None = None
    """The name before the `=`, which `text` follows."""
    has_open_quote: bool = False

    def means(self, *marks: str) -> bool:
        return self.option is None and self.text in marks

    @property
    def shown(self) -> str:
        text = printable(self.text if self.option in _QUERIES else without_password(self.text))
        return text if self.option is None else f"{self.option}={text}"


class ChainError(UsageError):
    """A mistake in a chain's text, with its place marked."""

    def __init__(self, message: str, word: Word, words: Sequence[Word]) -> None:
        super().__init__(f"bad chain: {message}")
        self.marked_place = _marked(word, words)
        """Two lines: the words around the mistake, and a mark under it."""


def split_words(arguments: Sequence[str]) -> list[Word]:
    """Splits arguments into words. One that is an option stands as it is, as the shell has unquoted it."""
    words: list[Word] = []
    for argument in arguments:
        words.extend([_word_of(argument)] if _OPTION.match(argument) else _words_in(argument))
    return words


def _word_of(text: str) -> Word:
    option = _OPTION.match(text)
    return Word(text[option.end() :], option[1]) if option else Word(text)


def _words_in(text: str) -> Iterator[Word]:
    """The words of a text. Quotes count only at a word's or value's start, so XPath keeps its own."""
    position = 0
    while (position := _end_of(_SPACE, text, position)) < len(text):
        option = _OPTION.match(text, position)
        start = option.end() if option else position
        if text.startswith(("'", '"'), start):
            value, position = _unquoted(text, start)
            if text.startswith(("'", '"'), position):
                yield Word(text[start:], option[1] if option else None, has_open_quote=True)
                return
        else:
            position = _end_of_value(text, start) if option else _end_of(_PLAIN, text, start)
            value = text[start:position]
        yield Word(value, option[1]) if option else _word_of(value)


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _unquoted(text: str, position: int) -> tuple[str, int]:
    value = ""
    while piece := _QUOTED.match(text, position):
        value += piece[1] or piece[3] or (piece[2] or "").replace('\\"', '"')
        position = piece.end()
    return value, position


def _end_of_value(text: str, start: int) -> int:
    """Where an unquoted value ends. Closing parentheses that it did not open belong to bins."""
    end = _end_of(_NOT_SPACE, text, start)
    bare = _ESCAPE_OR_CLASS.sub("_", text[start:end])
    surplus, trailing = bare.count(")") - bare.count("("), len(bare) - len(bare.rstrip(")"))
    return end - max(0, min(surplus, trailing))


def _marked(word: Word, words: Sequence[Word]) -> tuple[str, str]:
    index = words.index(word)
    before = "".join(f"{each.shown} " for each in words[:index])
    after = "".join(f" {each.shown}" for each in words[index + 1 :])
    before = before if len(before) <= _CONTEXT else "..." + before[-_CONTEXT:]
    shown = _shortened(word.shown)
    return f"  {before}{shown}{_shortened(after)}", "  " + " " * len(before) + "^" * max(1, len(shown))


def _shortened(text: str) -> str:
    return text if len(text) <= _CONTEXT else text[:_CONTEXT] + "..."
